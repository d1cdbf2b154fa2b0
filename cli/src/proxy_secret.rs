//! `refreshd proxy-secret`: prints the change that sends a cluster through the proxy.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use refreshd::{paths::input_file, terminal};
use refreshd_engine::config;
use refreshd_proxy::{Authority, secret::Change};
use refreshd_server::source::files::read_text;

const IN_CLUSTER: &str = "\
# For the cluster that it runs in, Argo CD trusts only its pods' service account bundle.
# First add the proxy's ca.crt to that bundle, as docs/proxy.md shows.
";

/// Prints the command that sends a cluster Secret's traffic through `refreshd proxy`, and the one that undoes it
#[derive(clap::Args)]
pub struct Args {
    /// The cluster Secret, as `kubectl get secret NAME -o yaml` prints it, or - for standard input
    secret: PathBuf,

    /// Where Argo CD finds the proxy, as http://HOST:PORT
    #[arg(long, value_name = "URL")]
    url: String,

    /// The folder with the proxy's ca.crt
    #[arg(long, env = "REFRESHD_CA", value_name = "DIR")]
    ca: PathBuf,

    /// The file with the proxy's password, which the printed command reads
    #[arg(long, env = "REFRESHD_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let authority = Authority::certificate_in(&args.ca)?;
    let path = input_file(&args.secret);
    let change = || -> anyhow::Result<Change> {
        // The parser's own message could quote a credential.
        let secret = config::object(&read_text(path)?).map_err(|_| anyhow!("it is not one YAML or JSON document"))?;
        Ok(Change::new(&secret, &args.url, &authority, args.password_file.as_deref())?)
    };
    let Change { apply, undo, in_cluster } = change().with_context(|| format!("cannot use {}", path.display()))?;
    let note = if in_cluster { IN_CLUSTER } else { "" };
    // As comments, so that the whole can be piped to a shell.
    let undo = undo.replace('\n', "\n#   ");
    Ok(terminal::print(format_args!("{note}# To go through the proxy:\n{apply}\n\n# To undo it:\n#   {undo}\n"))?)
}
