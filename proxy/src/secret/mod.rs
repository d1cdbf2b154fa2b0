//! Argo CD's cluster Secrets: the clusters that they name, and the change that sends one through the proxy.

mod change;
mod follow;

use serde_json::Value;

pub use self::change::{Change, ChangeError};
use crate::target::{Target, TargetError, certificates, decode};

/// A cluster Secret. It has no `Debug`, since it holds credentials.
struct Secret {
    server: String,
    config: Value,
}

impl Secret {
    fn read(object: &Value) -> Result<Self, TargetError> {
        let text = |key: &str| match object["stringData"][key].as_str() {
            Some(plain) => Some(plain.to_owned()),
            None => String::from_utf8(decode(object["data"][key].as_str().unwrap_or_default())?).ok(),
        };
        let config =
            text("config").and_then(|json| serde_json::from_str(if json.is_empty() { "{}" } else { &json }).ok());
        let server = text("server").unwrap_or_default().trim().trim_end_matches('/').to_owned();
        Ok(Self { server, config: config.filter(Value::is_object).ok_or(TargetError::Config)? })
    }

    /// A field of `config`, with its keys as they are spelt there. Argo CD takes them in any case.
    fn find<'a>(&'a self, path: &[&'a str]) -> (Vec<&'a str>, &'a Value) {
        let (mut keys, mut value) = (Vec::new(), &self.config);
        for wanted in path {
            let mut spellings = value.as_object().into_iter().flat_map(|object| object.keys());
            let key = spellings.find(|key| key.eq_ignore_ascii_case(wanted)).map_or(*wanted, String::as_str);
            keys.push(key);
            value = &value[key];
        }
        (keys, value)
    }

    fn text<'a>(&'a self, path: &[&'a str]) -> &'a str {
        self.find(path).1.as_str().unwrap_or_default()
    }

    fn authority(&self) -> Result<Vec<u8>, TargetError> {
        decode(self.text(&["tlsClientConfig", "caData"])).ok_or(TargetError::Authority)
    }

    fn target(&self) -> Result<Target, TargetError> {
        let has_token = ["bearerToken", "password"].iter().any(|key| !self.text(&[key]).is_empty())
            || ["awsAuthConfig", "execProviderConfig"].iter().any(|key| self.find(&[key]).1.is_object());
        if !has_token && !self.text(&["tlsClientConfig", "certData"]).is_empty() {
            return Err(TargetError::ClientCertificate);
        }
        Ok(Target {
            roots: certificates(&self.authority()?)?,
            server_name: Some(self.text(&["tlsClientConfig", "serverName"]).to_owned()).filter(|name| !name.is_empty()),
            insecure: *self.find(&["tlsClientConfig", "insecure"]).1 == true,
            ..Target::new(&self.server)?
        })
    }
}
