//! The decision between two files, as if they were a recording of two events.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use refreshd::{decision::refusal, flags::server::cluster, playback::Step, terminal};
use refreshd_client::{AppLevel, DeltaType, Event, Level, Object};
use refreshd_engine::config;
use refreshd_proto::v1::{ExplainRequest, ExplainResponse};
use refreshd_server::source::files::read_text;

use super::{Offline, Source};

/// `app` is taken to track both versions.
pub(super) fn explain(paths: [&Path; 2], app: Option<&str>, source: &Source) -> anyhow::Result<ExplainResponse> {
    let [old, new] = [(paths[0], "old"), (paths[1], "new")]
        .map(|(path, version)| read(path, version).with_context(|| format!("cannot read {}", path.display())));
    let (old, new) = (old?, new?);
    let [was, is] =
        [&old, &new].map(|object| [object.group(), object.kind(), object.namespace(), object.name()].join("/"));
    ensure!(was == is, "the files hold different objects: as group/kind/namespace/name, {was} and {is}");
    let request = ExplainRequest { kind: new.kind().into(), name: new.name().into(), ..ExplainRequest::default() };

    let mut offline = Offline::new(source.config.load()?.policy);
    let cluster = cluster(if source.cluster.is_empty() { "in-cluster" } else { &source.cluster });
    let mut previous = None;
    for mut event in [Event::listed(old), Event::new(DeltaType::Modified, new, "old")] {
        if let Some(app) = app {
            let apps = vec![AppLevel { name: app.into(), level: Level::Compare.into() }];
            event = event.with_old_apps(apps.clone()).with_new_apps(apps);
        }
        let delta = event.into_delta().map_err(|_| anyhow!("the object is too large"))?;
        let before = previous.replace(delta.object.clone());
        offline.add(Step { cluster: cluster.clone(), delta, previous: before.as_deref(), unix_ms: 0 })?;
    }
    let mut answer = offline.summary().explain(&request).map_err(refusal)?;
    let story = answer.objects.first_mut().context("the object is nested too deep, or its name is too long")?;
    story.decisions.truncate(1);
    if story.decisions.iter().any(|decision| ["no-app", "other-cluster"].contains(&&*decision.reason)) {
        terminal::warn("no app sees the object, so no rule was tried; see --app, --config and --cluster");
    }
    Ok(ExplainResponse { coverage: None, ..answer })
}

/// Files are often edited by hand, so their own resourceVersions may be equal or missing.
fn read(path: &Path, version: &str) -> anyhow::Result<Object> {
    let mut object = config::object(&read_text(path)?).map_err(|cause| anyhow!(cause))?;
    let is_given =
        |pointer| object.pointer(pointer).and_then(|value| value.as_str()).is_some_and(|text| !text.is_empty());
    ensure!(
        ["/apiVersion", "/kind", "/metadata/name"].into_iter().all(is_given),
        "it needs an apiVersion, a kind and a metadata.name"
    );
    object["metadata"]["resourceVersion"] = version.into();
    Ok(Object::serialize(&object)?)
}
