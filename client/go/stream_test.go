package refreshd_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	refreshd "refreshd.example/client/go"
	. "refreshd.example/client/go/internal/fake"
	"refreshd.example/client/go/refreshdv1"
)

// shard is a stream whose handlers write down their calls.
type shard struct {
	*refreshd.Stream
	service *Service
	client  *refreshd.Client
	calls   chan string
}

func open(t *testing.T, options refreshd.Options) *shard {
	service := Start(t)
	return openOn(t.Context(), t, service, service.Client(t, options))
}

func openOn(ctx context.Context, t *testing.T, service *Service, client *refreshd.Client) *shard {
	calls := make(chan string, 100)
	stream, err := client.Open(ctx, refreshd.Cluster{Name: "test"}, refreshd.Handlers{
		Refresh:    func(app string, level refreshd.Level) { calls <- fmt.Sprint(app, " ", level) },
		Rediscover: func() { calls <- "rediscover" },
		Fallback:   func(change refreshd.Change) { calls <- fmt.Sprint("fallback ", change.Object.Name, " ", change.Reason) },
	})
	Must(t, err)
	return &shard{Stream: stream, service: service, client: client, calls: calls}
}

// finish closes the stream, and returns the calls that have not been read, sorted.
func (s *shard) finish(call *Call) string {
	call.EndWithClient()
	s.Close()
	var rest []string
	for len(s.calls) > 0 {
		rest = append(rest, <-s.calls)
	}
	slices.Sort(rest)
	return fmt.Sprint(rest)
}

// exchange sends one event, and answers it.
func (s *shard) exchange(t *testing.T, call *Call, event refreshd.Event, decision *refreshdv1.Decision) {
	t.Helper()
	s.Send(event)
	Equal(t, len(call.Batch(t).Deltas), 1)
	call.Reply(t, decision)
}

func pod(eventType refreshd.EventType, name string) refreshd.Event {
	return refreshd.Event{Type: eventType, Object: refreshd.FromRef(refreshd.Ref{APIVersion: "v1", Kind: "Pod", Name: name})}
}

func crd(eventType refreshd.EventType) refreshd.Event {
	ref := refreshd.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "crd"}
	return refreshd.Event{Type: eventType, Object: refreshd.FromRef(ref)}
}

func TestDelayedRefreshesMergeAndFireOnClose(t *testing.T) {
	s := open(t, refreshd.Options{})
	call := Next(t, s.service.Calls)
	Equal(t, call.Opening.Cluster.Name, "test")
	for _, decision := range []*refreshdv1.Decision{
		Refresh("argocd/slow", refreshd.Compare, time.Hour),
		Refresh("argocd/slow", refreshd.Compare, time.Hour),
		Refresh("argocd/slow", refreshd.Tree, 2*time.Hour),
		Refresh("argocd/soon", refreshd.Tree, time.Hour),
		Refresh("argocd/soon", refreshd.Tree, 20*time.Millisecond),
	} {
		s.exchange(t, call, pod(refreshd.Added, "a"), decision)
	}
	Equal(t, Next(t, s.calls), "argocd/soon LEVEL_TREE")
	Equal(t, len(s.calls), 0)
	Equal(t, s.finish(call), "[argocd/slow LEVEL_COMPARE]")
	Equal(t, s.Send(pod(refreshd.Added, "late")), false)
}

func TestAComparisonCoversAWaitingTreeRefreshButNotTheReverse(t *testing.T) {
	s := open(t, refreshd.Options{})
	call := Next(t, s.service.Calls)
	s.exchange(t, call, pod(refreshd.Added, "a"), Refresh("argocd/shop", refreshd.Tree, time.Hour))
	s.exchange(t, call, pod(refreshd.Added, "a"), Refresh("argocd/shop", refreshd.Compare, 0))
	Equal(t, Next(t, s.calls), "argocd/shop LEVEL_COMPARE")
	s.exchange(t, call, pod(refreshd.Added, "a"), Refresh("argocd/blog", refreshd.Compare, time.Hour))
	s.exchange(t, call, pod(refreshd.Added, "a"), Refresh("argocd/blog", refreshd.Tree, 0))
	Equal(t, Next(t, s.calls), "argocd/blog LEVEL_TREE")
	Equal(t, s.finish(call), "[argocd/blog LEVEL_COMPARE]")
}

func TestEndingTheContextCollectsTheLastAnswers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	service := Start(t)
	s := openOn(ctx, t, service, service.Client(t, refreshd.Options{}))
	call := Next(t, service.Calls)
	s.Send(pod(refreshd.Added, "a"))
	cancel()
	call.Batch(t)
	_, err := call.Recv()
	Equal(t, err, io.EOF)
	call.Reply(t, Refresh("argocd/shop", refreshd.Compare, time.Hour))
	call.End(nil)
	Equal(t, Next(t, s.calls), "argocd/shop LEVEL_COMPARE")
}

func TestACRDThatTheServiceCannotReadRediscovers(t *testing.T) {
	for _, reason := range []refreshdv1.Reason{refreshdv1.Reason_REASON_TOO_DEEP, refreshdv1.Reason_REASON_NOT_JSON} {
		s := open(t, refreshd.Options{})
		call := Next(t, s.service.Calls)
		unread := &refreshdv1.Decision{Verdict: refreshdv1.Verdict_VERDICT_REFRESH, Reason: reason}
		s.exchange(t, call, crd(refreshd.Modified), unread)
		Equal(t, s.finish(call), fmt.Sprint("[fallback crd ", reason, " rediscover]"))
	}
}

func TestAnswersInDoubtReachTheFallback(t *testing.T) {
	s := open(t, refreshd.Options{})
	call := Next(t, s.service.Calls)
	incomplete, unknown := Refresh("argocd/guess", 0, 0), Refresh("argocd/new", 9, 0)
	incomplete.Incomplete, unknown.Verdict = true, 9
	s.exchange(t, call, pod(refreshd.Added, "incomplete"), incomplete)
	s.exchange(t, call, pod(refreshd.Added, "unknown"), unknown)
	s.exchange(t, call, pod(refreshd.Added, "nameless"), &refreshdv1.Decision{Verdict: refreshdv1.Verdict_VERDICT_REFRESH})
	s.exchange(t, call, crd(refreshd.Added), &refreshdv1.Decision{Verdict: refreshdv1.Verdict_VERDICT_SKIP, Rediscover: true})
	Equal(t, s.finish(call), "[argocd/guess LEVEL_COMPARE argocd/new LEVEL_COMPARE fallback incomplete REASON_CHANGED "+
		"fallback nameless REASON_UNSPECIFIED fallback unknown REASON_CHANGED rediscover]")
}

func TestADrainedStreamIsReplacedWithoutResending(t *testing.T) {
	s := open(t, refreshd.Options{})
	first := Next(t, s.service.Calls)
	s.Send(pod(refreshd.Listed, "a"))
	first.Batch(t)
	Must(t, first.Send(&refreshdv1.StreamResponse{Drain: true}))
	_, err := first.Recv()
	Equal(t, err, io.EOF)
	s.Send(pod(refreshd.Listed, "b"))
	first.Reply(t, Skip())
	first.End(nil)

	second := Next(t, s.service.Calls)
	deltas := second.Batch(t).Deltas
	Equal(t, len(deltas), 1)
	Equal(t, deltas[0].Type, refreshd.Listed)
	second.Reply(t, Skip())
	Equal(t, s.finish(second), "[]")
	Equal(t, s.client.Stats().Resent+s.client.Stats().BrokenStreams, 0)
}

func TestStreamsThatAreDrainedAtOnceAreSpacedOut(t *testing.T) {
	started := time.Now()
	s := open(t, refreshd.Options{})
	for range 5 {
		call := Next(t, s.service.Calls)
		Must(t, call.Send(&refreshdv1.StreamResponse{Drain: true}))
		call.EndWithClient()
	}
	Next(t, s.service.Calls)
	if taken := time.Since(started); taken < 250*time.Millisecond {
		t.Errorf("six connections in %v", taken)
	}
}

func TestAListingStaysOneUntilAStreamIsAccepted(t *testing.T) {
	var refused atomic.Bool
	refuseOnce := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
		if refused.Swap(true) {
			return serve(service, stream)
		}
		// The opening message, then a batch that came too early or else a heartbeat.
		for range 2 {
			_ = stream.RecvMsg(&refreshdv1.StreamRequest{})
		}
		return status.Error(codes.Unavailable, "not ready")
	}
	service := Start(t, grpc.StreamInterceptor(refuseOnce))
	s := openOn(t.Context(), t, service, service.Client(t, refreshd.Options{Heartbeat: 200 * time.Millisecond}))
	s.Send(pod(refreshd.Listed, "a"))
	Equal(t, Next(t, service.Calls).Batch(t).Deltas[0].Type, refreshd.Listed)
}

func TestAReplyOfTheWrongLengthIsNotBelieved(t *testing.T) {
	s := open(t, refreshd.Options{})
	s.Send(pod(refreshd.Listed, "a"))
	first := Next(t, s.service.Calls)
	first.Batch(t)
	first.Reply(t, Skip(), Skip())

	second := Next(t, s.service.Calls)
	Equal(t, second.Batch(t).Deltas[0].Type, refreshd.Added)
	second.Reply(t, Refresh("argocd/shop", refreshd.Tree, 0))
	Equal(t, s.finish(second), "[argocd/shop LEVEL_TREE]")
}

func TestAStreamFollowsTheLastOneThatBroughtAReply(t *testing.T) {
	s := open(t, refreshd.Options{})
	ids, follows := []uint64{0}, uint64(0)
	for _, replies := range []bool{false, true, false, true, false} {
		call := Next(t, s.service.Calls)
		Equal(t, call.Opening.Follows, follows)
		Equal(t, slices.Contains(ids, call.Opening.Id), false)
		ids = append(ids, call.Opening.Id)
		if replies {
			s.exchange(t, call, pod(refreshd.Added, "a"), Skip())
			follows = call.Opening.Id
		}
		call.End(status.Error(codes.Unavailable, "gone"))
	}
}

func TestHeartbeatsGoBothWays(t *testing.T) {
	s := open(t, refreshd.Options{Heartbeat: time.Millisecond})
	call := Next(t, s.service.Calls)
	request, err := call.Recv()
	Must(t, err)
	Equal(t, request.Batch, nil)
	Must(t, call.Send(&refreshdv1.StreamResponse{}))
	s.exchange(t, call, pod(refreshd.Added, "a"), Skip())
	Equal(t, s.finish(call), "[]")
}

func TestAGapIsReportedInItsPlaceAndAgainIfLost(t *testing.T) {
	s := open(t, refreshd.Options{})
	s.Send(pod(refreshd.Added, "before"))
	s.Send(refreshd.Event{Type: refreshd.Added, Object: refreshd.Unreadable(refreshd.Ref{Name: "gap"})})
	s.Send(pod(refreshd.Added, "after"))
	for range 2 {
		call := Next(t, s.service.Calls)
		for missed := range uint64(2) {
			batch := call.Batch(t)
			Equal(t, len(batch.Deltas), 1)
			Equal(t, batch.Missed, missed)
		}
		call.End(status.Error(codes.Unavailable, "gone"))
	}
	Equal(t, Next(t, s.calls), "fallback gap REASON_NOT_JSON")
}

func TestALateReplyIsIgnoredAndTheGapReported(t *testing.T) {
	s := open(t, refreshd.Options{Timeout: time.Second})
	call := Next(t, s.service.Calls)
	s.Send(pod(refreshd.Added, "late"))
	call.Batch(t)
	Equal(t, Next(t, s.calls), "fallback late REASON_TIMEOUT")
	Equal(t, s.Deciding(), false)
	call.Reply(t, Skip())

	s.Send(pod(refreshd.Added, "next"))
	Equal(t, call.Batch(t).Missed, 1)
	call.Reply(t, Refresh("argocd/shop", refreshd.Tree, 0))
	Equal(t, Next(t, s.calls), "argocd/shop LEVEL_TREE")
	Equal(t, s.Deciding(), true)
}

func TestASilentStreamIsReplaced(t *testing.T) {
	s := open(t, refreshd.Options{Timeout: time.Second})
	silent := Next(t, s.service.Calls)
	s.Send(pod(refreshd.Added, "a"))
	silent.Batch(t)
	Next(t, s.service.Calls)
	Next(t, silent.Context().Done())
}

func TestARefusalIsAnsweredWithoutWaiting(t *testing.T) {
	s := open(t, refreshd.Options{Timeout: time.Hour})
	s.Send(crd(refreshd.Modified))
	Next(t, s.service.Calls).End(status.Error(codes.Unauthenticated, "who?"))
	calls := []string{Next(t, s.calls), Next(t, s.calls)}
	slices.Sort(calls)
	Equal(t, fmt.Sprint(calls), "[fallback crd REASON_UNAVAILABLE rediscover]")
}

func TestBatchesAreCutByBytes(t *testing.T) {
	s := open(t, refreshd.Options{BatchBytes: 200, Linger: Patience / 2})
	for range 5 {
		s.Send(pod(refreshd.Added, "a"))
	}
	call := Next(t, s.service.Calls)
	Equal(t, len(call.Batch(t).Deltas), 2)
	Equal(t, len(call.Batch(t).Deltas), 2)
}

func TestSendingNeverWaitsForTheServiceOrAHandler(t *testing.T) {
	var cacheLock sync.Mutex
	fallbacks := map[string]int{}
	client := Start(t).Client(t, refreshd.Options{QueueEvents: 10, Timeout: time.Second})
	stream, err := client.Open(t.Context(), refreshd.Cluster{Name: "test"}, refreshd.Handlers{
		Refresh:    func(string, refreshd.Level) {},
		Rediscover: func() {},
		Fallback: func(change refreshd.Change) {
			cacheLock.Lock()
			defer cacheLock.Unlock()
			fallbacks[change.Object.Name]++
		},
	})
	Must(t, err)

	cacheLock.Lock()
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for index := range 2000 {
				stream.Send(pod(refreshd.Modified, fmt.Sprint(index%100)))
			}
		})
	}
	senders.Wait()
	cacheLock.Unlock()
	client.Close()

	Equal(t, len(fallbacks), 100)
	for name, count := range fallbacks {
		if count > 3 {
			t.Errorf("the backlog of %s was not merged: %d calls", name, count)
		}
	}
	Equal(t, client.Stats().Fallbacks, 8000)
}

func TestShadowModeCountsWhatItDoesNotDo(t *testing.T) {
	s := open(t, refreshd.Options{Shadow: true})
	call := Next(t, s.service.Calls)
	s.Send(pod(refreshd.Added, "a"))
	Equal(t, Next(t, s.calls), "fallback a REASON_UNSPECIFIED")
	call.Batch(t)
	call.Reply(t, Refresh("argocd/shop", refreshd.Compare, 0))
	s.exchange(t, call, crd(refreshd.Modified), Skip())
	Equal(t, s.finish(call), "[fallback crd REASON_UNSPECIFIED rediscover]")

	stats := s.client.Stats()
	Equal(t, stats.Refreshes[refreshd.Compare], 1)
	Equal(t, stats.Decisions[refreshd.Outcome{Skipped: true, Reason: refreshdv1.Reason_REASON_UNCHANGED}], 1)
	Equal(t, stats.Fallbacks+stats.Rediscoveries, 0)
}
