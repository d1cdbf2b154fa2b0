package refreshd

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"refreshd.example/client/go/refreshdv1"
)

func decode(t *testing.T, text []byte) (content map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&content); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return content
}

func widget(spec any) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "Widget", "metadata": map[string]any{"name": "a"}, "spec": spec}
}

func randomValue(random *rand.Rand, depth int) any {
	text := func() (text string) {
		for range random.IntN(6) {
			text += string([]rune("a,\"\\/\n\t\x00\x1f\x7f<é\u2028😀")[random.IntN(14)])
		}
		return text
	}
	switch kind := random.IntN(9); {
	case kind < 2 && depth > 0:
		members := map[string]any{}
		for range random.IntN(4) {
			members[text()] = randomValue(random, depth-1)
		}
		return members
	case kind < 4 && depth > 0:
		items := make([]any, random.IntN(4))
		for index := range items {
			items[index] = randomValue(random, depth-1)
		}
		return items
	default:
		return []any{
			text(), int64(random.Uint64()), random.NormFloat64() * 1e20, true, false, nil, 7, []string{"x"}, json.Number("1.50"),
		}[random.IntN(9)]
	}
}

func TestEncodingAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		content := widget(randomValue(random, 4))
		want, _ := json.Marshal(content)
		if got := FromUnstructured(content).json; !reflect.DeepEqual(decode(t, got), decode(t, want)) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestWhatCannotBeSentSaysWhy(t *testing.T) {
	nested := func(depth int) (value any) {
		for range depth - 1 {
			value = []any{value}
		}
		return value
	}
	cycle := map[string]any{}
	cycle["again"] = cycle
	oddSecret := map[string]any{"kind": "Secret", "metadata": map[string]any{"name": "a", "annotations": map[string]string{}}}
	for name, test := range map[string]struct {
		object Object
		want   refreshdv1.Reason
	}{
		"at the depth limit": {FromUnstructured(widget(nested(maxDepth))), refreshdv1.Reason_REASON_UNSPECIFIED},
		"too deep":           {FromUnstructured(widget(nested(maxDepth + 1))), refreshdv1.Reason_REASON_TOO_DEEP},
		"a cycle":            {FromUnstructured(widget(cycle)), refreshdv1.Reason_REASON_TOO_DEEP},
		"too large":          {FromUnstructured(widget(strings.Repeat("x", maxObjectBytes))), refreshdv1.Reason_REASON_TOO_LARGE},
		"not a number":       {FromUnstructured(widget(math.NaN())), refreshdv1.Reason_REASON_NOT_JSON},
		"odd annotations":    {FromUnstructured(oddSecret), refreshdv1.Reason_REASON_NOT_JSON},
		"nil":                {FromUnstructured(nil), refreshdv1.Reason_REASON_NO_IDENTITY},
		"cut short":          {FromJSON([]byte(`{"kind":"Secret","data":{"a":"b"`)), refreshdv1.Reason_REASON_NOT_JSON},
		"no kind":            {FromJSON([]byte(`{"metadata":{"name":"a"},"data":{"a":"b"}}`)), refreshdv1.Reason_REASON_NO_IDENTITY},
	} {
		if test.object.fault != test.want || (test.object.json == nil) != (test.want != 0) {
			t.Errorf("%s: got %v with %d bytes, want %v", name, test.object.fault, len(test.object.json), test.want)
		}
	}
}

const secret = `{"apiVersion":"v1","kind":"\u0053ecret","Kind":"Other","type":"Opaque",
	"metadata":{"name":"db","annotations":{"team":"shop","openshift.io/token-secret.value":"hunter2",
		"kubectl.kubernetes.io/last-applied-configuration":"hunter2"}},
	"data":{"password":"hunter2","same":"hunter2"},"stringData":{"token":"hunter2"}}`

func TestASecretsValuesBecomeDigestsThatChangeWithThem(t *testing.T) {
	masked := FromJSON([]byte(secret)).json
	if bytes.Contains(masked, []byte("hunter2")) || !bytes.Contains(masked, []byte(`"team":"shop"`)) {
		t.Fatalf("masked as %s", masked)
	}
	first := decode(t, masked)
	if data := first["data"].(map[string]any); data["password"] == data["same"] {
		t.Error("equal values can be told to be equal")
	}
	if !reflect.DeepEqual(first, decode(t, FromUnstructured(decode(t, []byte(secret))).json)) {
		t.Error("the same Secret gave other digests")
	}
	changed := decode(t, FromJSON([]byte(strings.ReplaceAll(secret, "hunter2", "hunter3"))).json)
	for _, field := range []string{"data", "stringData", "metadata"} {
		if reflect.DeepEqual(first[field], changed[field]) {
			t.Errorf("a change in %s was hidden", field)
		}
	}
}

func TestAnObjectNeitherChangesItsSourceNorSharesIt(t *testing.T) {
	content := decode(t, []byte(secret))
	FromUnstructured(content)
	if !reflect.DeepEqual(content, decode(t, []byte(secret))) {
		t.Errorf("masking changed the caller's Secret: %v", content)
	}

	text := []byte(`{"kind":"Pod","metadata":{"name":"a"}}`)
	raw, first := FromJSON(text), FromUnstructured(widget("first"))
	clear(text)
	FromUnstructured(widget("other"))
	if decode(t, raw.json)["kind"] != "Pod" || decode(t, first.json)["spec"] != "first" {
		t.Errorf("objects changed to %s and %s", raw.json, first.json)
	}
}
