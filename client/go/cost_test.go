//go:build unix

package refreshd_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	refreshd "refreshd.example/client/go"
	. "refreshd.example/client/go/internal/fake"
	"refreshd.example/client/go/refreshdv1"
)

// BenchmarkCost compares the SDK's whole CPU time for a Pod of 5.8 KB with that of decoding it. It
// counts the process, so encoding, gRPC, system calls, answers and garbage collection are all in.
// Argo CD hands events over in bursts, one each 100 ms; here each is answered before the next.
func BenchmarkCost(b *testing.B) {
	if os.Getenv("REFRESHD_BENCHMARK_SERVICE") != "" {
		skipEverything(b)
	}
	text, err := os.ReadFile("testdata/object.json")
	Must(b, err)
	var content map[string]any
	Must(b, json.Unmarshal(text, &content))
	address := startService(b)

	for _, burst := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint("burst=", burst), func(b *testing.B) {
			client, err := refreshd.NewClient(address, refreshd.Options{Timeout: Patience})
			Must(b, err)
			defer client.Close()
			answered, count := make(chan struct{}, 1), 0
			stream, err := client.Open(b.Context(), refreshd.Cluster{Name: "test"}, refreshd.Handlers{
				Refresh:    func(string, refreshd.Level) {},
				Rediscover: func() {},
				Fallback:   func(change refreshd.Change) { b.Error("not answered by the service:", change.Reason) },
				Decided: func(refreshd.Ref, *refreshdv1.Decision) {
					if count++; count%burst == 0 {
						answered <- struct{}{}
					}
				},
			})
			Must(b, err)

			start := processTime(b)
			for b.Loop() {
				for range burst {
					apps := []refreshd.App{{Name: "shop", Level: refreshd.Compare}}
					stream.Send(refreshd.Event{
						Type: refreshd.Modified, Object: refreshd.FromUnstructured(content), PreviousVersion: "1",
						Health: new("Healthy"), OldApps: apps, NewApps: apps,
					})
				}
				<-answered
			}
			sdk := processTime(b) - start

			events := b.N * burst
			start = processTime(b)
			for range events {
				var decoded map[string]any
				Must(b, json.Unmarshal(text, &decoded))
			}
			decoding := processTime(b) - start

			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sdk.Microseconds())/float64(events), "sdk-µs/event")
			b.ReportMetric(float64(decoding.Microseconds())/float64(events), "decode-µs/event")
			b.ReportMetric(float64(sdk)/float64(decoding), "sdk/decode")
		})
	}
}

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// startService runs the service in another process, so that its time is not counted.
func startService(b *testing.B) string {
	command := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkCost$")
	command.Env = append(os.Environ(), "REFRESHD_BENCHMARK_SERVICE=1")
	input, err := command.StdinPipe()
	Must(b, err)
	output, err := command.StdoutPipe()
	Must(b, err)
	Must(b, command.Start())
	b.Cleanup(func() {
		input.Close()
		Must(b, command.Wait())
	})
	address, err := bufio.NewReader(output).ReadString('\n')
	Must(b, err)
	return strings.TrimSpace(address)
}

// skipEverything is that process. It ends when its input does.
func skipEverything(b *testing.B) {
	service := Start(b)
	fmt.Println("http://" + service.Address)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for call := range service.Calls {
		for request, err := call.Recv(); err == nil; request, err = call.Recv() {
			if request.Batch != nil {
				call.Reply(b, slices.Repeat([]*refreshdv1.Decision{Skip()}, len(request.Batch.Deltas))...)
			}
		}
		call.End(nil)
	}
}
