//! Finds the few rules that may select an object, so that a thousand teams' rules cost it only its own team's.

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::{
    glob::Glob,
    matcher::Subject,
    rule::Rule,
    selector::{Operator, Requirement},
};

type Positions = HashMap<SmolStr, Vec<usize>>;

/// Each rule's position is filed under one of its conditions.
#[derive(Debug, Default)]
pub(crate) struct RuleIndex {
    /// For apps, names, namespaces, projects and clusters.
    texts: [Texts; 5],
    /// By a label's key, and then its value.
    labels: HashMap<SmolStr, Positions>,
    others: Vec<usize>,
}

#[derive(Debug, Default)]
struct Texts {
    exact: Positions,
    prefixed: Positions,
    /// Of the prefixes, each once.
    lengths: Vec<usize>,
}

fn file(positions: &mut Positions, text: &str, position: usize) {
    let filed = positions.entry(text.into()).or_default();
    filed.extend((filed.last() != Some(&position)).then_some(position));
}

impl RuleIndex {
    pub(super) fn add(&mut self, position: usize, rule: &Rule) {
        let matcher = rule.matcher();
        let lists = [&matcher.apps, &matcher.names, &matcher.namespaces, &matcher.projects, &matcher.clusters];
        let list_of = |test: fn(&Glob) -> bool| lists.iter().position(|list| !list.is_empty() && list.iter().all(test));
        if let Some(list) = list_of(Glob::is_literal) {
            lists[list].iter().for_each(|glob| file(&mut self.texts[list].exact, glob.pattern(), position));
        } else if let Some((key, values)) = required_label(rule) {
            values.iter().for_each(|value| file(self.labels.entry(key.into()).or_default(), value, position));
        } else if let Some(list) = list_of(|glob| !glob.prefix().is_empty()) {
            self.texts[list].add_prefixes(lists[list], position);
        } else {
            self.others.push(position);
        }
    }

    /// Visits the position of each rule that may select the subject.
    #[inline]
    pub(crate) fn candidates(&self, subject: &Subject<'_>, mut visit: impl FnMut(usize)) {
        self.others.iter().copied().for_each(&mut visit);
        let mut visit_filed = |positions: &Positions, text: &str| {
            positions.get(text).into_iter().flatten().copied().for_each(&mut visit);
        };
        let [apps, names, namespaces, projects, clusters] = &self.texts;
        for (texts, text) in [
            (apps, subject.app),
            (apps, if subject.short_app.len() < subject.app.len() { subject.short_app } else { "" }),
            (names, &subject.object.name),
            (namespaces, &subject.object.namespace),
            (projects, subject.project),
            (clusters, subject.server),
            (clusters, subject.cluster_name),
        ] {
            visit_filed(&texts.exact, text);
            for prefix in texts.lengths.iter().filter_map(|length| text.get(..*length)) {
                visit_filed(&texts.prefixed, prefix);
            }
        }
        for (key, by_value) in &self.labels {
            if let Some(value) = subject.object.labels().get(key).as_str() {
                visit_filed(by_value, &value);
            }
        }
    }
}

impl Texts {
    fn add_prefixes(&mut self, globs: &[Glob], position: usize) {
        let mut prefixes: Vec<_> = globs.iter().map(Glob::prefix).collect();
        // With one that starts with another, a text could find the rule twice.
        prefixes.sort_unstable();
        prefixes.dedup_by(|longer, shorter| longer.starts_with(*shorter));
        for prefix in prefixes {
            file(&mut self.prefixed, prefix, position);
            self.lengths.extend((!self.lengths.contains(&prefix.len())).then_some(prefix.len()));
        }
    }
}

/// A label that must have one of some values. `exclude` and `mute` rules have none, since they are also asked about a
/// version whose labels are gone.
fn required_label(rule: &Rule) -> Option<(&str, &[String])> {
    let selector = rule.matcher().labels.as_ref().filter(|_| rule.ignore().is_some())?;
    selector.0.iter().find_map(|Requirement { key, operator }| match operator {
        Operator::In(values) => Some((key.as_str(), &values[..])),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        matcher::Matcher,
        object::Object,
        rule::{Action, Origin},
    };

    fn times_found(matcher: Matcher, action: Action) -> usize {
        let json = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"shop-é-1","labels":{"team":"bl\u0075e"}}}"#;
        let object = &Object::read(json.as_bytes()).unwrap();
        let (app, short_app) = ("argocd/shop", "shop");
        let subject = Subject { server: "", cluster_name: "", object, app, short_app, project: "", role: None };
        let (mut index, mut times) = (RuleIndex::default(), 0);
        index.add(0, &Rule::new("rule".into(), Origin::default(), matcher, None, action));
        index.candidates(&subject, |_| times += 1);
        times
    }

    #[test]
    fn a_pattern_is_found_once_if_it_may_match_and_else_not_at_all() {
        let globs = |patterns: &str| patterns.split(' ').map(|pattern| Glob::new(pattern).unwrap()).collect();
        for (patterns, times) in [
            ("shop-*", 1),
            ("shop-é-1 shop-é-1", 1),
            ("shop-é* cart shop-* shop-*", 1),
            ("cart-* *-1", 1),
            ("sh?p-*", 1),
            ("s[g-h]op-*", 1),
            ("s{t,h}op-*", 1),
            (r"s\hop-*", 1),
            ("cart-* shop-e* shop-é-10*", 0),
        ] {
            let matcher = Matcher { names: globs(patterns), ..Matcher::default() };
            assert_eq!(times_found(matcher, Action::Mute), times, "{patterns}");
        }
        for (patterns, times) in [("sh*", 1), ("argocd/sh*", 1), ("cart*", 0)] {
            let matcher = Matcher { apps: globs(patterns), ..Matcher::default() };
            assert_eq!(times_found(matcher, Action::Mute), times, "{patterns}");
        }
    }

    #[test]
    fn only_an_ignore_rule_is_passed_over_for_its_labels() {
        for (selector, times) in [("team=blue", 1), ("!x, team in (red, blue, blue)", 1), ("x!=1", 1), ("team=red", 0)]
        {
            let matcher = || Matcher { labels: Some(selector.parse().unwrap()), ..Matcher::default() };
            assert_eq!(times_found(matcher(), Action::Ignore(Default::default())), times, "{selector}");
            assert_eq!(times_found(matcher(), Action::Exclude), 1, "{selector}");
        }
    }
}
