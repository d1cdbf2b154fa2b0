package refreshd_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	refreshd "refreshd.example/client/go"
	. "refreshd.example/client/go/internal/fake"
	"refreshd.example/client/go/refreshdv1"
)

// save writes a file as a Windows editor would.
func save(t *testing.T, path, text string) string {
	Must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	return path
}

func TestTheEnvironmentGivesMutualTLSAndARotatingToken(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	service := Start(t, grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
	})))

	folder := t.TempDir()
	savePEM := func(kind string, content []byte) string {
		return save(t, filepath.Join(folder, kind), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	tokenFile := save(t, filepath.Join(folder, "token"), "first\n")
	t.Setenv("REFRESHD_SERVER", "https://"+service.Address)
	t.Setenv("REFRESHD_SERVER_CA", savePEM("CERTIFICATE", certificate))
	t.Setenv("REFRESHD_CLIENT_CERT", savePEM("CERTIFICATE", certificate))
	t.Setenv("REFRESHD_CLIENT_KEY", savePEM("PRIVATE KEY", key))
	t.Setenv("REFRESHD_TOKEN_FILE", tokenFile)
	client, err := refreshd.FromEnvironment(refreshd.Options{})
	Must(t, err)
	openOn(t.Context(), t, service, client)

	token := func(call *Call) string {
		return fmt.Sprint(metadata.ValueFromIncomingContext(call.Context(), "authorization"))
	}
	first := Next(t, service.Calls)
	Equal(t, token(first), "[Bearer first]")
	save(t, tokenFile, "second\n")
	first.End(nil)
	Equal(t, token(Next(t, service.Calls)), "[Bearer second]")

	t.Setenv("REFRESHD_SERVER_CA", "")
	untrusting, err := refreshd.FromEnvironment(refreshd.Options{Timeout: Patience})
	Must(t, err)
	_, _, err = untrusting.ExcludedKinds(t.Context(), refreshd.Cluster{Name: "test"}, nil)
	Equal(t, strings.Contains(fmt.Sprint(err), "x509"), true)
}

func TestWrongOptionsAreRefusedWithTheirCause(t *testing.T) {
	for _, test := range []struct {
		address string
		options refreshd.Options
		want    string
	}{
		{"refreshd:9000", refreshd.Options{}, "must look like"},
		{"http://refreshd.invalid", refreshd.Options{Token: "hunter2"}, "needs an https"},
		{"http://127.0.0.1", refreshd.Options{CAFile: "ca.pem"}, "need an https"},
		{"https://127.0.0.1", refreshd.Options{CAFile: "go.mod"}, "go.mod holds no PEM"},
		{"https://127.0.0.1", refreshd.Options{CertFile: "go.mod"}, "go together"},
		{"https://127.0.0.1", refreshd.Options{TokenFile: "absent"}, "absent"},
		{"https://127.0.0.1", refreshd.Options{Token: "hunter2\nmore"}, "one line"},
		{"http://127.0.0.1", refreshd.Options{QueueBytes: -1}, "negative"},
	} {
		_, err := refreshd.NewClient(test.address, test.options)
		if message := fmt.Sprint(err); !strings.Contains(message, test.want) || strings.Contains(message, "hunter2") {
			t.Errorf("got %q, want %q", message, test.want)
		}
	}
}

func TestExcludedKindsComeWithTheirPolicy(t *testing.T) {
	service := Start(t, grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		asked := request.(*refreshdv1.ExcludedKindsRequest)
		return &refreshdv1.ExcludedKindsResponse{Kinds: asked.Kinds[1:], PolicyDigest: "for " + asked.Cluster.Name}, nil
	}))
	kinds := []refreshd.GroupKind{{Kind: "Pod"}, {Group: "coordination.k8s.io", Kind: "Lease"}}
	excluded, digest, err := service.Client(t, refreshd.Options{}).ExcludedKinds(t.Context(), refreshd.Cluster{Name: "test"}, kinds)
	Must(t, err)
	Equal(t, fmt.Sprint(excluded, digest), "[{coordination.k8s.io Lease}]for test")
}
