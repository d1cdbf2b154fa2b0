//! The events that await an answer. It outlives each gRPC stream, and sees that every event is answered once.

use std::{collections::VecDeque, mem, sync::Arc};

use refreshd_proto::v1::{self, Reply};
use tokio::{sync::mpsc, time::Instant};
use tonic::Status;

use crate::{
    Answer, Decision, DeltaType, Reason, Verdict,
    answer::normalized,
    queue::{Batch, Shared},
    stream::Answered,
};

pub(crate) struct Ledger<T> {
    shared: Arc<Shared<T>>,
    answered: mpsc::UnboundedSender<Answered<T>>,
    /// Sent on the present stream, with unsendable batches in their places.
    sent: VecDeque<Batch<T>>,
    /// Replies still to come for batches that ran out of time. They come first.
    late_replies: usize,
    /// The gap left by batches that were given up, for the next one that is sent.
    missed: u64,
}

impl<T> Ledger<T> {
    pub fn new(shared: Arc<Shared<T>>, answered: mpsc::UnboundedSender<Answered<T>>) -> Self {
        Self { shared, answered, sent: VecDeque::new(), late_replies: 0, missed: 0 }
    }

    /// Whether the caller has finished and has all its answers.
    pub fn is_done(&self) -> bool {
        let queue = self.shared.lock();
        queue.closed && queue.batches.is_empty() && self.sent.is_empty()
    }

    /// When [`Self::take_due`] will have a batch.
    pub fn next_due(&self) -> Option<Instant> {
        self.shared.lock().due(&self.shared.options)
    }

    /// The next batch to send, if one is full or has lingered.
    pub fn take_due(&mut self, now: Instant) -> Option<v1::Batch> {
        loop {
            let mut queue = self.shared.lock();
            queue.due(&self.shared.options).filter(|due| *due <= now)?;
            let mut batch = queue.batches.pop_front()?;
            drop(queue);
            if batch.unsendable().is_some() {
                self.sent.push_back(batch);
                self.answer_unsendable();
                continue;
            }
            batch.missed += mem::take(&mut self.missed);
            let deltas = batch.events.iter().map(|(event, _)| event.delta.clone()).collect();
            let message = v1::Batch { deltas, missed: batch.missed, traceparent: String::new() };
            self.sent.push_back(batch);
            return Some(message);
        }
    }

    /// Answers the oldest batch that was sent.
    pub fn settle(&mut self, reply: Reply) -> Result<(), Status> {
        if self.late_replies > 0 {
            self.late_replies -= 1;
            return Ok(());
        }
        let Some(batch) = self.sent.pop_front_if(|batch| batch.events.len() == reply.decisions.len()) else {
            return Err(Status::internal("the service's reply does not match the batch"));
        };
        let skipped = reply.decisions.iter().filter(|decision| decision.verdict() == Verdict::Skip).count();
        let mut queue = self.shared.lock();
        queue.counters.skipped += skipped as u64;
        queue.counters.refreshed += (reply.decisions.len() - skipped) as u64;
        queue.counters.policy_digest = reply.policy_digest;
        queue.counters.unknown_cluster = reply.unknown_cluster;
        drop(queue);
        self.deliver(batch, reply.decisions);
        self.answer_unsendable();
        Ok(())
    }

    /// When the oldest unanswered event was queued.
    pub fn oldest(&self) -> Option<Instant> {
        let opened = |batch: &Batch<T>| batch.opened;
        self.sent.front().map(opened).or_else(|| self.shared.lock().batches.front().map(opened))
    }

    /// Answers refresh to each batch whose opening time is `overdue`.
    pub fn give_up(&mut self, reason: Reason, overdue: impl Fn(Instant) -> bool) {
        while self.oldest().is_some_and(&overdue) {
            let was_sent = !self.sent.is_empty();
            let Some(batch) = self.sent.pop_front().or_else(|| self.shared.lock().batches.pop_front()) else { break };
            if batch.unsendable().is_none() {
                self.late_replies += usize::from(was_sent);
                // A batch that is on its way follows this one down the stream, so it sees a gap only if it is resent.
                let next = self.sent.iter_mut().find(|next| next.unsendable().is_none());
                *next.map_or(&mut self.missed, |next| &mut next.missed) += batch.missed + batch.events.len() as u64;
            }
            self.answer_own(batch.unsendable().unwrap_or(reason), batch);
            self.answer_unsendable();
        }
    }

    /// Puts what a finished stream left unanswered back at the head of the queue.
    pub fn requeue(&mut self) {
        self.late_replies = 0;
        let mut queue = self.shared.lock();
        while let Some(mut batch) = self.sent.pop_back() {
            for (event, _) in batch.events.iter_mut().filter(|(event, _)| event.unsendable.is_none()) {
                // The service may have stored its record, and would now skip it as already seen.
                if event.delta.r#type() == DeltaType::Listed {
                    event.delta.set_type(DeltaType::Added);
                }
                queue.counters.resent += 1;
            }
            queue.put_back(batch);
        }
    }

    fn answer_unsendable(&mut self) {
        while let Some(reason) = self.sent.front().and_then(Batch::unsendable)
            && let Some(batch) = self.sent.pop_front()
        {
            self.answer_own(reason, batch);
        }
    }

    fn answer_own(&self, reason: Reason, batch: Batch<T>) {
        self.shared.lock().counters.count_own(reason, batch.events.len());
        let decisions = batch.events.iter().map(|(event, _)| event.own_decision(reason)).collect();
        self.deliver(batch, decisions);
    }

    fn deliver(&self, batch: Batch<T>, decisions: Vec<Decision>) {
        let pairs = batch.events.into_iter().zip(decisions);
        let answers =
            pairs.map(|((event, tag), decision)| Answer { tag, decision: normalized(decision, event.defines_api) });
        // If nobody reads answers any more, the task is about to end.
        let _ = self.answered.send((answers.collect(), batch.bytes));
    }
}
