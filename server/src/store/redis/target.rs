//! Where Redis is, and how to get a connection to its primary.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use rand::seq::SliceRandom;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo,
    Pipeline, RedisError, RedisResult, TlsCertificates, Value, aio::MultiplexedConnection, cluster::ClusterClient,
    cluster_async::ClusterConnection, io::tcp::TcpSettings,
};

/// What reaching one server may take, with TLS and logging in.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How to reach Redis. It has no `Debug`, since it may hold passwords.
#[derive(Clone)]
pub struct RedisOptions {
    /// `redis://HOST[/DB]`, `redis+sentinel://HOST,.../NAME[/DB]` or `redis+cluster://HOST,...`; `rediss` for TLS.
    pub url: String,
    /// An ACL user, in place of the URL's.
    pub username: Option<String>,
    /// In place of the URL's.
    pub password: Option<Password>,
    /// For the sentinels themselves.
    pub sentinel_username: Option<String>,
    /// Likewise.
    pub sentinel_password: Option<Password>,
    /// PEM certificates to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate to present, and its key.
    pub certificate_and_key_files: Option<(PathBuf, PathBuf)>,
    /// What every key starts with.
    pub prefix: String,
    /// A reply that takes longer counts as lost.
    pub timeout: Duration,
}

/// Where a password comes from.
#[derive(Clone)]
pub enum Password {
    /// The password itself.
    Text(String),
    /// A file, read again for each connection.
    File(PathBuf),
}

impl RedisOptions {
    /// The defaults, for this URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            username: None,
            password: None,
            sentinel_username: None,
            sentinel_password: None,
            ca_file: None,
            certificate_and_key_files: None,
            prefix: "refreshd".into(),
            timeout: Duration::from_millis(250),
        }
    }
}

/// Why Redis cannot be used. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options contradict each other, or the URL is malformed.
    #[error("{0}")]
    Options(&'static str),
    /// A password or certificate file.
    #[error("cannot read {0:?}: {1}")]
    Read(PathBuf, io::Error),
    /// The client's or the server's own words.
    #[error(transparent)]
    Redis(#[from] RedisError),
    /// A sentinel, by its address, could not be asked.
    #[error("cannot ask the sentinel {0}, which has its own --redis-sentinel-password: {1}")]
    Sentinel(String, Box<Error>),
    /// The server is not what the URL says.
    #[error("{0}")]
    Mismatch(&'static str),
}

enum Layout {
    Standalone,
    Sentinel { service: String },
    Cluster,
}

/// Checked options.
pub(super) struct Target {
    pub options: RedisOptions,
    layout: Layout,
    /// The servers that the URL names, each with the URL's user and database.
    nodes: Vec<ConnectionInfo>,
}

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub async fn query<T: FromRedisValue>(&mut self, pipeline: &Pipeline) -> RedisResult<T> {
        match self {
            Self::Single(connection) => pipeline.query_async(connection).await,
            Self::Cluster(connection) => pipeline.query_async(connection).await,
        }
    }
}

impl Target {
    /// Refuses what could never work, such as a file that cannot be read.
    pub fn new(options: RedisOptions) -> Result<Self, Error> {
        const FORMS: Error = Error::Options(
            "the URL must be redis://HOST[:PORT][/DB], redis+sentinel://HOST[:PORT],.../NAME[/DB] \
             or redis+cluster://HOST[:PORT],..., with rediss in place of redis for TLS",
        );
        let (scheme, rest) = options.url.trim().split_once("://").ok_or(FORMS)?;
        let (scheme, layout) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (user, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (service, sentinel_database) = path.split_once('/').unwrap_or((path, ""));
        let (layout, default_port, database) = match layout {
            "" if !hosts.contains(',') => (Layout::Standalone, 6379, path),
            "sentinel" if !service.is_empty() => {
                (Layout::Sentinel { service: service.into() }, 26379, sentinel_database)
            }
            "cluster" if matches!(path, "" | "0") => (Layout::Cluster, 6379, ""),
            _ => return Err(FORMS),
        };
        if !matches!(scheme, "redis" | "rediss") {
            return Err(FORMS);
        }
        // An unescaped one would make part of the password the host, which errors name.
        if user.contains(['/', '?', '#']) {
            return Err(Error::Options(
                "in the URL's password, write / as %2F, ? as %3F and # as %23; or set REFRESHD_REDIS_PASSWORD",
            ));
        }
        let node = |host: &str| {
            let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            let port = if has_port { String::new() } else { format!(":{default_port}") };
            let node = format!("{scheme}://{user}{}{port}/{database}", host.trim()).into_connection_info();
            Ok(node.map_err(|_| FORMS)?.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
        };
        let nodes = hosts.split(',').map(node).collect::<Result<_, Error>>()?;

        if scheme == "redis" && (options.ca_file.is_some() || options.certificate_and_key_files.is_some()) {
            return Err(Error::Options("certificates are given, but the URL does not start with rediss"));
        }
        if options.prefix.contains(['{', '}']) {
            return Err(Error::Options("the prefix must have no braces, by which Redis Cluster places keys"));
        }
        let target = Self { options, layout, nodes };
        target.client(target.as_data_node(target.nodes[0].clone())?)?;
        target.options.sentinel_password.as_ref().map(Password::read).transpose()?;
        Ok(target)
    }

    pub async fn connect(&self) -> Result<Connection, Error> {
        let primary = match &self.layout {
            Layout::Standalone => self.nodes[0].clone(),
            Layout::Sentinel { service } => self.ask_sentinels(service).await?,
            Layout::Cluster => return self.connect_to_cluster().await,
        };
        let mut connection = self.open(self.as_data_node(primary)?).await?;
        // Unlike ROLE and INFO, HELLO is open to every user. A proxy that lacks it has only primaries behind it.
        let hello = redis::cmd("HELLO").arg(2).query_async::<Vec<(String, Value)>>(&mut connection).await;
        for (field, value) in hello.unwrap_or_default() {
            match (field.as_str(), String::from_redis_value(value).unwrap_or_default().as_str()) {
                ("mode", "cluster") => return Err(Error::Mismatch("this is a Redis Cluster; use redis+cluster://")),
                ("mode", "sentinel") => return Err(Error::Mismatch("this is a sentinel; use redis+sentinel://")),
                ("role", "replica") => return Err(Error::Mismatch("this is a read-only replica")),
                _ => {}
            }
        }
        redis::cmd("PING").exec_async(&mut connection).await?;
        // From here on each request has its own deadline.
        connection.set_response_timeout(self.options.timeout.max(CONNECT_TIMEOUT));
        Ok(Connection::Single(connection))
    }

    /// In a random order, so that one that is out of date is not asked every time.
    async fn ask_sentinels(&self, service: &str) -> Result<ConnectionInfo, Error> {
        let mut sentinels = self.nodes.clone();
        sentinels.shuffle(&mut rand::rng());
        let mut failure = Error::Mismatch("no sentinel knows the name that the URL gives");
        for sentinel in sentinels {
            let (username, password) = (&self.options.sentinel_username, &self.options.sentinel_password);
            let answer = async {
                let anonymous = sentinel.clone().set_redis_settings(Default::default());
                let mut connection = self.open(with_login(anonymous, username, password)?).await?;
                let mut question = redis::cmd("SENTINEL");
                Ok(question.arg("GET-MASTER-ADDR-BY-NAME").arg(service).query_async(&mut connection).await?)
            };
            match answer.await {
                Ok(Some((host, port))) => {
                    let address = match sentinel.addr() {
                        ConnectionAddr::Tcp(..) => ConnectionAddr::Tcp(host, port),
                        _ => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
                    };
                    return Ok(sentinel.set_addr(address));
                }
                Ok(None) => {}
                Err(error) => failure = Error::Sentinel(sentinel.addr().to_string(), Box::new(error)),
            }
        }
        Err(failure)
    }

    async fn connect_to_cluster(&self) -> Result<Connection, Error> {
        let nodes = self.nodes.iter().map(|node| self.as_data_node(node.clone())).collect::<Result<Vec<_>, _>>()?;
        // Retries follow slots that move. The defaults would wait for seconds.
        let mut builder = ClusterClient::builder(nodes)
            .retries(3)
            .min_retry_wait(5)
            .max_retry_wait(50)
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(self.options.timeout.max(CONNECT_TIMEOUT))
            .tcp_settings(self.nodes[0].tcp_settings().clone());
        if let Some(certificates) = self.certificates()? {
            builder = builder.certs(certificates);
        }
        Ok(Connection::Cluster(builder.build()?.get_async_connection().await?))
    }

    async fn open(&self, node: ConnectionInfo) -> Result<MultiplexedConnection, Error> {
        let timeout = Some(CONNECT_TIMEOUT);
        let config = AsyncConnectionConfig::new().set_connection_timeout(timeout).set_response_timeout(timeout);
        let client = self.client(node)?;
        Ok(client.get_multiplexed_async_connection_with_config(&config).await?)
    }

    fn client(&self, node: ConnectionInfo) -> Result<Client, Error> {
        Ok(match self.certificates()? {
            Some(certificates) => Client::build_with_tls(node, certificates)?,
            None => Client::open(node)?,
        })
    }

    fn as_data_node(&self, node: ConnectionInfo) -> Result<ConnectionInfo, Error> {
        with_login(node, &self.options.username, &self.options.password)
    }

    /// Read again for each connection, so that renewed ones are used. `None` without TLS.
    fn certificates(&self) -> Result<Option<TlsCertificates>, Error> {
        if matches!(self.nodes[0].addr(), ConnectionAddr::Tcp(..)) {
            return Ok(None);
        }
        let client_tls = match &self.options.certificate_and_key_files {
            Some((certificate, key)) => {
                Some(ClientTlsConfig { client_cert: read(certificate)?.into(), client_key: read(key)?.into() })
            }
            None => None,
        };
        let root_cert = self.options.ca_file.as_deref().map(read).transpose()?.map(Into::into);
        Ok(Some(TlsCertificates { client_tls, root_cert }))
    }
}

fn with_login(
    node: ConnectionInfo,
    username: &Option<String>,
    password: &Option<Password>,
) -> Result<ConnectionInfo, Error> {
    let mut settings = node.redis_settings().clone();
    if let Some(username) = username {
        settings = settings.set_username(username);
    }
    if let Some(password) = password {
        settings = settings.set_password(password.read()?);
    }
    Ok(node.set_redis_settings(settings))
}

impl Password {
    fn read(&self) -> Result<String, Error> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => Ok(read(path)?.trim_end_matches(['\r', '\n']).into()),
        }
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path).map_err(|error| Error::Read(path.into(), error))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(url: &str) -> Result<Vec<String>, Error> {
        let describe = |node: &ConnectionInfo| {
            let settings = node.redis_settings();
            format!("{} {} {}", node.addr(), settings.db(), settings.password().unwrap_or("-"))
        };
        Ok(Target::new(RedisOptions::new(url))?.nodes.iter().map(describe).collect())
    }

    #[test]
    fn each_form_of_url_gives_its_servers() {
        assert_eq!(nodes("redis://cache").unwrap(), ["cache:6379 0 -"]);
        assert_eq!(nodes("rediss://me:p%2Fw@d@[::1]/3\n").unwrap(), ["::1:6379 3 p/w@d"]);
        assert_eq!(nodes("redis+sentinel://a,b:1/main/2").unwrap(), ["a:26379 2 -", "b:1 2 -"]);
        assert_eq!(nodes("redis+cluster://:pw@a:7000, b").unwrap(), ["a:7000 0 pw", "b:6379 0 pw"]);
    }

    #[test]
    fn a_malformed_url_is_refused_without_showing_its_password() {
        for url in [
            "cache:6379",
            "http://:hunter2@cache",
            "redis://:hunter2@a,b",
            "redis://:hunter2@cache/main",
            "redis://:hunter2@cache:port",
            "redis+sentinel://:hunter2@a",
            "redis+cluster://:hunter2@a/1",
        ] {
            let message = nodes(url).unwrap_err().to_string();
            assert!(message.contains("redis+sentinel://") && !message.contains("hunter2"), "{url}: {message}");
        }
        let message = nodes("redis://:hunter2/x@cache").unwrap_err().to_string();
        assert!(message.contains("%2F") && !message.contains("hunter2"), "{message}");
    }
}
