//! A recording's folder: `events.jsonl.zst`, `config.yaml` and `real-changes.jsonl`.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, ensure};
use refreshd::recording::{Content, Recording};
use refreshd_client::{Cluster, DeltaType};
use serde::Deserialize;

use crate::step::Step;

/// The noisy kinds that a stock Argo CD does not watch. They cost it nothing, so neither side gets them.
const UNWATCHED_KINDS: [&str; 4] = ["CiliumEndpoint", "EndpointSlice", "Endpoints", "Lease"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RealChange {
    r#type: String,
    object: Uid,
    resource_version: String,
    app: Option<String>,
}

#[derive(Deserialize)]
struct Uid {
    uid: String,
}

/// A recording, held in memory.
pub struct Recorded {
    pub policy: String,
    pub steps: Vec<Step>,
    clusters: Vec<String>,
}

impl Recorded {
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let cannot_read = |name: &str| format!("cannot read {}", folder.join(name).display());
        let text = |name: &str| fs::read_to_string(folder.join(name)).with_context(|| cannot_read(name));
        let mut real: HashMap<_, Vec<String>> = HashMap::new();
        for change in serde_json::Deserializer::from_str(&text("real-changes.jsonl")?).into_iter() {
            let change: RealChange = change.with_context(|| cannot_read("real-changes.jsonl"))?;
            let apps =
                real.entry((change.object.uid, change.resource_version, change.r#type == "DELETED")).or_default();
            apps.extend(change.app.map(|app| if app.contains('/') { app } else { format!("argocd/{app}") }));
        }

        let (mut steps, mut clusters) = (Vec::new(), Vec::new());
        let events = "events.jsonl.zst";
        for entry in Recording::open(&folder.join(events)).with_context(|| cannot_read(events))? {
            let Content::Change(name, event) = entry.with_context(|| cannot_read(events))?.content else { continue };
            let (object, deleted) = (event.object(), event.change() == DeltaType::Deleted);
            let must_refresh = real.remove(&(object.identity().uid, object.resource_version().into(), deleted));
            if UNWATCHED_KINDS.contains(&&*name.kind) {
                continue;
            }
            let cluster = clusters.iter().position(|known| *known == name.cluster).unwrap_or_else(|| {
                clusters.push(name.cluster.clone());
                clusters.len() - 1
            });
            steps.push(Step { cluster, event, must_refresh: must_refresh.map(Into::into) });
        }
        ensure!(!steps.is_empty(), "the recording has no events of watched kinds");
        ensure!(real.is_empty(), "{} of the real changes are not among the events", real.len());
        Ok(Self { policy: text("config.yaml")?, steps, clusters })
    }

    /// The clusters for so many copies. The first copy has the recording's names, and the others have new ones.
    pub fn clusters(&self, copies: usize) -> Vec<Cluster> {
        let name = |copy: usize, name: &String| if copy == 0 { name.clone() } else { format!("{name}-copy-{copy}") };
        let names = (0..copies).flat_map(|copy| self.clusters.iter().map(move |cluster| name(copy, cluster)));
        names.map(|name| refreshd::flags::server::cluster(&name)).collect()
    }

    /// The events again and again, `copies` times, in clusters that no other round has.
    pub fn round(&self, round: usize, copies: usize) -> impl Iterator<Item = Step> + '_ {
        (round * copies..).take(copies).flat_map(move |copy| {
            let first = copy * self.clusters.len();
            self.steps.iter().map(move |step| Step { cluster: first + step.cluster, ..step.clone() })
        })
    }
}
