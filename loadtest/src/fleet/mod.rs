//! A made-up fleet: its configuration, and an endless, seeded run of watch events.

mod events;
mod policy;
mod template;

use clap::{Args, FromArgMatches, builder::RangedU64ValueParser};
use refreshd::flags::values::share;
use refreshd_client::Cluster;

pub use self::events::Generator;

/// What a fleet is made of.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Fleet")]
pub struct Fleet {
    /// Each has a stream of its own; there are never more than apps
    #[arg(long, default_value_t = 4, value_parser = count())]
    pub clusters: usize,

    /// Applications, dealt out over the clusters
    #[arg(long, default_value_t = 40, value_parser = count())]
    pub apps: usize,

    /// AppProjects, all of which monitor orphans
    #[arg(long, default_value_t = 4, value_parser = count())]
    pub projects: usize,

    /// refreshd's own rules, beside the stock ones
    #[arg(long, default_value_t = 10)]
    pub rules: usize,

    /// How many apps share a namespace, and so its orphans
    #[arg(long, default_value_t = 1, value_parser = count())]
    pub apps_per_namespace: usize,

    /// Rounded up to whole workloads, which have ten objects in the mixed shape
    #[arg(long, default_value_t = 10, value_parser = count())]
    pub objects_per_app: usize,

    /// What the objects look like
    #[arg(long, value_enum, default_value_t = Shape::Mixed)]
    pub shape: Shape,

    /// Bytes in a nested or text object; keys in a keys or managed one
    #[arg(long, default_value_t = 5000)]
    pub size: usize,

    /// The share of updates that are real changes, from 0 to 1; the rest are noise
    #[arg(long, default_value_t = 0.05, value_parser = share)]
    pub real: f64,

    /// The share of a Pod's updates that replace it by another
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    pub churn: f64,
}

/// What a fleet's objects look like.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// A Deployment, its ReplicaSet and four Pods, a Service, an autoscaler, an ExternalSecret and a lock
    Mixed,
    /// Leader locks that belong to no app
    Orphans,
    /// A custom resource with a long list of small maps
    Nested,
    /// A custom resource with one long string
    Text,
    /// A custom resource with many keys in one map
    Keys,
    /// The same with managedFields, half of them under a managedFieldsManagers rule
    Managed,
}

/// Reads a flag that cannot be zero.
fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=100_000_000)
}

impl Default for Fleet {
    /// The flags' defaults: 40 apps in 4 clusters.
    fn default() -> Self {
        let matches = Self::augment_args(clap::Command::new("fleet")).get_matches_from(["fleet"]);
        Self::from_arg_matches(&matches).expect("every flag has a default")
    }
}

impl Fleet {
    /// The clusters that have apps.
    pub fn cluster_list(&self) -> Vec<Cluster> {
        let cluster = |number| Cluster { server: server(number), name: format!("cluster-{number:03}") };
        (0..self.cluster_count()).map(cluster).collect()
    }

    fn cluster_count(&self) -> usize {
        self.clusters.min(self.apps)
    }

    fn app(&self, number: usize) -> App {
        let (cluster, place) = (number % self.cluster_count(), number / self.cluster_count());
        App {
            name: format!("order-service-{number:05}"),
            namespace: format!("shop-{cluster:03}-{}", place / self.apps_per_namespace),
            project: format!("team-{:03}", number % self.projects),
            cluster,
        }
    }
}

struct App {
    name: String,
    namespace: String,
    project: String,
    cluster: usize,
}

fn server(cluster: usize) -> String {
    format!("https://cluster-{cluster:03}.example.com")
}
