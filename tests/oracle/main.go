// Command oracle applies ignore rules with the libraries that Argo CD uses, for the differential tests.
//
// It reads JSON values {"object", "pointers", "jq"} and writes one {"object", "outcomes"} for each. An outcome is
// "ok", "invalid" (it does not compile), "error" or "whole", for each jq expression in turn.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"

	jsonpatch "github.com/evanphx/json-patch"
	"github.com/itchyny/gojq"
)

type request struct {
	Object   json.RawMessage
	Pointers []string
	Jq       []string
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func removePointer(object []byte, pointer string) []byte {
	operations := must(json.Marshal([]any{map[string]string{"op": "remove", "path": pointer}}))
	if result, err := must(jsonpatch.DecodePatch(operations)).Apply(object); err == nil {
		return result
	}
	return object
}

func removeJq(object []byte, expression string) ([]byte, string) {
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return object, "invalid"
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return object, "invalid"
	}
	var input any
	if err := json.Unmarshal(object, &input); err != nil {
		log.Fatal(err)
	}
	output, _ := code.Run(input).Next()
	if _, failed := output.(error); failed {
		return object, "error"
	}
	if left, _ := output.(map[string]any); len(left) == 0 {
		return object, "whole"
	}
	return must(json.Marshal(output)), "ok"
}

func main() {
	output := bufio.NewWriter(os.Stdout)
	defer output.Flush()
	for decoder := json.NewDecoder(os.Stdin); decoder.More(); {
		var rule request
		if err := decoder.Decode(&rule); err != nil {
			log.Fatal(err)
		}
		for _, pointer := range rule.Pointers {
			rule.Object = removePointer(rule.Object, pointer)
		}
		outcomes := make([]string, len(rule.Jq))
		for index, expression := range rule.Jq {
			rule.Object, outcomes[index] = removeJq(rule.Object, expression)
		}
		must(output.Write(must(json.Marshal(map[string]any{"object": rule.Object, "outcomes": outcomes}))))
	}
}
