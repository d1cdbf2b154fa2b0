package refreshd

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

// Cluster is a cluster as Argo CD knows it. One field is enough.
type Cluster struct {
	// Server is the API server's URL, as in the cluster Secret.
	Server string
	Name   string
}

func (c Cluster) message() *refreshdv1.Cluster {
	return &refreshdv1.Cluster{Server: c.Server, Name: c.Name}
}

// Stream carries one cluster's events to the service, and acts on the answers.
// It is safe for concurrent use, but events of one object must be sent in order.
type Stream struct {
	client     *Client
	dispatcher *dispatcher
	stop       context.CancelFunc
	// Closed once everything has been answered and handed to the handlers.
	done chan struct{}
	// Tells the pump that incoming is no longer empty, or holds a full batch.
	wake chan struct{}
	// Stands in for wake on an idle stream, whose pump would only wake to start lingering.
	lingered *time.Timer
	// Whether the last events had to be answered here.
	failing atomic.Bool

	mutex         sync.Mutex
	incoming      []entry
	incomingBytes int
	// Of all the events that wait for a decision.
	heldBytes, heldEvents int
	missed                uint64
	closed                bool
}

// Open starts a stream, which lasts until ctx ends or it is closed. It does not wait for the service.
func (c *Client) Open(ctx context.Context, cluster Cluster, handlers Handlers) (*Stream, error) {
	if cluster == (Cluster{}) {
		return nil, errors.New("refreshd: a cluster needs a server URL or a name")
	}
	if handlers.Refresh == nil || handlers.Rediscover == nil || handlers.Fallback == nil {
		return nil, errors.New("refreshd: a stream needs Refresh, Rediscover and Fallback handlers")
	}
	ctx, stop := context.WithCancel(ctx)
	stream := &Stream{
		client:     c,
		dispatcher: newDispatcher(handlers, c.options.Shadow, &c.counters),
		stop:       stop,
		done:       make(chan struct{}),
		lingered:   time.NewTimer(0),
		wake:       make(chan struct{}, 1),
	}
	c.streams.Store(stream, nil)
	go func() {
		newPump(ctx, stream, cluster).run(ctx.Done())
		stream.dispatcher.close()
		c.streams.Delete(stream)
		close(stream.done)
	}()
	return stream, nil
}

// Send hands over an event, and never blocks. It reports false only if the stream has ended, which
// leaves the event to the caller.
func (s *Stream) Send(event Event) bool {
	if event.Health != nil {
		event.Health = new(strings.ToValidUTF8(*event.Health, "?"))
	}
	if event.Object.json == nil && event.Object.fault == 0 {
		event.Object.fault = refreshdv1.Reason_REASON_NO_IDENTITY
	}

	// The lock also keeps the dispatcher open until this event's work has reached it.
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		return false
	}
	// Under the lock, so that events time out in the order of the queue.
	next := entry{Event: event, seen: time.Now()}
	s.dispatcher.seen(&next)
	refusal := event.Object.fault
	options := &s.client.options
	if refusal == 0 && s.heldEvents > 0 &&
		(s.heldEvents >= options.QueueEvents || s.heldBytes+next.size() > options.QueueBytes) {
		refusal = refreshdv1.Reason_REASON_QUEUE_FULL
	}
	if refusal != 0 {
		// Without a name it is nobody's owner, so the service's records are none the worse.
		if event.Object.ref.Name != "" {
			s.missed++
		}
		s.dispatcher.answerHere([]entry{next}, refusal)
		return true
	}

	next.missed, s.missed = s.missed, 0
	s.incoming = append(s.incoming, next)
	s.incomingBytes += next.size()
	s.heldBytes += next.size()
	s.heldEvents++
	full := s.incomingBytes >= options.BatchBytes
	if s.heldEvents == 1 && !full {
		s.lingered.Reset(options.Linger)
	} else if len(s.incoming) == 1 || full {
		signal(s.wake)
	}
	return true
}

// Deciding reports whether the service is deciding: the stream is not in shadow mode, and has not
// just had to answer by itself. A caller can spare its own filter while it is.
func (s *Stream) Deciding() bool {
	return !s.client.options.Shadow && !s.failing.Load()
}

// Close waits for the outstanding answers, for about [Options.Timeout] at most, then fires every
// refresh that is still delayed. No handler is called once it has returned. Do not call it from a
// handler, or under a lock that a handler takes.
func (s *Stream) Close() {
	s.stop()
	<-s.done
}

// take moves the incoming events to the end of waiting.
func (s *Stream) take(waiting []entry) []entry {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	waiting = append(waiting, s.incoming...)
	clear(s.incoming)
	s.incoming, s.incomingBytes = s.incoming[:0], 0
	return waiting
}

// release makes room for as much as these events took.
func (s *Stream) release(entries []entry) {
	freed := 0
	for index := range entries {
		freed += entries[index].size()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.heldBytes -= freed
	s.heldEvents -= len(entries)
}

func (s *Stream) refuseMore() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
}

// signal wakes whoever waits on a channel of capacity one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
