package refreshd

import (
	"cmp"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"refreshd.example/client/go/refreshdv1"
)

const (
	firstBackoff   = 20 * time.Millisecond
	longestBackoff = 2 * time.Second
	// A replica that is stopping may drain each new link at once.
	shortestRound = 100 * time.Millisecond
	// A link that lasted this long was working, even if it carried nothing.
	steady = time.Second
)

// outage lasts from a failure until the service next replies. The zero value is none.
type outage struct {
	cause error
	// From then on, events are answered at once instead of waiting for the service to return.
	hopeless time.Time
	backoff  time.Duration
}

// note records a failure, and returns how long to wait before the next attempt.
func (o *outage) note(cause error, timeout time.Duration) time.Duration {
	if o.cause == nil {
		o.hopeless = time.Now().Add(timeout)
	}
	switch status.Code(cause) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.InvalidArgument, codes.Unimplemented:
		o.hopeless = time.Now()
	}
	o.cause, o.backoff = cause, min(max(2*o.backoff, firstBackoff), longestBackoff)
	return o.backoff
}

func jittered(pause time.Duration) time.Duration { return pause/2 + rand.N(pause/2) }

// expire answers the events that have waited too long.
func (p *pump) expire(now time.Time) {
	for index := range p.sent {
		if sent := &p.sent[index]; sent.entries != nil && now.Sub(sent.entries[0].seen) >= p.options.Timeout {
			p.missed += uint64(sent.count)
			p.giveUp(sent.entries)
			sent.entries = nil
		}
	}
	count := 0
	for count < len(p.waiting) && !now.Before(p.deadline(&p.waiting[count])) {
		p.missed += 1 + p.waiting[count].missed
		count++
	}
	p.giveUp(p.shift(count))
	if p.owed() && !now.Before(p.stallsAt()) {
		p.endLink(errStalled)
	}
}

// giveUp answers events here, and logs the start of an outage.
func (p *pump) giveUp(entries []entry) {
	if len(entries) == 0 {
		return
	}
	reason, cause := refreshdv1.Reason_REASON_UNAVAILABLE, cmp.Or(p.outage.cause, errStalled)
	if p.connected() {
		reason = refreshdv1.Reason_REASON_TIMEOUT
	}
	if !p.stream.failing.Swap(true) {
		p.logger.WarnContext(p.ctx, "refreshd is not answering, so events go to the fallback", "cause", cause)
	}
	p.stream.release(entries)
	p.stream.dispatcher.answerHere(entries, reason)
}

// endLink queues the unanswered batches again, and sets the time of the next link.
func (p *pump) endLink(cause error) {
	if p.link.connected && len(p.sent) == 0 && time.Since(p.link.opened) >= steady {
		p.outage = outage{}
	}
	pause := max(shortestRound-time.Since(p.link.opened), firstBackoff/4)
	if asked := p.link.finishing && len(p.sent) == 0; !asked || cause != io.EOF {
		if cause == io.EOF {
			cause = errEnded
		}
		p.logger.DebugContext(p.ctx, "the stream to refreshd failed", "cause", cause)
		p.stream.client.counters.brokenStreams.Add(1)
		pause = p.outage.note(cause, p.options.Timeout)
	}
	p.retryAt = time.Now().Add(jittered(pause))
	p.dropLink()
}

func (p *pump) dropLink() {
	p.link.cancel()
	var again []entry
	for _, sent := range p.sent {
		if sent.entries == nil {
			// A later batch may have reported this one, but the gap lies before all that are sent again.
			p.missed = max(p.missed+sent.missed, 1)
		} else {
			sent.entries[0].missed = sent.missed
			again = append(again, sent.entries...)
		}
	}
	for index := range again {
		// The service may have stored the record, and would then skip what nobody has acted on.
		if again[index].Type == Listed {
			again[index].Type = Added
		}
	}
	p.stream.client.counters.resent.Add(uint64(len(again)))
	p.link, p.sent, p.waiting = nil, nil, append(again, p.waiting...)
}

// abandon answers whatever is left when the stream closes.
func (p *pump) abandon() {
	if p.link != nil {
		p.link.cancel()
	}
	for _, sent := range p.sent {
		p.giveUp(sent.entries)
	}
	p.giveUp(p.waiting)
}
