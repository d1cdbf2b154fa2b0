//! The lists that say which fields a rule ignores.

use schemars::JsonSchema;

use super::{fields::Fields, finding::Report, lint, node::Text};
use crate::{
    ignore::{Ignore, Jq, Pointer},
    matcher::Matcher,
};

/// The keys that Argo CD has too.
pub(super) const ARGO_KEYS: [&str; 3] = ["jsonPointers", "jqPathExpressions", "managedFieldsManagers"];

/// The fields whose changes do not count.
#[derive(Debug, Default, JsonSchema)]
#[schemars(rename = "Ignore", rename_all = "camelCase", deny_unknown_fields, extend("minProperties" = 1))]
pub(super) struct Ignored {
    /// JSON pointers, such as `/spec/replicas`. Write a `/` within a key as `~1`.
    #[schemars(default)]
    json_pointers: Vec<Text>,
    /// jq expressions that yield paths, as `del(...)` takes them.
    #[schemars(default)]
    jq_path_expressions: Vec<Text>,
    /// Field managers. A value that only they own does not count.
    #[schemars(default)]
    pub(super) managed_fields_managers: Vec<Text>,
    /// Globs on the keys of annotations.
    #[schemars(default)]
    annotations: Vec<Text>,
    /// Globs on the keys of labels.
    #[schemars(default)]
    labels: Vec<Text>,
    /// JSON pointers to lists whose items count, but not their order.
    #[schemars(default)]
    list_order: Vec<Text>,
}

impl Ignored {
    /// Reads Argo CD's three lists.
    pub(super) fn read_argo(fields: &mut Fields<'_, '_>) -> Self {
        let [json_pointers, jq_path_expressions, managed_fields_managers] =
            ARGO_KEYS.map(|key| fields.texts(key).unwrap_or_default());
        Self { json_pointers, jq_path_expressions, managed_fields_managers, ..Self::default() }
    }

    /// Reads refreshd's lists too.
    pub(super) fn read_all(fields: &mut Fields<'_, '_>) -> Self {
        let argo = Self::read_argo(fields);
        let [annotations, labels, list_order] =
            ["annotations", "labels", "listOrder"].map(|key| fields.texts(key).unwrap_or_default());
        Self { annotations, labels, list_order, ..argo }
    }

    /// How many entries the lists have in all.
    pub(super) fn entries(&self) -> usize {
        let Self { json_pointers, jq_path_expressions, managed_fields_managers, annotations, labels, list_order } =
            self;
        [json_pointers, jq_path_expressions, managed_fields_managers, annotations, labels, list_order]
            .map(Vec::len)
            .iter()
            .sum()
    }

    /// How many of them are jq.
    pub(super) fn expressions(&self) -> usize {
        self.jq_path_expressions.len()
    }

    /// Leaves out each entry that is broken. `None` if none is left.
    pub(super) fn compile(&self, matcher: &Matcher, report: &mut Report) -> Option<Ignore> {
        let mut pointers = |key, texts: &[Text]| {
            texts.iter().for_each(|text| lint::pointer(key, text, matcher, report));
            texts.iter().map(|text| Pointer::new(&text.value)).collect()
        };
        let ignore = Ignore {
            pointers: pointers("jsonPointers", &self.json_pointers),
            list_order: pointers("listOrder", &self.list_order),
            jq: self.jq_path_expressions.iter().filter_map(|text| jq(text, matcher, report)).collect(),
            managers: self.managed_fields_managers.iter().map(|text| lint::manager(text, report)).collect(),
            annotations: self.annotations.iter().filter_map(|text| report.glob(text)).collect(),
            labels: self.labels.iter().filter_map(|text| report.glob(text)).collect(),
        };
        let Ignore { pointers, list_order, jq, managers, annotations, labels } = &ignore;
        (pointers.len() + list_order.len() + jq.len() + managers.len() + annotations.len() + labels.len() > 0)
            .then_some(ignore)
    }
}

fn jq(text: &Text, matcher: &Matcher, report: &mut Report) -> Option<Jq> {
    let compiled = Jq::compile(&text.value);
    lint::jq(text, compiled.as_ref().err(), matcher, report);
    compiled.ok()
}
