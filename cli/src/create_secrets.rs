//! `refreshd create-secrets`: makes an installation's credentials inside the cluster, so that no manifest holds one.

use std::io::Write;

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use rcgen::{CertifiedIssuer, KeyPair};
use refreshd::flags::kube::KubeArgs;
use refreshd_server::security::issue;

const TLS: &str = "kubernetes.io/tls";

/// Creates those of an installation's Secrets that are missing, as the chart's Job does
///
/// It needs only the right to create Secrets, and never reads or changes one. Certificates last ten years.
#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("secrets").required(true).multiple(true))]
pub struct Args {
    /// Where to create them
    #[arg(short, long)]
    namespace: String,

    /// A Secret with a server's tls.crt and tls.key, and the ca.crt of an authority whose key is thrown away
    #[arg(long, value_name = "SECRET", group = "secrets", requires = "dns_name")]
    tls: Option<String>,

    /// A name in that certificate; may be repeated
    #[arg(long, value_name = "NAME", requires = "tls")]
    dns_name: Vec<String>,

    /// A Secret with a random `token`; may be repeated
    #[arg(long, value_name = "SECRET", group = "secrets")]
    token: Vec<String>,

    /// A Secret with a random `password`; may be repeated
    #[arg(long, value_name = "SECRET", group = "secrets")]
    password: Vec<String>,

    /// A Secret with the tls.crt and tls.key of an authority, for the proxy to sign with
    #[arg(long, value_name = "SECRET", group = "secrets")]
    authority: Option<String>,

    #[command(flatten)]
    kubeconfig: KubeArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<()> {
    let api = Api::<Secret>::namespaced(args.kubeconfig.connect().await?.0, &args.namespace);
    let mut report = String::new();
    for secret in secrets(&args)? {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let outcome = match api.create(&PostParams::default(), &secret).await {
            Ok(_) => "created",
            Err(kube::Error::Api(status)) if status.is_already_exists() => "kept",
            Err(kube::Error::Api(status)) => anyhow::bail!("cannot create the Secret {name}: {}", status.message),
            Err(error) => return Err(error).with_context(|| format!("cannot create the Secret {name}")),
        };
        report += &format!("secret/{name} {outcome}\n");
    }
    // Last, so that a closed pipe leaves none uncreated.
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

fn secrets(args: &Args) -> Result<Vec<Secret>, rcgen::Error> {
    let authority = |name| CertifiedIssuer::self_signed(issue::authority(name), KeyPair::generate()?);
    let mut secrets = Vec::new();
    if let Some(name) = &args.tls {
        let (authority, key) = (authority("refreshd CA")?, KeyPair::generate()?);
        let server = issue::server("refreshd", args.dns_name.clone(), issue::LONG_LIFE_DAYS)?;
        let certificate = server.signed_by(&key, &authority)?;
        let files = [("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem()), ("ca.crt", authority.pem())];
        secrets.push(secret(name, TLS, files));
    }
    if let Some(name) = &args.authority {
        let authority = authority("refreshd proxy CA")?;
        secrets.push(secret(name, TLS, [("tls.crt", authority.pem()), ("tls.key", authority.key().serialize_pem())]));
    }
    for (key, names) in [("token", &args.token), ("password", &args.password)] {
        let random = || format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
        secrets.extend(names.iter().map(|name| secret(name, "Opaque", [(key, random())])));
    }
    Ok(secrets)
}

/// It has no `instance` label, by which Argo CD might take it for an app's and prune it.
fn secret<const N: usize>(name: &str, kind: &str, files: [(&str, String); N]) -> Secret {
    let labels = [("app.kubernetes.io/name".into(), "refreshd".into())];
    Secret {
        metadata: ObjectMeta { name: Some(name.into()), labels: Some(labels.into()), ..ObjectMeta::default() },
        type_: Some(kind.into()),
        string_data: Some(files.map(|(key, text)| (key.into(), text)).into()),
        ..Secret::default()
    }
}
