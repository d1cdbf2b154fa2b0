//! The flags that secure `serve`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::bail;
use clap::builder::BoolishValueParser;
use refreshd_server::security::{Options, Security};

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Security (files are reloaded when they change)")]
pub struct SecurityArgs {
    /// The server's PEM certificate, then any intermediates
    #[arg(long, env = "REFRESHD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// That certificate's PEM key
    #[arg(long, env = "REFRESHD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// PEM certificates of the authorities that issue clients' certificates
    #[arg(long, env = "REFRESHD_CLIENT_CA", value_name = "FILE", requires_all = ["tls_cert", "identities"])]
    client_ca: Option<PathBuf>,

    /// Who may call, by token or certificate, and about which clusters
    #[arg(long, env = "REFRESHD_IDENTITIES", value_name = "FILE")]
    identities: Option<PathBuf>,

    /// Listen beyond loopback without TLS or --identities, because a service mesh provides them
    #[arg(long, env = "REFRESHD_INSECURE_BEHIND_MESH", value_parser = BoolishValueParser::new())]
    insecure_behind_mesh: bool,
}

impl SecurityArgs {
    /// Reads the files for a server that is about to listen on one of these addresses.
    pub fn load(self, addresses: &[SocketAddr]) -> anyhow::Result<Security> {
        addresses.iter().try_for_each(|address| self.check_exposure(*address))?;
        let certificate_and_key = self.tls_cert.zip(self.tls_key);
        Ok(Security::load(Options { certificate_and_key, client_ca: self.client_ca, identities: self.identities })?)
    }

    fn check_exposure(&self, address: SocketAddr) -> anyhow::Result<()> {
        let missing = match (&self.tls_cert, &self.identities) {
            _ if address.ip().to_canonical().is_loopback() => return Ok(()),
            (Some(_), Some(_)) => return Ok(()),
            (None, Some(_)) => "TLS (--tls-cert and --tls-key)",
            (Some(_), None) => "authentication (--identities)",
            (None, None) => "TLS (--tls-cert and --tls-key) and authentication (--identities)",
        };
        if !self.insecure_behind_mesh {
            bail!(
                "{address} can be reached from other hosts, so it needs {missing}\n\
                 If a service mesh encrypts and authenticates every call, pass --insecure-behind-mesh."
            );
        }
        tracing::warn!(%address, missing, "relying on a service mesh");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    /// Nothing is bound here.
    #[test]
    fn only_loopback_may_go_without_tls_and_identities() {
        for (address, flags, missing) in [
            ("127.0.0.1:1", "", None),
            ("[::1]:1", "", None),
            ("0.0.0.0:1", "", Some("TLS (--tls-cert and --tls-key) and authentication")),
            ("[::]:1", "--tls-cert c --tls-key k", Some("needs authentication")),
            ("0.0.0.0:1", "--identities i", Some("needs TLS")),
            ("0.0.0.0:1", "--tls-cert c --tls-key k --identities i", None),
            ("0.0.0.0:1", "--insecure-behind-mesh", None),
        ] {
            let command = SecurityArgs::augment_args(Command::new("serve").no_binary_name(true));
            let args = SecurityArgs::from_arg_matches(&command.get_matches_from(flags.split_whitespace())).unwrap();
            match (args.check_exposure(address.parse().unwrap()), missing) {
                (Ok(()), None) => {}
                (Err(error), Some(missing)) if error.to_string().contains(missing) => {}
                (outcome, _) => panic!("{address} {flags}: {outcome:?}"),
            }
        }
    }
}
