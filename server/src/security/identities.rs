//! The identities file: who may call, and how each is recognised.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use ring::digest::{SHA256, digest};
use serde::Deserialize;
use tokio::sync::watch;

use super::{Error, Trust, read_text, scope::Scope};
use crate::source::reload::Reload;

/// Shorter tokens could be guessed.
const MIN_TOKEN_CHARS: usize = 16;

/// What an identity may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Permission {
    /// Call `DecisionService`, which writes records.
    Decide,
    /// Call every other service.
    Read,
}

/// Tokens stand in files of their own, so that no complaint about this file can quote one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Identity {
    pub name: String,
    pub allow: Vec<Permission>,
    pub clusters: Scope,
    #[serde(default)]
    token_files: Vec<PathBuf>,
    #[serde(default)]
    certificate_names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    identities: Vec<Identity>,
}

/// Identities by their credentials.
#[derive(Default)]
pub(super) struct Identities {
    by_token: HashMap<TokenDigest, Arc<Identity>>,
    by_certificate_name: HashMap<String, Arc<Identity>>,
}

/// Tokens are only ever compared by digest, so the time that it takes says nothing of how near a guess was.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TokenDigest(Box<[u8]>);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(digest(&SHA256, token.as_bytes()).as_ref().into())
    }
}

impl Identities {
    pub fn with_token(&self, token: &TokenDigest) -> Option<&Arc<Identity>> {
        self.by_token.get(token)
    }

    pub fn with_certificate_name(&self, name: &str) -> Option<&Arc<Identity>> {
        self.by_certificate_name.get(name)
    }
}

pub(super) struct IdentitiesFile {
    pub path: PathBuf,
    pub has_client_ca: bool,
    pub trust: watch::Sender<Trust>,
}

impl IdentitiesFile {
    fn parse(&self) -> Result<Vec<Identity>, Error> {
        let document: Document = serde_saphyr::from_str(&read_text(&self.path)?)
            .map_err(|error| Error::new(&self.path, error.without_snippet()))?;
        Ok(document.identities)
    }

    fn token_files<'a>(&'a self, identity: &'a Identity) -> impl Iterator<Item = PathBuf> + 'a {
        identity.token_files.iter().map(|file| self.path.parent().unwrap_or(&self.path).join(file))
    }

    fn add(&self, identities: &mut Identities, identity: &Arc<Identity>) -> Result<(), Error> {
        let fault = |problem: &str| Err(Error::new(&self.path, format!("identity {:?} {problem}", identity.name)));
        if identity.token_files.is_empty() && identity.certificate_names.is_empty() {
            return fault("needs tokenFiles or certificateNames");
        }
        if !identity.certificate_names.is_empty() && !self.has_client_ca {
            return fault("has certificateNames, but the server has no client CA");
        }
        let another = |old: &Arc<Identity>| !Arc::ptr_eq(old, identity);
        for name in &identity.certificate_names {
            if let Some(old) = identities.by_certificate_name.insert(name.clone(), identity.clone()).filter(another) {
                return fault(&format!("shares a certificate name with {:?}", old.name));
            }
        }
        for file in self.token_files(identity) {
            match read_token(&file) {
                Ok(token) => {
                    if let Some(old) = identities.by_token.insert(token, identity.clone()).filter(another) {
                        return fault(&format!("shares a token with {:?}", old.name));
                    }
                }
                Err(error) if self.trust.borrow().identities.is_none() => return Err(error),
                // Whoever removes or empties a token's file means to revoke it, so the old token must not stay.
                Err(error) => tracing::warn!(identity = identity.name, error = error.to_string(), "a token is revoked"),
            }
        }
        Ok(())
    }
}

fn read_token(file: &Path) -> Result<TokenDigest, Error> {
    let text = read_text(file)?;
    let token = text.trim();
    if token.len() < MIN_TOKEN_CHARS || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::new(
            file,
            format!("a token must be one word of {MIN_TOKEN_CHARS} or more ASCII characters"),
        ));
    }
    Ok(TokenDigest::of(token))
}

impl Reload for IdentitiesFile {
    const SOURCE: &str = "identities";
    type Value = Identities;
    type Error = Error;

    fn files(&self) -> Vec<PathBuf> {
        let identities = self.parse().unwrap_or_default();
        identities.iter().flat_map(|identity| self.token_files(identity)).chain([self.path.clone()]).collect()
    }

    fn read(&self) -> Result<Identities, Error> {
        let (mut identities, mut names) = (Identities::default(), HashSet::new());
        for identity in self.parse()? {
            if !names.insert(identity.name.clone()) {
                return Err(Error::new(&self.path, format!("two identities are named {:?}", identity.name)));
            }
            self.add(&mut identities, &Arc::new(identity))?;
        }
        Ok(identities)
    }

    fn apply(&mut self, identities: Identities) {
        self.trust.send_modify(|trust| trust.identities = Some(identities));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    fn read(text: &str) -> Result<Identities, Error> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("identities.yaml");
        fs::write(&path, text).unwrap();
        fs::write(folder.path().join("good"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
        fs::write(folder.path().join("short"), &TOKEN[1..]).unwrap();
        IdentitiesFile { path, has_client_ca: false, trust: watch::Sender::default() }.read()
    }

    #[test]
    fn files_saved_on_windows_are_read() {
        let text = "\u{feff}identities:\r\n- {name: a, allow: [read], clusters: ['*'], tokenFiles: [good]}\r\n";
        assert_eq!(read(text).unwrap().with_token(&TokenDigest::of(TOKEN)).unwrap().name, "a");
    }

    #[test]
    fn a_mistake_is_named_and_no_token_is_quoted() {
        let pasted = format!("clusters: [a], token: {TOKEN}");
        for (rest, cause) in [
            ("clusters: [a]", "needs tokenFiles or certificateNames"),
            ("clusters: [], tokenFiles: [good]", "at least one cluster"),
            ("clusters: ['[a'], tokenFiles: [good]", "not a valid glob"),
            ("tokenFiles: [good]", "missing field `clusters`"),
            ("clusters: [a], tokenFiles: [short]", "16 or more"),
            ("clusters: [a], tokenFiles: [absent]", "absent: No such file"),
            ("clusters: [a], certificateNames: [a]", "no client CA"),
            ("clusters: [a], tokenFiles: [good]}, {name: b, allow: [], clusters: [b], tokenFiles: [good]", "shares"),
            (&pasted, "unknown field `token`"),
        ] {
            let error = read(&format!("identities: [{{name: a, allow: [read], {rest}}}]")).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains(&TOKEN[1..]), "{error}");
        }
        assert!(read("").is_err());
    }
}
