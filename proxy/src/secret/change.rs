//! The commands that send a cluster through the proxy, and that undo it.
//!
//! A Secret's `config` holds its credentials in the same string as what must change. So the commands edit it in a
//! pipe, and nothing that is printed is secret.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use refreshd_engine::policy::IN_CLUSTER_SERVER;
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

use super::Secret;
use crate::{TargetError, target::certificates};

/// Why there is no change to print.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    /// It is some other document.
    #[error("it is not one Secret with a valid name; give the output of `kubectl get secret NAME -o json`")]
    NoSecret,
    /// The proxy could not front the cluster.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// The proxy's URL is malformed.
    #[error("the proxy's URL must look like http://HOST:PORT")]
    Url,
    /// The proxy dials API servers itself.
    #[error("it already has another `proxyUrl`, and refreshd proxy cannot go through a further proxy")]
    OtherProxy,
}

/// Two shell commands.
#[derive(Debug)]
pub struct Change {
    /// Sends the cluster through the proxy.
    pub apply: String,
    /// Restores the direct connection.
    pub undo: String,
    /// Argo CD ignores the Secret's TLS settings, so its pods must be given the proxy's CA.
    pub in_cluster: bool,
}

impl Change {
    /// For a cluster Secret, and a proxy with this URL and CA. The commands read any password from its file.
    pub fn new(
        object: &Value,
        proxy_url: &str,
        authority: &CertificateDer<'_>,
        password_file: Option<&Path>,
    ) -> Result<Self, ChangeError> {
        let name = object["metadata"]["name"].as_str().filter(|_| object["kind"] == "Secret");
        let name = name.filter(|name| is_name(name)).ok_or(ChangeError::NoSecret)?;
        let namespace = Some(object["metadata"]["namespace"].as_str().unwrap_or("argocd"));
        let namespace = namespace.filter(|name| is_name(name)).ok_or(ChangeError::NoSecret)?;
        let secret = Secret::read(object)?;
        let in_cluster = secret.server == IN_CLUSTER_SERVER;
        let needs_trust = !in_cluster && !secret.target()?.insecure;

        let address = address(proxy_url).filter(|_| !proxy_url.contains('@')).ok_or(ChangeError::Url)?;
        let current = secret.text(&["proxyUrl"]);
        if !current.is_empty() && self::address(current).as_ref() != Some(&address) {
            return Err(ChangeError::OtherProxy);
        }
        let (options, url) = match password_file {
            None => (String::new(), json!(format!("http://{address}")).to_string()),
            Some(file) => (
                format!("--rawfile password {} ", quote(&file.to_string_lossy())),
                format!(r#""http://argocd:" + ($password | gsub("^[\\s\ufeff]+|\\s+$"; "") | @uri) + "@{address}""#),
            ),
        };
        let field = |path: &[&str]| secret.find(path).0.iter().map(|key| format!(".{key}")).collect::<String>();
        let (url_field, trust_field) = (field(&["proxyUrl"]), field(&["tlsClientConfig", "caData"]));
        let (mut apply, mut undo) = (vec![format!("{url_field} = {url}")], vec![format!("del({url_field})")]);
        if needs_trust {
            // The cluster's own CA stays, since the proxy may read it here.
            let mut roots = certificates(&secret.authority()?)?;
            roots.retain(|root| root != authority);
            undo.push(if roots.is_empty() { format!("del({trust_field})") } else { assign(&trust_field, &roots) });
            roots.push(authority.clone().into_owned());
            apply.push(assign(&trust_field, &roots));
        }
        let command = |options: &str, edits: Vec<String>| {
            let edits = edits.join("\n  | ");
            let program =
                format!(".data.config |= ((. // \"e30=\") | @base64d | fromjson\n  | {edits}\n  | tojson | @base64)");
            let get = format!("kubectl --namespace {namespace} get secret {name} --output json");
            format!("{get} | jq {options}{} | kubectl replace --filename -", quote(&program))
        };
        Ok(Self { apply: command(&options, apply), undo: command("", undo), in_cluster })
    }
}

/// Kubernetes allows no others, and these are safe in a command.
fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// `HOST:PORT`.
fn address(url: &str) -> Option<String> {
    let url = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("http") && url.path() == "/")?;
    Some(format!("{}:{}", url.host()?, url.port_u16().unwrap_or(80)))
}

fn assign(field: &str, certificates: &[CertificateDer<'_>]) -> String {
    let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())).collect();
    let pem = pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF));
    format!("{field} = \"{}\"", BASE64_STANDARD.encode(pem))
}

/// One word for a POSIX shell.
fn quote(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
