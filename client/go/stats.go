package refreshd

import (
	"maps"
	"sync"
	"sync/atomic"

	"refreshd.example/client/go/refreshdv1"
)

// Outcome is how an event was answered.
type Outcome struct {
	Skipped bool
	Reason  refreshdv1.Reason
}

// Stats count what all of a client's streams have done. In shadow mode, Refreshes, Fallbacks and
// Rediscoveries count what they would have done.
type Stats struct {
	// Decisions counts events, those that the SDK answered included.
	Decisions map[Outcome]uint64
	// Refreshes counts calls of [Handlers.Refresh], after merging.
	Refreshes map[Level]uint64
	// Fallbacks counts events left to [Handlers.Fallback], before merging.
	Fallbacks uint64
	// Rediscoveries counts batches that asked for [Handlers.Rediscover].
	Rediscoveries uint64
	// Resent counts events that were queued again because their stream ended.
	Resent uint64
	// BrokenStreams counts gRPC streams that failed or could not be opened.
	BrokenStreams uint64

	// QueuedBytes is the size of the events that wait for an answer now.
	QueuedBytes int
	// FailingStreams is the number of streams that are answering by themselves now.
	FailingStreams int
	// PolicyDigest identifies the policy of the latest reply.
	PolicyDigest string
}

type counters struct {
	refreshes                                       [Compare + 1]atomic.Uint64
	fallbacks, rediscoveries, resent, brokenStreams atomic.Uint64
	policyDigest                                    atomic.Pointer[string]

	mutex     sync.Mutex
	decisions map[Outcome]uint64
}

func (c *counters) count(decisions []*refreshdv1.Decision) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.decisions == nil {
		c.decisions = map[Outcome]uint64{}
	}
	for _, decision := range decisions {
		c.decisions[Outcome{Skipped: decision.Verdict == refreshdv1.Verdict_VERDICT_SKIP, Reason: decision.Reason}]++
	}
}

// Stats returns the counts so far.
func (c *Client) Stats() Stats {
	counters := &c.counters
	stats := Stats{
		Refreshes:     map[Level]uint64{Tree: counters.refreshes[Tree].Load(), Compare: counters.refreshes[Compare].Load()},
		Fallbacks:     counters.fallbacks.Load(),
		Rediscoveries: counters.rediscoveries.Load(),
		Resent:        counters.resent.Load(),
		BrokenStreams: counters.brokenStreams.Load(),
	}
	if digest := counters.policyDigest.Load(); digest != nil {
		stats.PolicyDigest = *digest
	}
	counters.mutex.Lock()
	stats.Decisions = maps.Clone(counters.decisions)
	counters.mutex.Unlock()

	for key := range c.streams.Range {
		stream := key.(*Stream)
		stream.mutex.Lock()
		stats.QueuedBytes += stream.heldBytes
		stream.mutex.Unlock()
		if stream.failing.Load() {
			stats.FailingStreams++
		}
	}
	return stats
}
