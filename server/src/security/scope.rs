//! The clusters to which an identity is limited.

use refreshd_engine::glob::Glob;
use serde::Deserialize;

/// Globs over URLs and over names.
///
/// Records are kept under the URL, else the name, and a caller may leave out either or put one in the other's place.
/// So a text's shape, not its field, says which globs it must match, and no glob for names ever opens a URL's records.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Scope {
    urls: Vec<Glob>,
    names: Vec<Glob>,
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

impl Scope {
    /// Whether each of the two that is given matches.
    pub fn covers(&self, server: &str, name: &str) -> bool {
        let matches = |text: &str| {
            let (globs, text) =
                if is_url(text) { (&self.urls, text.trim_end_matches('/')) } else { (&self.names, text) };
            globs.iter().any(|glob| glob.matches(text))
        };
        match (server, name) {
            ("", only) | (only, "") => matches(only),
            _ => matches(server) && matches(name),
        }
    }
}

impl TryFrom<Vec<String>> for Scope {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        if patterns.is_empty() {
            return Err(r#"list at least one cluster, or "*" for all"#.into());
        }
        let mut scope = Self { urls: Vec::new(), names: Vec::new() };
        for pattern in patterns {
            let glob = Glob::new(if is_url(&pattern) { pattern.trim_end_matches('/') } else { &pattern })
                .map_err(|error| format!("{pattern:?} is not a valid glob: {error}"))?;
            if pattern == "*" {
                scope.urls.push(glob.clone());
            }
            if is_url(&pattern) { &mut scope.urls } else { &mut scope.names }.push(glob);
        }
        Ok(scope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(patterns: &[&str]) -> Scope {
        patterns.iter().map(ToString::to_string).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn all_that_a_caller_gives_must_match() {
        let scope = scope(&["https://*.eu.example/", "*eu*"]);
        for (server, name, covered) in [
            ("https://a.eu.example", "eu-a", true),
            ("https://a.eu.example/", "", true),
            ("", "eu-a", true),
            ("https://a.eu.example", "us-a", false),
            ("https://a.us.example", "eu-a", false),
            ("", "", false),
            // These hold "eu", but a glob for names says nothing of URLs, in either field.
            ("https://neutral.us.example", "", false),
            ("", "https://neutral.us.example", false),
            ("us-a", "", false),
        ] {
            assert_eq!(scope.covers(server, name), covered, "{server} {name}");
        }
    }

    #[test]
    fn a_lone_star_covers_urls_and_names() {
        assert!(scope(&["*"]).covers("https://a.example", "a"));
    }
}
