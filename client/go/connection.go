package refreshd

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"refreshd.example/client/go/refreshdv1"
)

const maxMessageBytes = 32 << 20

// endpoint is where the service is, and the credentials to show it.
type endpoint struct {
	target  string
	secure  bool
	options *Options
}

func newEndpoint(address string, options *Options) (endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return endpoint{}, errors.New("the server's URL must look like http://HOST:PORT or https://HOST:PORT")
	}
	host, secure := parsed.Hostname(), parsed.Scheme == "https"
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	switch {
	case options.Token != "" && options.TokenFile != "":
		return endpoint{}, errors.New("give a token or a token file, not both")
	case !secure && (options.TLS != nil || options.CAFile+options.CertFile+options.KeyFile != ""):
		return endpoint{}, errors.New("certificates need an https:// URL")
	case !secure && options.Token+options.TokenFile != "" && !loopback && !options.InsecureTokenOverHTTP:
		return endpoint{}, errors.New("a token needs an https:// URL, unless the server is on loopback")
	}
	target := "dns:///" + net.JoinHostPort(host, cmp.Or(parsed.Port(), map[bool]string{false: "80", true: "443"}[secure]))
	return endpoint{target: target, secure: secure, options: options}, nil
}

// with gives use a connection of its own. A fresh one reads rotated files, leaves a dead peer behind,
// can reach another replica, and never meets a balancer's limit on streams.
func (e endpoint) with(use func(refreshdv1.DecisionServiceClient) error) error {
	transport, err := e.transport()
	if err != nil {
		return err
	}
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		// Replies are small, and a window that adapts costs a ping and its answer for each of them.
		grpc.WithStaticStreamWindowSize(4 << 20),
		grpc.WithStaticConnWindowSize(4 << 20),
		// Spreads the streams over the replicas of a headless Service.
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`),
		grpc.WithDisableServiceConfig(),
	}
	if e.options.Token+e.options.TokenFile != "" {
		token, err := e.token()
		if err != nil {
			return err
		}
		dial = append(dial, grpc.WithPerRPCCredentials(token))
	}
	connection, err := grpc.NewClient(e.target, append(dial, e.options.DialOptions...)...)
	if err != nil {
		return err
	}
	defer connection.Close()
	return use(refreshdv1.NewDecisionServiceClient(connection))
}

func (e endpoint) transport() (credentials.TransportCredentials, error) {
	if !e.secure {
		return insecure.NewCredentials(), nil
	}
	config := cmp.Or(e.options.TLS.Clone(), &tls.Config{})
	if file := e.options.CAFile; file != "" {
		pem, err := readText(file)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	if certFile, keyFile := e.options.CertFile, e.options.KeyFile; certFile+keyFile != "" {
		if certFile == "" || keyFile == "" {
			return nil, errors.New("a client certificate and its key go together")
		}
		cert, certErr := readText(certFile)
		key, keyErr := readText(keyFile)
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", certFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(config), nil
}

func (e endpoint) token() (_ bearer, err error) {
	token := e.options.Token
	if e.options.TokenFile != "" {
		if token, err = readText(e.options.TokenFile); err != nil {
			return "", err
		}
	}
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(char rune) bool { return char < ' ' || char > '~' }) {
		return "", errors.New("the token must be one line of printable ASCII, and not empty")
	}
	return bearer(token), nil
}

func readText(file string) (string, error) {
	content, err := os.ReadFile(file)
	return strings.TrimPrefix(string(content), "\ufeff"), err
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false since newEndpoint has checked that.
func (bearer) RequireTransportSecurity() bool { return false }
