package refreshd

import (
	"log/slog"
	"testing"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

// The pump is driven by hand, since the batches must time out one by one.
func TestAResentBatchReportsTheGapThatOpenedBeforeIt(t *testing.T) {
	options := Options{Timeout: time.Minute, BatchBytes: 1, Logger: slog.New(slog.DiscardHandler)}
	client := &Client{options: options}
	stream := &Stream{client: client, dispatcher: newDispatcher(Handlers{Fallback: func(Change) {}}, false, &client.counters)}
	defer stream.dispatcher.close()
	p := newPump(t.Context(), stream, Cluster{Name: "test"})
	connect := func() {
		p.link = &link{connected: true, outbox: make(chan *refreshdv1.StreamRequest, window), cancel: func() {}}
	}
	send := func(now time.Time) (missed uint64) {
		p.waiting = append(p.waiting, entry{seen: now})
		p.transmit(now)
		return (<-p.link.outbox).Batch.Missed
	}

	start := time.Now()
	late := start.Add(options.Timeout)
	connect()
	send(start)
	send(start.Add(time.Second))
	p.link.progressed = late
	p.expire(late)
	if missed := send(late); missed != 1 {
		t.Fatalf("the third batch reported a gap of %d", missed)
	}

	p.dropLink()
	connect()
	if missed := send(late); missed != 1 {
		t.Fatalf("the second batch was sent again with a gap of %d", missed)
	}
}
