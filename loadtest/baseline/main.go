// Baseline is a stand-in for what Argo CD 3 does with each watch event: it decodes the object and,
// if the object is tracked, fingerprints it under the stock rules. It uses the same libraries at
// the same versions. It leaves out health and the resource tree, so it errs in Argo CD's favour.
//
// It reads one object a line from standard input, and prints its CPU time as JSON.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

type result struct {
	Events int `json:"events"`
	// Events whose fingerprint equals that of the object's last version.
	Skipped    int     `json:"skipped"`
	CPUSeconds float64 `json:"cpuSeconds"`
}

func main() {
	// On more processors an idle garbage collector would add time that a busy controller does not spend.
	runtime.GOMAXPROCS(1)
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	runtime.GC()

	var outcome result
	last := map[types.UID]uint64{}
	start := processTime()
	for line := range bytes.Lines(input) {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(line); err != nil {
			log.Fatal(err)
		}
		outcome.Events++
		if !hasFingerprint(object) {
			continue
		}
		sum, err := fingerprint(object)
		if err != nil {
			log.Fatal(err)
		}
		if before, seen := last[object.GetUID()]; seen && before == sum {
			outcome.Skipped++
		}
		last[object.GetUID()] = sum
	}
	outcome.CPUSeconds = (processTime() - start).Seconds()
	if err := json.NewEncoder(os.Stdout).Encode(outcome); err != nil {
		log.Fatal(err)
	}
}

// hasFingerprint holds for tracked objects, Applications, and objects that ask for one.
func hasFingerprint(object *unstructured.Unstructured) bool {
	annotations, kind := object.GetAnnotations(), object.GroupVersionKind()
	asks, _ := strconv.ParseBool(annotations["argocd.argoproj.io/ignore-resource-updates"])
	return asks || annotations["argocd.argoproj.io/tracking-id"] != "" ||
		kind.Group == "argoproj.io" && kind.Kind == "Application"
}

func processTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
