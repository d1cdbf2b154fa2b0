//! One JSON line for each decision that passes a filter. A slow destination loses lines, and delays nothing.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use jiff::Timestamp;
use refreshd_engine::glob::Glob;
use refreshd_proto::reason_name;
use serde_json::json;

use crate::{
    ClusterName,
    history::field_changes,
    observe::{Context, Decided, Observer},
    printable::ascii_json,
    wire,
};

/// How much may wait to be written.
const MAX_QUEUED_BYTES: usize = 8 << 20;

/// Which decisions are logged. All that is given must hold, and an empty list holds for anything.
#[derive(Clone, Debug)]
pub struct Filter {
    /// Only refreshes, or only skips.
    pub refreshes: Option<bool>,
    /// On the cluster's URL or name.
    pub clusters: Vec<Glob>,
    /// On the object's kind.
    pub kinds: Vec<Glob>,
    /// On the object's namespace.
    pub namespaces: Vec<Glob>,
    /// On the `namespace/name` or bare name of an app that is refreshed.
    pub apps: Vec<Glob>,
    /// The chance, from 0 to 1, that a decision which passes the rest is logged.
    pub sample: f64,
}

fn any<'a>(globs: &[Glob], texts: impl IntoIterator<Item = &'a str>) -> bool {
    globs.is_empty() || texts.into_iter().any(|text| globs.iter().any(|glob| glob.matches(text)))
}

impl Filter {
    fn passes(&self, Decided { object, decision, .. }: &Decided<'_>) -> bool {
        let apps =
            decision.apps.iter().flat_map(|refresh| [&refresh.app, refresh.app.rsplit('/').next().unwrap_or("")]);
        self.refreshes.is_none_or(|refreshes| refreshes == decision.reason.refreshes())
            && any(&self.kinds, object.map(|object| &*object.kind))
            && any(&self.namespaces, object.map(|object| &*object.namespace))
            && any(&self.apps, apps)
            && rand::random::<f64>() < self.sample
    }
}

enum Message {
    Lines(String),
    /// Answered once all before it is written.
    Flush(mpsc::Sender<()>),
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    /// Lines that were lost since the log last said so.
    dropped: AtomicU64,
}

/// An [`Observer`] whose lines are written by a thread of its own, which ends when this is dropped.
pub struct DecisionLog {
    filter: Filter,
    queue: mpsc::Sender<Message>,
    backlog: Arc<Backlog>,
}

impl DecisionLog {
    /// Starts writing to `out`.
    pub fn new(filter: Filter, out: impl Write + Send + 'static) -> Self {
        let ((queue, messages), backlog) = (mpsc::channel(), Arc::<Backlog>::default());
        let shared = backlog.clone();
        thread::spawn(move || write(messages, &shared, out));
        Self { filter, queue, backlog }
    }

    /// Waits, for this long at most, until what is queued has been written.
    pub fn flush(&self, patience: Duration) {
        let (done, written) = mpsc::channel();
        if self.queue.send(Message::Flush(done)).is_err() || written.recv_timeout(patience).is_err() {
            tracing::warn!("the decision log's last lines were not written");
        }
    }
}

impl Observer for DecisionLog {
    fn observe(&self, Context { cluster, .. }: &Context<'_>, decided: &[Decided<'_>]) {
        if !any(&self.filter.clusters, [&*cluster.server, &cluster.name]) {
            return;
        }
        let (room, mut lines) = (MAX_QUEUED_BYTES.saturating_sub(self.backlog.bytes.load(Relaxed)), String::new());
        for decided in decided.iter().filter(|decided| self.filter.passes(decided)) {
            if lines.len() < room {
                lines += &line(cluster, decided);
            } else {
                self.backlog.dropped.fetch_add(1, Relaxed);
            }
        }
        if !lines.is_empty() {
            self.backlog.bytes.fetch_add(lines.len(), Relaxed);
            self.queue.send(Message::Lines(lines)).ok();
        }
    }
}

fn line(cluster: &ClusterName, decided: &Decided<'_>) -> String {
    let decision = &decided.decision;
    let object = decided.object.map(|object| {
        json!({
            "group": object.group(), "kind": object.kind, "namespace": object.namespace, "name": object.name,
            "resourceVersion": object.version,
        })
    });
    let apps = decision.apps.iter().map(|app| json!({"name": app.app, "level": app.level, "delayMs": app.delay_ms}));
    let line = json!({
        "time": Timestamp::from_millisecond(decided.seen_ms).ok(),
        "cluster": cluster.key(),
        "type": decided.change,
        "object": object,
        "verdict": if decision.reason.refreshes() { "refresh" } else { "skip" },
        "reason": reason_name(wire::reason(decided)),
        "role": decision.role.map_or(json!("none"), |role| json!(role)),
        "apps": apps.collect::<Vec<_>>(),
        "rediscover": decision.rediscover,
        "incomplete": decision.incomplete,
        "rules": decision.rules.iter().map(|rule| &rule.name).collect::<Vec<_>>(),
        "fields": decided.previous_body().and_then(|body| decided.diff_from(body)).as_ref().map(field_changes),
    });
    ascii_json(line.to_string()) + "\n"
}

fn write(messages: mpsc::Receiver<Message>, backlog: &Backlog, mut out: impl Write) {
    let mut failing = false;
    for message in messages {
        let lines = if let Message::Lines(lines) = &message { lines.as_str() } else { "" };
        let dropped = backlog.dropped.swap(0, Relaxed);
        let note = if dropped > 0 { format!("{}\n", json!({"dropped": dropped})) } else { String::new() };
        let written =
            [&note, lines].iter().try_for_each(|text| out.write_all(text.as_bytes())).and_then(|()| out.flush());
        if let Err(error) = &written {
            backlog.dropped.fetch_add(dropped + lines.lines().count() as u64, Relaxed);
            if !failing {
                tracing::warn!(%error, "cannot write the decision log");
            }
        }
        failing = written.is_err();
        backlog.bytes.fetch_sub(lines.len(), Relaxed);
        if let Message::Flush(done) = message {
            done.send(()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, BufRead, BufReader};

    use refreshd_engine::{Policy, policy::Settings};
    use refreshd_proto::v1;
    use serde_json::Value;

    use super::*;
    use crate::Decider;

    fn everything() -> Filter {
        let (clusters, kinds, namespaces, apps) = Default::default();
        Filter { refreshes: None, clusters, kinds, namespaces, apps, sample: 1.0 }
    }

    /// Logs the creation of objects that belong to `shop`, to a pipe that is read only afterwards.
    fn logged(filter: Filter, count: usize, name: &str) -> Vec<Value> {
        let (reader, writer) = io::pipe().unwrap();
        let log = DecisionLog::new(filter, writer);
        let delta = v1::Delta {
            r#type: v1::DeltaType::Added.into(),
            object: json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "prod", "name": name}})
                .to_string()
                .into(),
            new_apps: Some(v1::Attribution { apps: vec![v1::AppLevel { name: "argocd/shop".into(), level: 0 }] }),
            ..v1::Delta::default()
        };
        let cluster = v1::Cluster { name: "eu".into(), ..v1::Cluster::default() };
        let observe =
            |context: &Context<'_>, decided: &Decided<'_>| log.observe(context, std::slice::from_ref(decided));
        Decider::new(Policy::new(Settings::default())).decide(&cluster, vec![delta; count], observe).unwrap();
        drop(log);
        BufReader::new(reader).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
    }

    #[test]
    fn a_stuck_destination_blocks_nothing_and_lost_lines_are_counted() {
        let lines = logged(everything(), 200, &"x".repeat(100_000));
        let dropped: u64 = lines.iter().filter_map(|line| line["dropped"].as_u64()).sum();
        assert!(dropped > 0);
        assert_eq!(dropped + lines.iter().filter(|line| line["reason"] == "created").count() as u64, 200);
    }

    #[test]
    fn each_filter_narrows_the_log() {
        type Narrow = fn(&mut Filter) -> &mut Vec<Glob>;
        let lists: [(Narrow, _); 4] = [
            (|filter| &mut filter.clusters, "e*"),
            (|filter| &mut filter.kinds, "Pod"),
            (|filter| &mut filter.namespaces, "prod"),
            (|filter| &mut filter.apps, "shop"),
        ];
        for (list, matching) in lists {
            for (pattern, lines) in [(matching, 1), ("other", 0)] {
                let mut filter = everything();
                list(&mut filter).push(Glob::new(pattern).unwrap());
                assert_eq!(logged(filter, 1, "a").len(), lines, "{matching}");
            }
        }
        assert!(logged(Filter { refreshes: Some(false), ..everything() }, 1, "a").is_empty());
        assert!((100..400).contains(&logged(Filter { sample: 0.25, ..everything() }, 1_000, "a").len()));
    }
}
