//! Who is calling, for as long as a call lasts.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use arc_swap::ArcSwap;
use refreshd_proto::v1;
use tokio::sync::watch;
use tonic::Status;

use super::{
    Peer, Trust,
    identities::{Identity, Permission, TokenDigest},
};
use crate::ClusterName;

/// The caller of an RPC.
#[derive(Clone)]
pub(crate) struct Caller(
    /// `None` on a server that has no identities.
    Option<Arc<Admitted>>,
);

struct Admitted {
    credential: Credential,
    permission: Option<Permission>,
    /// It follows reloads.
    identity: ArcSwap<Identity>,
    /// What the call is about.
    cluster: OnceLock<ClusterName>,
}

impl Caller {
    /// The caller that the server's security layer admitted.
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(|| Status::internal("the caller was not identified"))
    }

    /// Checks a request's cluster, and refuses one that is not the caller's. Should it cease to be, the call is ended.
    pub fn cluster(&self, cluster: Option<&v1::Cluster>) -> Result<ClusterName, Status> {
        let cluster = ClusterName::new(cluster)?;
        if let Some(admitted) = &self.0 {
            admitted.cluster.get_or_init(|| cluster.clone());
            check_cluster(&admitted.identity.load(), &cluster)?;
        }
        Ok(cluster)
    }

    /// For a question about a URL or name, or about the fleet if that is empty: refuses a cluster not the caller's.
    pub fn check_filter(&self, url_or_name: &str) -> Result<(), Status> {
        match &self.0 {
            Some(admitted) if !url_or_name.is_empty() && !self.sees("", url_or_name) => {
                let name = &admitted.identity.load().name;
                Err(Status::permission_denied(format!("identity {name:?} is limited to other clusters")))
            }
            _ => Ok(()),
        }
    }

    /// Whether a fleet-wide answer may include the cluster. Give the URL and name as its shard gave them.
    pub fn sees(&self, server: &str, name: &str) -> bool {
        self.0.as_ref().is_none_or(|admitted| admitted.identity.load().clusters.covers(server, name))
    }

    /// Identifies a caller, and checks that it has the permission, if one is needed.
    pub(super) fn admit(
        trust: &Trust,
        headers: &http::HeaderMap,
        peer: &Peer,
        permission: Option<Permission>,
    ) -> Result<Self, Status> {
        if trust.identities.is_none() {
            return Ok(Self(None));
        }
        let credential = Credential::of(headers, peer)?;
        let identity = ArcSwap::new(credential.check(trust, permission)?.0);
        Ok(Self(Some(Arc::new(Admitted { credential, permission, identity, cluster: OnceLock::new() }))))
    }

    /// Waits until the call would no longer be admitted, and says why.
    pub(super) async fn revoked(self, mut trust: watch::Receiver<Trust>) -> Status {
        let Some(admitted) = self.0 else { return std::future::pending().await };
        loop {
            let remaining = match admitted.check_again(&trust.borrow_and_update()) {
                Ok(remaining) => remaining,
                Err(refusal) => return refusal,
            };
            if let Ok(Err(_stopping)) = tokio::time::timeout(remaining, trust.changed()).await {
                return std::future::pending().await;
            }
        }
    }
}

impl Admitted {
    /// How long the credential has left.
    fn check_again(&self, trust: &Trust) -> Result<Duration, Status> {
        let (identity, remaining) = self.credential.check(trust, self.permission)?;
        self.identity.store(identity.clone());
        self.cluster.get().map_or(Ok(()), |cluster| check_cluster(&identity, cluster))?;
        Ok(remaining)
    }
}

fn check_cluster(identity: &Identity, ClusterName { server, name, .. }: &ClusterName) -> Result<(), Status> {
    if identity.clusters.covers(server, name) {
        return Ok(());
    }
    Err(Status::permission_denied(format!(
        "identity {:?} is limited to other clusters: the URL \"{server:.200}\" and the name \"{name:.200}\" must both match, \
         where given",
        identity.name
    )))
}

enum Credential {
    Token(TokenDigest),
    Certificate(Peer),
}

impl Credential {
    /// A token goes first, since the certificate may be that of a balancer in between.
    fn of(headers: &http::HeaderMap, peer: &Peer) -> Result<Self, Status> {
        match headers.get(http::header::AUTHORIZATION).map(|value| value.to_str().ok()?.split_once(' ')) {
            Some(Some((scheme, token))) if scheme.eq_ignore_ascii_case("bearer") => {
                Ok(Self::Token(TokenDigest::of(token.trim())))
            }
            Some(_) => Err(Status::unauthenticated("the authorization header must be \"Bearer TOKEN\"")),
            None if peer.chain.is_empty() => {
                Err(Status::unauthenticated("show a bearer token or a client certificate"))
            }
            None => Ok(Self::Certificate(peer.clone())),
        }
    }

    /// Whose it is, and how long it has left.
    fn check(&self, trust: &Trust, permission: Option<Permission>) -> Result<(Arc<Identity>, Duration), Status> {
        let identities = trust.identities.as_ref();
        let (identity, remaining) = match self {
            Self::Token(token) => {
                let identity = identities.and_then(|identities| identities.with_token(token));
                (identity.ok_or_else(|| Status::unauthenticated("the token is unknown or revoked"))?, Duration::MAX)
            }
            Self::Certificate(peer) => {
                let subject = (trust.tls.as_ref().and_then(|tls| tls.subject(&peer.chain)))
                    .ok_or_else(|| Status::unauthenticated("the certificate has expired or is no longer trusted"))?;
                let identity = (subject.names.iter().find_map(|name| identities?.with_certificate_name(name)))
                    .ok_or_else(|| Status::unauthenticated(format!("no identity has any of {:?}", subject.names)))?;
                (identity, subject.expiry.duration_since(SystemTime::now()).unwrap_or_default())
            }
        };
        match permission.filter(|permission| !identity.allow.contains(permission)) {
            Some(missing) => {
                let missing = format!("{missing:?}").to_lowercase();
                Err(Status::permission_denied(format!("identity {:?} is not allowed to {missing}", identity.name)))
            }
            None => Ok((identity.clone(), remaining)),
        }
    }
}
