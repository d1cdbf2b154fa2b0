//! The user's Lua health checks, and the choice of a check for each kind.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{Check, Limit, ScriptError, Source, built_in, lua::Script, stand_in};
use crate::{digest::Digest, glob::Glob};

/// The scripts of argocd-cm, and of folders laid out like Argo CD's `resource_customizations`.
#[derive(Clone, Debug, Default)]
pub struct Scripts {
    overrides: BTreeMap<String, Entry>,
    bundled: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    /// None if the key is no pattern.
    glob: Option<Glob>,
    check: Check,
}

impl Entry {
    fn matches(&self, key: &str) -> bool {
        self.glob.as_ref().is_some_and(|glob| glob.matches(key))
    }
}

impl Scripts {
    /// Adds a script of argocd-cm. The key is `group/Kind`, a core `Kind`, or a glob over either. An empty script
    /// is no script. After an error the kinds that it covers get the stand-in.
    pub fn add_override(&mut self, key: &str, source: &str, open_libs: bool) -> Result<(), ScriptError> {
        if source.is_empty() {
            return Ok(());
        }
        let glob = Glob::new(key)
            .map_err(|error| ScriptError { line: None, cause: format!("the key is not a valid glob: {error}") })?;
        insert(&mut self.overrides, key.into(), Some(glob), Script::compile(source, open_libs))
    }

    /// Adds `<group_dir>/<kind_dir>/health.lua`, where `_` stands for `*`. `group_dir` is empty for a core kind.
    /// After an error the kinds that it covers get the stand-in.
    pub(crate) fn add_bundled(&mut self, group_dir: &str, kind_dir: &str, source: &str) -> Result<(), ScriptError> {
        let key = lookup_key(group_dir, kind_dir);
        let (glob, script) = (Glob::shell(&key.replace('_', "*")).ok(), Script::compile(source, true));
        insert(&mut self.bundled, key, glob, script)
    }

    /// Takes the scripts that `other` has from folders.
    pub(crate) fn add_bundled_of(&mut self, other: &Self) {
        self.bundled.extend(other.bundled.clone());
    }

    /// Changes with any script, its key or its libraries, but not with the order in which they were added.
    pub(crate) fn digest(&self) -> u64 {
        let of = |entries: &BTreeMap<String, Entry>| {
            let add = |digest: Digest, (key, entry): (&String, &Entry)| digest.text(key).number(entry.check.digest());
            entries.iter().fold(Digest::default(), add).finish()
        };
        Digest::default().number(of(&self.overrides)).number(of(&self.bundled)).finish()
    }

    /// The key of each script whose latest evaluation passed a limit, with that limit. Its kinds get the stand-in.
    pub(crate) fn over_budget(&self) -> impl Iterator<Item = (&str, Limit)> {
        self.overrides.iter().chain(&self.bundled).filter_map(|(key, entry)| Some((&**key, entry.check.overrun()?)))
    }

    /// The check for a kind. This searches, so keep the result.
    pub fn check_for(&self, group: &str, kind: &str) -> Check {
        let key = lookup_key(group, kind);
        // Argo CD picks at random among globs. The longest is likely the one that was written for this kind.
        let longest_glob = || {
            let matching = self.overrides.iter().filter(|(_, entry)| entry.matches(&key));
            matching.min_by_key(|(pattern, _)| Reverse(pattern.len())).map(|(_, entry)| entry)
        };
        let script = (self.overrides.get(&key).or_else(longest_glob))
            .or_else(|| self.bundled.get(&key))
            .or_else(|| self.bundled.values().find(|entry| entry.matches(&key)));
        match (script, built_in::Check::find(group, kind)) {
            (Some(entry), _) => entry.check.clone(),
            (None, Some(check)) => Check(Source::BuiltIn(check)),
            (None, None) if stand_in::is_scripted(group, kind) => Check(Source::StandIn),
            (None, None) => Check(Source::None),
        }
    }
}

fn lookup_key(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.into() } else { format!("{group}/{kind}") }
}

fn insert(
    entries: &mut BTreeMap<String, Entry>,
    key: String,
    glob: Option<Glob>,
    script: Result<Script, ScriptError>,
) -> Result<(), ScriptError> {
    let (source, outcome) = match script {
        Ok(script) => (Source::Script(Arc::new(script)), Ok(())),
        Err(error) => (Source::StandIn, Err(error)),
    };
    entries.insert(key, Entry { glob, check: Check(source) });
    outcome
}
