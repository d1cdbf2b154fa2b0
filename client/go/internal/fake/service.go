// Package fake is a decision service whose answers a test chooses, on a real socket. It covers what
// the real one cannot be made to say; the conformance suite covers the rest.
package fake

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"

	refreshd "refreshd.example/client/go"
	"refreshd.example/client/go/refreshdv1"
)

// Patience is how long a test waits for what must happen.
const Patience = time.Minute

// Call is one accepted stream, with its opening message read.
type Call struct {
	refreshdv1.DecisionService_StreamServer
	Opening *refreshdv1.StreamRequest
	end     chan error
}

// Service hands each stream to the test.
type Service struct {
	refreshdv1.UnimplementedDecisionServiceServer
	Address string
	Calls   chan *Call
}

// Start serves until the test ends.
func Start(t testing.TB, options ...grpc.ServerOption) *Service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	service := &Service{Address: listener.Addr().String(), Calls: make(chan *Call)}
	server := grpc.NewServer(options...)
	refreshdv1.RegisterDecisionServiceServer(server, service)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	return service
}

// Client connects without TLS. Unless the options say otherwise, nothing times out.
func (s *Service) Client(t testing.TB, options refreshd.Options) *refreshd.Client {
	if options.Timeout == 0 {
		options.Timeout = Patience
	}
	options.Logger = slog.New(slog.DiscardHandler)
	client, err := refreshd.NewClient("http://"+s.Address, options)
	Must(t, err)
	return client
}

// Stream implements the service.
func (s *Service) Stream(stream refreshdv1.DecisionService_StreamServer) error {
	// As the real service does, once it has accepted the stream.
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	call := &Call{DecisionService_StreamServer: stream, Opening: opening, end: make(chan error, 1)}
	select {
	case s.Calls <- call:
	case <-stream.Context().Done():
	}
	select {
	case err = <-call.end:
	case <-stream.Context().Done():
	}
	return err
}

// Batch returns the next batch.
func (c *Call) Batch(t testing.TB) *refreshdv1.Batch {
	t.Helper()
	for {
		request, err := c.Recv()
		Must(t, err)
		if request.Batch != nil {
			return request.Batch
		}
	}
}

// Reply answers the oldest batch.
func (c *Call) Reply(t testing.TB, decisions ...*refreshdv1.Decision) {
	t.Helper()
	Must(t, c.Send(&refreshdv1.StreamResponse{Reply: &refreshdv1.Reply{Decisions: decisions}}))
}

// End ends the stream with a status.
func (c *Call) End(err error) { c.end <- err }

// EndWithClient ends the stream in the background, once the client has closed its side.
func (c *Call) EndWithClient() {
	go func() {
		for _, err := c.Recv(); err == nil; _, err = c.Recv() {
		}
		c.End(nil)
	}()
}

// Skip is a decision to skip.
func Skip() *refreshdv1.Decision {
	return &refreshdv1.Decision{Verdict: refreshdv1.Verdict_VERDICT_SKIP, Reason: refreshdv1.Reason_REASON_UNCHANGED}
}

// Refresh is a decision to refresh one app.
func Refresh(app string, level refreshd.Level, delay time.Duration) *refreshdv1.Decision {
	return &refreshdv1.Decision{
		Verdict: refreshdv1.Verdict_VERDICT_REFRESH,
		Reason:  refreshdv1.Reason_REASON_CHANGED,
		Apps:    []*refreshdv1.Refresh{{Name: app, Level: level, DelayMs: uint32(delay.Milliseconds())}},
	}
}

// Next waits for a value.
func Next[Value any](t testing.TB, values <-chan Value) (value Value) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		t.Fatal("nothing came")
	}
	return value
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test if two values differ.
func Equal[Value comparable](t testing.TB, got, want Value) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
