package refreshd

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"refreshd.example/client/go/refreshdv1"
)

// link is one gRPC stream. Its goroutines do all the waiting for the network, so the pump never does.
type link struct {
	// Closed once the service has accepted the stream. Batches wait for that, since one that may
	// have been seen cannot be sent again as it was.
	ready chan struct{}
	// Takes requests to send. Closing it closes the sending side.
	outbox    chan *refreshdv1.StreamRequest
	responses chan *refreshdv1.StreamResponse
	// Why responses was closed: io.EOF for an orderly end.
	err    error
	cancel context.CancelFunc

	// The rest belongs to the pump.

	id                   uint64
	connected, finishing bool
	opened               time.Time
	// When the service last replied, or began to owe something.
	progressed time.Time
}

func openLink(ctx context.Context, endpoint endpoint, cluster Cluster, follows uint64) *link {
	ctx, cancel := context.WithCancel(ctx)
	l := &link{
		ready: make(chan struct{}),
		// There is always room for the opening message and a whole window of batches.
		outbox:     make(chan *refreshdv1.StreamRequest, 1+window),
		responses:  make(chan *refreshdv1.StreamResponse, window),
		cancel:     cancel,
		id:         1 + rand.Uint64N(math.MaxUint64),
		opened:     time.Now(),
		progressed: time.Now(),
	}
	l.outbox <- &refreshdv1.StreamRequest{Cluster: cluster.message(), Id: l.id, Follows: follows}
	go func() {
		l.err = endpoint.with(func(service refreshdv1.DecisionServiceClient) error {
			return l.receive(ctx, service, endpoint.options.Heartbeat)
		})
		close(l.responses)
	}()
	return l
}

func (l *link) receive(ctx context.Context, service refreshdv1.DecisionServiceClient, heartbeat time.Duration) error {
	stream, err := service.Stream(ctx)
	if err != nil {
		return err
	}
	go l.send(ctx, stream, heartbeat)
	// A refusal has no headers, and Recv learns its status.
	if headers, _ := stream.Header(); headers != nil {
		close(l.ready)
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case l.responses <- response:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// send leaves errors to receive, since only Recv learns the status.
func (l *link) send(ctx context.Context, stream refreshdv1.DecisionService_StreamClient, interval time.Duration) {
	// Some balancers do not count HTTP/2 pings as traffic.
	heartbeat := time.NewTicker(interval)
	defer heartbeat.Stop()
	for {
		request, open := &refreshdv1.StreamRequest{}, true
		select {
		case request, open = <-l.outbox:
		case <-heartbeat.C:
		case <-ctx.Done():
			return
		}
		if !open {
			_ = stream.CloseSend()
			return
		}
		if stream.Send(request) != nil {
			return
		}
	}
}

// finish closes the sending side, after which the service answers the rest and ends the stream.
func (l *link) finish() {
	if !l.finishing {
		l.finishing, l.progressed = true, time.Now()
		close(l.outbox)
	}
}
