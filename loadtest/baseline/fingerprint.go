package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	jsonpatch "github.com/evanphx/json-patch"
	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A removal takes one pointer's or one expression's fields out of a document.
type removal func(document []byte) ([]byte, error)

// fingerprint takes Argo CD's steps. It compiles every rule for every object, whatever its kind,
// and each removal decodes and encodes the document again.
func fingerprint(object *unstructured.Unstructured) (uint64, error) {
	var removals []removal
	for _, rule := range stockRules {
		compiled, err := rule.compile()
		if err != nil {
			return 0, err
		}
		if kind := object.GroupVersionKind(); rule.group.Match(kind.Group) && rule.kind.Match(kind.Kind) {
			removals = append(removals, compiled...)
		}
	}

	rest := object.DeepCopy()
	document, err := json.Marshal(rest)
	if err != nil {
		return 0, err
	}
	for _, remove := range removals {
		// One that fails, as a pointer to an absent field does, is passed over.
		if smaller, err := remove(document); err == nil {
			document = smaller
		}
	}
	if err := json.Unmarshal(document, rest); err != nil {
		return 0, err
	}
	document, err = rest.MarshalJSON()
	return xxhash.Sum64(document), err
}

func (r rule) compile() ([]removal, error) {
	var removals []removal
	var failures error
	add := func(remove removal, err error) {
		removals, failures = append(removals, remove), errors.Join(failures, err)
	}
	for _, pointer := range r.pointers {
		add(byPointer(pointer))
	}
	for _, expression := range r.expressions {
		add(byExpression(expression))
	}
	return removals, failures
}

func byPointer(pointer string) (removal, error) {
	text, err := json.Marshal([]map[string]string{{"op": "remove", "path": pointer}})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	return patch.Apply, err
}

func byExpression(expression string) (removal, error) {
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return nil, err
	}
	code, err := gojq.Compile(query)
	return func(document []byte) ([]byte, error) {
		var value any
		if err := json.Unmarshal(document, &value); err != nil {
			return nil, err
		}
		limited, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		output, _ := code.RunWithContext(limited, value).Next()
		if err, failed := output.(error); failed {
			return nil, err
		}
		return json.Marshal(output)
	}, err
}
