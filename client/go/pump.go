package refreshd

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

const (
	// Batches that may await their replies at once.
	window         = 32
	maxBatchDeltas = 10_000
	// The least time allowed for connecting or for a reply, before another link is tried.
	leastPatience = 3 * time.Second
)

var (
	errStalled  = errors.New("the service stopped answering")
	errEnded    = errors.New("the service ended the stream")
	errMismatch = errors.New("a reply does not match its batch")
)

// batch has been sent, and awaits its reply.
type batch struct {
	// Nil once they have timed out and been answered here.
	entries []entry
	count   int
	// What the batch reported, and must be reported again if it is lost.
	missed uint64
}

// pump is the one goroutine that moves a stream's events: from the queue to a link, and from there
// to the dispatcher. Each event leaves it exactly once, with the service's answer or with its own.
type pump struct {
	ctx     context.Context
	stream  *Stream
	cluster Cluster
	options *Options
	logger  *slog.Logger

	link *link
	// The id of the last link that brought a reply. The service checks that its store holds what
	// that one left.
	follows uint64
	// Oldest first; everything in sent is older than everything in waiting.
	sent    []batch
	waiting []entry
	// Events answered here that the service is yet to be told of. They timed out, so they are older
	// than any still unanswered.
	missed  uint64
	outage  outage
	retryAt time.Time
	closeBy time.Time
}

func newPump(ctx context.Context, stream *Stream, cluster Cluster) *pump {
	options := &stream.client.options
	return &pump{
		// Links outlive the caller's context, to collect the last answers.
		ctx:     context.WithoutCancel(ctx),
		stream:  stream,
		cluster: cluster,
		options: options,
		logger:  options.Logger.With("server", cluster.Server, "cluster", cluster.Name),
	}
}

func (p *pump) run(stop <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var responses <-chan *refreshdv1.StreamResponse
		var ready <-chan struct{}
		if p.link != nil {
			responses = p.link.responses
			if !p.link.connected {
				ready = p.link.ready
			}
		}
		select {
		case <-ready:
			p.link.connected = true
		case <-p.stream.wake:
		case <-p.stream.lingered.C:
		case <-timer.C:
		case <-stop:
			stop, p.closeBy = nil, time.Now().Add(p.options.Timeout)
			p.stream.refuseMore()
		case response, open := <-responses:
			if open {
				p.receive(response)
			} else {
				p.endLink(p.link.err)
			}
		}

		p.waiting = p.stream.take(p.waiting)
		now := time.Now()
		// Replies that have arrived come first, so that a pause of this process times nothing out.
		if p.link == nil || len(p.link.responses) == 0 {
			p.expire(now)
		}
		if p.closing() && (!p.connected() && len(p.waiting) == 0 || !now.Before(p.closeBy)) {
			p.abandon()
			return
		}
		p.transmit(now)
		timer.Reset(p.nextStep(now).Sub(now))
	}
}

func (p *pump) closing() bool { return !p.closeBy.IsZero() }

func (p *pump) connected() bool { return p.link != nil && p.link.connected }

func (p *pump) canSend() bool { return p.connected() && !p.link.finishing && len(p.sent) < window }

// owed reports whether the link waits for the service: to connect, to reply or to end.
func (p *pump) owed() bool {
	return p.link != nil && (!p.link.connected || len(p.sent) > 0 || p.link.finishing)
}

func (p *pump) stallsAt() time.Time {
	return p.link.progressed.Add(max(p.options.Timeout, leastPatience))
}

// deadline returns when a waiting event is answered here.
func (p *pump) deadline(e *entry) time.Time {
	deadline := e.seen.Add(p.options.Timeout)
	if hopeless := p.outage.hopeless; !p.connected() && !hopeless.IsZero() && hopeless.Before(deadline) {
		return hopeless
	}
	return deadline
}

// nextStep returns when there is next something to do, should nothing else happen.
func (p *pump) nextStep(now time.Time) time.Time {
	next := now.Add(time.Hour)
	consider := func(step time.Time) {
		if step.Before(next) {
			next = step
		}
	}
	if p.closing() {
		consider(p.closeBy)
	}
	if p.link == nil {
		consider(p.retryAt)
	}
	if p.owed() {
		consider(p.stallsAt())
	}
	for _, sent := range p.sent {
		if sent.entries != nil {
			consider(sent.entries[0].seen.Add(p.options.Timeout))
			break
		}
	}
	if len(p.waiting) > 0 {
		consider(p.deadline(&p.waiting[0]))
		if p.canSend() {
			consider(p.waiting[0].seen.Add(p.options.Linger))
		}
	}
	return next
}

// transmit opens a link if one is due, and sends the batches that are full or have lingered.
func (p *pump) transmit(now time.Time) {
	if p.link == nil && !now.Before(p.retryAt) {
		p.link = openLink(p.ctx, p.stream.client.endpoint, p.cluster, p.follows)
	}
	for len(p.waiting) > 0 && p.canSend() {
		count, full := p.cut()
		if !full && !p.closing() && now.Sub(p.waiting[0].seen) < p.options.Linger {
			break
		}
		if len(p.sent) == 0 {
			p.link.progressed = now
		}
		next := batch{entries: p.shift(count), count: count}
		next.missed, p.missed = p.missed+next.entries[0].missed, 0
		next.entries[0].missed = 0
		p.sent = append(p.sent, next)

		slab, deltas := make([]refreshdv1.Delta, count), make([]*refreshdv1.Delta, count)
		for index := range deltas {
			deltas[index] = &slab[index]
			next.entries[index].delta(deltas[index])
		}
		p.link.outbox <- &refreshdv1.StreamRequest{Batch: &refreshdv1.Batch{Deltas: deltas, Missed: next.missed}}
	}
	if p.closing() && p.connected() && len(p.waiting) == 0 {
		p.link.finish()
	}
}

// cut measures the next batch. One ends where events were dropped, since the service must learn of
// them after the earlier events and before the later ones.
func (p *pump) cut() (count int, full bool) {
	bytes := p.waiting[0].size()
	for count = 1; count < len(p.waiting); count++ {
		next := &p.waiting[count]
		if bytes += next.size(); bytes > p.options.BatchBytes || count == maxBatchDeltas || next.missed > 0 {
			return count, true
		}
	}
	return count, bytes >= p.options.BatchBytes
}

// shift removes the oldest waiting events. They are copied, so that waiting keeps none of them alive.
func (p *pump) shift(count int) []entry {
	entries := slices.Clone(p.waiting[:count])
	clear(p.waiting[:count])
	p.waiting = p.waiting[count:]
	return entries
}

func (p *pump) receive(response *refreshdv1.StreamResponse) {
	if reply := response.Reply; reply != nil {
		if len(p.sent) == 0 || len(reply.Decisions) != p.sent[0].count {
			p.endLink(errMismatch)
			return
		}
		entries := p.sent[0].entries
		p.sent = slices.Delete(p.sent, 0, 1)
		p.link.progressed, p.outage, p.follows = time.Now(), outage{}, p.link.id
		p.stream.client.counters.policyDigest.Store(new(reply.PolicyDigest))
		if entries != nil {
			if p.stream.failing.Swap(false) {
				p.logger.InfoContext(p.ctx, "refreshd is deciding again")
			}
			p.stream.release(entries)
			p.stream.dispatcher.apply(entries, reply.Decisions)
		}
	}
	if response.Drain {
		p.link.finish()
	}
}
