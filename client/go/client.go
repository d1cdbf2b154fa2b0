// Package refreshd asks the refreshd service which Kubernetes watch events are worth a refresh.
//
// Make one [Client] per process and one [Stream] per cluster, and hand it every event. The stream
// batches, reconnects, applies delays and calls your [Handlers]. If the service is slow or away, the
// events go to your fallback, so the worst result of a failure is an extra refresh.
//
// The packages informer and clustercache feed a stream from client-go and from Argo CD, and
// refreshdprom exports the client's counters.
package refreshd

//go:generate go -C tools run .

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"refreshd.example/client/go/refreshdv1"
)

// Options tune a [Client]. The zero value of each is a good default. Files are read again for each
// connection, so they may be rotated.
type Options struct {
	// CAFile holds the PEM certificates to trust for an https URL, in place of the system's.
	CAFile string
	// CertFile and KeyFile hold a client certificate.
	CertFile, KeyFile string
	// TLS is the configuration to which those files are added.
	TLS *tls.Config
	// Token, or the content of TokenFile, is sent as a bearer token.
	Token, TokenFile string
	// InsecureTokenOverHTTP sends it over http to another host, where a service mesh encrypts it.
	InsecureTokenOverHTTP bool

	// Shadow asks and counts, but sends every event to the fallback at once, as if there were no
	// service. [Client.Stats] then tells what would have been done.
	Shadow bool

	// Timeout is how long an event may wait for its answer. Once the service has been away this
	// long, events do not wait at all. The default is 2 s.
	Timeout time.Duration
	// Linger is how long an event may wait for others to share its batch. The default is 2 ms.
	Linger time.Duration
	// Heartbeat is how often a stream carries a message, so that balancers keep it. The default is 20 s.
	Heartbeat time.Duration
	// BatchBytes is the size at which a batch is cut. The default is 256 KiB, and the most is 8 MiB.
	BatchBytes int
	// QueueBytes and QueueEvents bound each stream's unanswered events. The defaults are 64 MiB and
	// 50,000. An empty queue takes an event of any size.
	QueueBytes, QueueEvents int

	// Logger is told when an outage starts and ends. The default is [slog.Default].
	Logger *slog.Logger
	// DialOptions are applied after the SDK's own, for a dialer or an OpenTelemetry handler, say.
	DialOptions []grpc.DialOption
}

// Client opens streams to the service, and counts what they do.
type Client struct {
	options  Options
	endpoint endpoint
	counters counters
	// The open streams, as keys.
	streams sync.Map
}

// NewClient makes a client of the service at an http or https URL. It does not connect, so it fails
// only if the URL, the options or their files are wrong.
func NewClient(address string, options Options) (*Client, error) {
	if min(options.Timeout, options.Linger, options.Heartbeat) < 0 ||
		min(options.BatchBytes, options.QueueBytes, options.QueueEvents) < 0 {
		return nil, errors.New("refreshd: durations and sizes cannot be negative")
	}
	options.Timeout = cmp.Or(options.Timeout, 2*time.Second)
	options.Linger = cmp.Or(options.Linger, 2*time.Millisecond)
	options.Heartbeat = cmp.Or(options.Heartbeat, 20*time.Second)
	options.BatchBytes = min(cmp.Or(options.BatchBytes, 256<<10), maxObjectBytes)
	options.QueueBytes = cmp.Or(options.QueueBytes, 64<<20)
	options.QueueEvents = cmp.Or(options.QueueEvents, 50_000)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.Linger >= options.Timeout {
		return nil, errors.New("refreshd: Linger must be shorter than Timeout")
	}

	client := &Client{options: options}
	var err error
	if client.endpoint, err = newEndpoint(address, &client.options); err == nil {
		err = client.endpoint.with(func(refreshdv1.DecisionServiceClient) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("refreshd: %w", err)
	}
	return client, nil
}

// Shadow reports whether the client is in shadow mode.
func (c *Client) Shadow() bool { return c.options.Shadow }

// GroupKind names a kind. The core group is empty.
type GroupKind struct{ Group, Kind string }

// ExcludedKinds returns those of a cluster's kinds that cannot refresh any app, and so need no
// watch, with the digest of the policy that says so. Ask again when [Stats.PolicyDigest] differs.
// On an error, watch them all.
func (c *Client) ExcludedKinds(ctx context.Context, cluster Cluster, kinds []GroupKind) (excluded []GroupKind, policyDigest string, err error) {
	request := &refreshdv1.ExcludedKindsRequest{Cluster: cluster.message()}
	for _, kind := range kinds {
		request.Kinds = append(request.Kinds, &refreshdv1.GroupKind{Group: kind.Group, Kind: kind.Kind})
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	var response *refreshdv1.ExcludedKindsResponse
	err = c.endpoint.with(func(service refreshdv1.DecisionServiceClient) (err error) {
		response, err = service.ExcludedKinds(ctx, request)
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("refreshd: asking for the excluded kinds: %w", err)
	}
	for _, kind := range response.Kinds {
		excluded = append(excluded, GroupKind{Group: kind.Group, Kind: kind.Kind})
	}
	return excluded, response.PolicyDigest, nil
}

// Close closes every stream, as [Stream.Close] does.
func (c *Client) Close() {
	var closing sync.WaitGroup
	for stream := range c.streams.Range {
		closing.Go(stream.(*Stream).Close)
	}
	closing.Wait()
}
