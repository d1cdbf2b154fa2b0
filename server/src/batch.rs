//! Takes a batch through reading, fetching, deciding, pacing and storing.

use std::{
    borrow::Cow,
    cell::Cell,
    mem,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use refreshd_engine::{Change, Cluster, Decision, Object, ObjectKey, Outcome, Reason, Record, Records, Unreadable};
use refreshd_proto::v1;
use tonic::Status;

use crate::{
    ClusterName, Service,
    bodies::Body,
    clusters::ClusterState,
    lock,
    observe::{Answered, Context, Decided},
    store::{Access, Epoch, Session, StreamId, Table},
    wire::{self, ReplyBuilder},
};

/// A larger batch is taken in slices, which bounds the memory that its objects' indexes take.
const SLICE_BYTES: usize = 1 << 20;
const SLICE_DELTAS: usize = 1_000;
/// After deciding for this long, a batch lets other clusters have the thread.
const TURN: Duration = Duration::from_millis(2);
/// Owners further up than this are taken for missing.
const MAX_OWNER_LEVELS: usize = 16;

type Read<'a> = Result<Object<'a>, Unreadable>;

/// One caller's dealings with one cluster: a stream, or a single call.
pub(crate) struct Conversation {
    service: Service,
    cluster: ClusterName,
    state: Arc<ClusterState>,
    session: Box<dyn Session>,
    /// A stream's id, until its first batch.
    unsigned: Option<StreamId>,
    /// The caller has just started, and has sent no delta yet.
    is_fresh: bool,
}

impl Conversation {
    pub async fn open(service: &Service, cluster: ClusterName, access: Access) -> Result<Self, Status> {
        let state = service.shared.clusters.admit(cluster.id)?;
        let session = service.shared.store.open(cluster.id, access).await;
        Ok(Self { service: service.clone(), cluster, state, session, unsigned: None, is_fresh: false })
    }

    /// Takes the caller's word on which stream this is, and which came before it.
    pub fn identify(&mut self, stream: StreamId, follows: StreamId) {
        self.unsigned = Some(stream);
        self.is_fresh = stream != StreamId::NONE && follows == StreamId::NONE;
        if follows != StreamId::NONE && !self.session.follows(follows) {
            self.session.note_gap();
        }
    }

    /// Returns once the records are stored, or given up on.
    pub async fn close(self) {
        self.session.close().await;
    }

    /// Answers a batch.
    pub async fn reply(&mut self, batch: &v1::Batch) -> Result<v1::Reply, Status> {
        let (policy, started) = (self.service.shared.policy.snapshot()?, Instant::now());
        let mut reply = ReplyBuilder::default();
        let named = self.decide(&policy, batch, |_, decided| reply.extend(decided)).await;
        if !named {
            self.state.report_unknown(&self.cluster);
        }
        let reply = reply.finish(&policy, !named);
        let answered = Answered { cluster: &self.cluster, batch, reply: &reply, took: started.elapsed() };
        self.service.shared.observers.iter().for_each(|observer| observer.answered(&answered));
        Ok(reply)
    }

    /// Hands a batch's decisions to `take` and to the observers. Tells whether any Application names the cluster.
    pub async fn decide(
        &mut self,
        policy: &refreshd_engine::Policy,
        batch: &v1::Batch,
        mut take: impl FnMut(&Context<'_>, &[Decided<'_>]),
    ) -> bool {
        self.begin(batch);
        let context = Context { cluster: &self.cluster, policy };
        let cluster = policy.cluster(&self.cluster.server, &self.cluster.name);
        let run = Run { service: &self.service, context, cluster, state: &self.state, now_ms: unix_ms() };

        let mut rest = &batch.deltas[..];
        while let Some(deltas) = rest.split_off(..slice_length(rest)).filter(|slice| !slice.is_empty()) {
            let objects: Vec<Read<'_>> = deltas.iter().map(|delta| Object::read(&delta.object)).collect();
            let (mut done, mut fetched) = (0, false);
            while done < deltas.len() {
                let (decided, stop) = run.turn(&mut *self.session, &deltas[done..], &objects[done..], fetched);
                done += decided.len();
                if !decided.is_empty() {
                    take(&context, &decided);
                    self.service.shared.observers.iter().for_each(|observer| observer.observe(&context, &decided));
                }
                drop(decided);
                if stop == Stop::LacksRecord {
                    run.fetch(&mut *self.session, &objects[done..]).await;
                    fetched = true;
                } else if done < deltas.len() || !rest.is_empty() {
                    tokio::task::yield_now().await;
                }
            }
            self.session.settle();
        }
        self.service.shared.clusters.bound_pacer(&self.state);
        run.cluster.is_named()
    }

    fn begin(&mut self, batch: &v1::Batch) {
        if let Some(stream) = self.unsigned.take() {
            self.session.sign(stream);
        }
        if batch.missed > 0 {
            self.is_fresh = false;
            self.session.note_gap();
        }
        let Some(first) = batch.deltas.first() else { return };
        let (mut table, listing) = (lock(self.session.table()), wire::change(first) == Some(Change::Listed));
        table.begin(listing);
        // A proxy sees only the lists that Argo CD happens to make.
        if mem::take(&mut self.is_fresh) && listing && first.filter() == v1::Filter::Unspecified {
            table.expect_listing();
        }
    }
}

fn slice_length(deltas: &[v1::Delta]) -> usize {
    let mut bytes = 0;
    let fits = |delta: &&v1::Delta| {
        let before = bytes;
        bytes += delta.object.len();
        before < SLICE_BYTES
    };
    deltas.iter().take(SLICE_DELTAS).take_while(fits).count()
}

pub(crate) fn unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Why a turn ended.
#[derive(PartialEq)]
enum Stop {
    DoneOrOutOfTime,
    LacksRecord,
}

/// What stays the same through a batch.
struct Run<'a> {
    service: &'a Service,
    context: Context<'a>,
    cluster: Cluster<'a>,
    state: &'a ClusterState,
    now_ms: i64,
}

impl Run<'_> {
    /// Decides on the leading deltas without waiting. A stream mostly holds all that it needs, so it simply tries, and
    /// stops at a decision that asked for a record that the store may have, unless that was `fetched` for already.
    fn turn<'a>(
        &'a self,
        session: &mut dyn Session,
        deltas: &'a [v1::Delta],
        objects: &'a [Read<'a>],
        fetched: bool,
    ) -> (Vec<Decided<'a>>, Stop) {
        let (bodies, id, started) = (&self.service.shared.bodies, self.context.cluster.id, Instant::now());
        let (epoch, mut gap, mut stop) = (session.epoch(), false, Stop::DoneOrOutOfTime);
        let (mut table, mut pacer) = (lock(session.table()), lock(&self.state.pacer));
        let mut all = Vec::with_capacity(deltas.len());
        for (delta, object) in deltas.iter().zip(objects) {
            let change = wire::change(delta);
            let seen_ms = if delta.seen_unix_ms == 0 { self.now_ms } else { delta.seen_unix_ms };
            let (decision, previous) = match (change, object) {
                (None, _) => (Decision { incomplete: true, ..Decision::new(Reason::NoRecord) }, None),
                (_, Err(unreadable)) => {
                    // Such an object is real, and may be an owner that has just changed app.
                    gap = matches!(unreadable, Unreadable::TooDeep | Unreadable::TooLarge);
                    ((*unreadable).into(), None)
                }
                (Some(change), Ok(object)) => {
                    let previous = bodies.get(id, object.key, &delta.previous_version);
                    let view = View::new(&table, epoch, previous.as_ref());
                    let Outcome { mut decision, record } =
                        self.cluster.decide(&wire::delta(change, delta), object, &view);
                    if view.lacked.get() && !fetched {
                        stop = Stop::LacksRecord;
                        break;
                    }
                    pacer.pace(&mut decision, object.key, change, seen_ms);
                    if let Some(record) = record {
                        gap = decision.reason == Reason::NoRecord && view.was_overtaken(object.key, &record);
                        table.put(object.key, record, epoch);
                        bodies.update(id, change, object, &delta.object);
                    }
                    (decision, previous)
                }
            };
            all.push(Decided { delta, change, object: object.as_ref().ok(), seen_ms, decision, previous });
            if gap || started.elapsed() > TURN {
                break;
            }
        }
        drop((table, pacer));
        if gap {
            session.note_gap();
        }
        (all, stop)
    }

    /// Fetches the objects' records and their owners', in one round for each level of owners.
    async fn fetch(&self, session: &mut dyn Session, objects: &[Read<'_>]) {
        let mut pending: Vec<_> = objects.iter().flatten().collect();
        for _ in 0..MAX_OWNER_LEVELS {
            let mut keys = Vec::new();
            {
                let table = lock(session.table());
                let view = View::new(&table, session.epoch(), None);
                pending.retain(|object| {
                    let before = keys.len();
                    self.cluster.wanted(object, &view, |key| keys.extend((!table.knows(key)).then_some(key)));
                    keys.len() > before
                });
            }
            keys.sort_unstable();
            keys.dedup();
            if keys.is_empty() || !session.fetch(keys).await {
                return;
            }
        }
    }
}

/// A table as the engine sees it during one decision.
struct View<'a> {
    table: &'a Table,
    epoch: Epoch,
    previous: Option<&'a Body>,
    /// A record was asked for that the store may have.
    lacked: Cell<bool>,
}

impl<'a> View<'a> {
    fn new(table: &'a Table, epoch: Epoch, previous: Option<&'a Body>) -> Self {
        Self { table, epoch, previous, lacked: Cell::new(false) }
    }

    /// For a delta whose previous version is not on record: whether a record that was taken for current shows that
    /// deltas went by unseen. Others may have too, such as an owner's.
    fn was_overtaken(&self, key: ObjectKey, new: &Record) -> bool {
        self.table.record(key).is_some_and(|old| old.version != new.version) && !self.doubts(key)
    }
}

impl Records for View<'_> {
    fn record(&self, key: ObjectKey) -> Option<&Record> {
        let record = self.table.record(key);
        if record.is_none() && !self.table.knows(key) {
            self.lacked.set(true);
        }
        record
    }

    fn doubts(&self, key: ObjectKey) -> bool {
        self.table.doubts(key, self.epoch)
    }

    fn body(&self, _: ObjectKey) -> Option<Cow<'_, [u8]>> {
        self.previous.map(|body| Cow::Borrowed(&*body.json))
    }
}
