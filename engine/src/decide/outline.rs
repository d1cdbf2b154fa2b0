//! The part of a record that is the same for every app: identity, tracking, owners and lifecycle.

use super::{
    claims::{link_claim, read_claim_templates},
    owners::MAX_VISITS,
};
use crate::{
    digest::Digest,
    discovery,
    object::{Object, ObjectKey, group_of},
    policy::{Cluster, kinds::KindPolicy},
    record::{Record, Records},
    tracking::HOOKS,
    tree_data,
};

pub(super) fn digest_of(text: &str) -> u64 {
    Digest::default().text(text).finish()
}

impl Cluster<'_> {
    /// `stored` is the object's last record, of whatever version.
    pub(super) fn outline(
        &self,
        kind: &KindPolicy,
        object: &Object<'_>,
        stored: Option<&Record>,
        records: &impl Records,
    ) -> Record {
        let mut record = Record {
            version: digest_of(&object.version),
            uid: digest_of(&object.uid),
            tree: tree_data::digest(object),
            tracking_basis: self.policy.compiled.tracking_basis,
            ..Record::default()
        };
        // Each part of the lifecycle is added to a sum, so their order does not count.
        if object.deletion_timestamp().exists() {
            record.lifecycle = Digest::default().value(object.deletion_timestamp()).finish();
        }
        read_annotations(object, &mut record);
        self.read_lineage(object, &mut record);
        if kind.defines_api {
            record.extras_mut().api = discovery::digest(object);
        } else if object.is("apps", "StatefulSet") {
            read_claim_templates(object, &mut record);
        } else {
            link_claim(object, stored, records, &mut record);
        }
        record
    }

    /// Notes the object's owners, or else the app that its own metadata names.
    pub(super) fn read_lineage(&self, object: &Object<'_>, record: &mut Record) {
        self.read_owners(object, record);
        let settings = self.policy.settings();
        if !record.owned
            && let Some(app) = settings.tracking.app_of(object, &settings.control_namespace)
        {
            (record.tracked, record.app) = (true, app);
        }
    }

    pub(super) fn read_owners(&self, object: &Object<'_>, record: &mut Record) {
        let add = |record: &mut Record, group: &str, kind: &str, name: &str, uid: &str| {
            let key = ObjectKey::new(group, kind, "", name);
            record.owned = true;
            record.lifecycle = record.lifecycle.wrapping_add(Digest::default().number(key.0 as u64).text(uid).finish());
            // An owner of an excluded kind never has a record, and that is no sign of a fault.
            if record.owners.len() <= MAX_VISITS && !self.excludes_kind(group, kind) {
                record.owners.push(key);
            }
        };
        for reference in object.owner_references().children() {
            let [api_version, kind, name, uid] = reference.fields(["apiVersion", "kind", "name", "uid"]);
            add(record, group_of(&api_version.text()), &kind.text(), &name.text(), &uid.text());
        }
        record.real_owners = record.owners.len() as u8;

        let annotation = |key| object.annotations().get(key).as_str().filter(|value| !value.is_empty());
        match (object.group(), &*object.kind) {
            ("", "Endpoints") if !record.owned => add(record, "", "Service", &object.name, ""),
            ("", "Secret") if object.root().get("type").is("kubernetes.io/service-account-token") => {
                let account = annotation("kubernetes.io/service-account.name");
                if let Some((name, uid)) = account.zip(annotation("kubernetes.io/service-account.uid")) {
                    add(record, "", "ServiceAccount", &name, &uid);
                }
            }
            (group @ "operators.coreos.com", "ClusterServiceVersion") => {
                if let Some(name) = annotation("olm.operatorGroup") {
                    add(record, group, "OperatorGroup", &name, "");
                }
            }
            _ => {}
        }
    }
}

fn read_annotations(object: &Object<'_>, record: &mut Record) {
    for annotation in object.annotations().children() {
        let key = annotation.key();
        match &*key {
            "refreshd/ignore" | "argocd.argoproj.io/ignore" => record.muted |= annotation.is("true"),
            "refreshd/ignore-updates"
            | "argocd.argoproj.io/skip-reconcile"
            | "argocd.argoproj.io/sync-options"
            | "argocd.argoproj.io/compare-options"
            | "argocd.argoproj.io/ignore-healthcheck" => {}
            key if HOOKS.contains(&key) => {}
            _ => continue,
        }
        record.lifecycle = record.lifecycle.wrapping_add(Digest::default().text(&key).value(annotation).finish());
    }
}
