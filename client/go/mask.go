package refreshd

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
)

// copies are the annotations in which common tools keep a copy of a Secret's values.
var copies = []string{
	"kubectl.kubernetes.io/last-applied-configuration",
	"banzaicloud.com/last-applied",
	"kapp.k14s.io/original",
	"kapp.k14s.io/original-diff",
	"kopf.zalando.org/last-handled-configuration",
	"objectset.rio.cattle.io/applied",
	"openshift.io/token-secret.value",
}

// maskKey never leaves the process, so nobody can test a guess against a digest.
var maskKey = []byte(rand.Text())

// maskSecret returns a Secret with digests in place of its values. It copies the maps that it changes.
// The result is nil if the annotations are not a map: masking them whole would hide the Secret's app.
func maskSecret(ref Ref, secret map[string]any) map[string]any {
	secret = maps.Clone(secret)
	for _, field := range []string{"data", "stringData"} {
		switch values := secret[field].(type) {
		case nil:
		case map[string]any:
			digests := make(map[string]any, len(values))
			for key, value := range values {
				digests[key] = digest(ref, key, value)
			}
			secret[field] = digests
		default:
			secret[field] = digest(ref, field, values)
		}
	}

	metadata := maps.Clone(secret["metadata"].(map[string]any))
	secret["metadata"] = metadata
	switch annotations := metadata["annotations"].(type) {
	case nil:
	case map[string]any:
		annotations = maps.Clone(annotations)
		metadata["annotations"] = annotations
		for _, key := range copies {
			if value, ok := annotations[key]; ok {
				annotations[key] = digest(ref, key, value)
			}
		}
	default:
		return nil
	}
	return secret
}

// digest covers the names too, so that equal values elsewhere get other digests.
func digest(ref Ref, key string, value any) string {
	hash := hmac.New(sha256.New, maskKey)
	if json.NewEncoder(hash).Encode([]any{ref.Namespace, ref.Name, key, value}) != nil {
		// Unlike any other digest, so that the Secret counts as changed.
		return rand.Text()
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
