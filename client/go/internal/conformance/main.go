// Command conformance lets the conformance suite drive the Go SDK.
// tests/tests/conformance/driver.rs describes its arguments and lines.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	refreshd "refreshd.example/client/go"
	"refreshd.example/client/go/refreshdv1"
)

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func printDecision(object refreshd.Ref, decision *refreshdv1.Decision) {
	line := fmt.Sprintf("%s %v %v", object.Name, decision.Verdict, decision.Reason)
	for _, app := range decision.Apps {
		line += fmt.Sprintf(" %s %v", app.Name, app.Level)
	}
	if decision.Incomplete {
		line += " incomplete"
	}
	if decision.Rediscover {
		line += " rediscover"
	}
	fmt.Println(line)
}

func main() {
	address, mode := os.Args[1], os.Args[2]
	client := must(refreshd.NewClient(address, refreshd.Options{
		Shadow:      mode == "shadow",
		Timeout:     time.Duration(must(strconv.Atoi(os.Args[3]))) * time.Millisecond,
		QueueEvents: must(strconv.Atoi(os.Args[4])),
	}))
	handlers := refreshd.Handlers{
		Refresh:    func(app string, level refreshd.Level) { fmt.Println("refresh", app, level) },
		Rediscover: func() { fmt.Println("rediscover") },
		Fallback:   func(change refreshd.Change) { fmt.Println("fallback", change.Object.Name, change.Reason) },
	}
	if mode == "decisions" {
		handlers = refreshd.Handlers{
			Refresh: func(string, refreshd.Level) {}, Rediscover: func() {}, Fallback: func(refreshd.Change) {}, Decided: printDecision,
		}
	}
	stream := must(client.Open(context.Background(), refreshd.Cluster{Name: "in-cluster"}, handlers))
	defer client.Close()

	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 32<<20)
	for lines.Scan() {
		fields := bytes.SplitN(lines.Bytes(), []byte(" "), 3)
		event := refreshd.Event{
			Type:            refreshd.EventType(refreshdv1.DeltaType_value["DELTA_TYPE_"+string(fields[0])]),
			PreviousVersion: string(fields[1]),
		}
		// Both ways in must give the service the same object, so a scenario's events use both.
		var content map[string]any
		if event.Type == refreshd.Modified && json.Unmarshal(fields[2], &content) == nil {
			event.Object = refreshd.FromUnstructured(content)
		} else {
			event.Object = refreshd.FromJSON(fields[2])
		}
		stream.Send(event)
	}
}
