package refreshd

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// FromEnvironment makes a client of the service at REFRESHD_URL. If that is not set, the result is
// nil and there is no error. These variables override the options of the same names:
// REFRESHD_SHADOW, REFRESHD_TOKEN_FILE, REFRESHD_INSECURE_TOKEN_OVER_HTTP, REFRESHD_CA_FILE,
// REFRESHD_CERT_FILE and REFRESHD_KEY_FILE.
func FromEnvironment(options Options) (*Client, error) {
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	address := variable("REFRESHD_URL")
	if address == "" {
		return nil, nil
	}
	for name, option := range map[string]*string{
		"REFRESHD_TOKEN_FILE": &options.TokenFile,
		"REFRESHD_CA_FILE":    &options.CAFile,
		"REFRESHD_CERT_FILE":  &options.CertFile,
		"REFRESHD_KEY_FILE":   &options.KeyFile,
	} {
		*option = cmp.Or(variable(name), *option)
	}
	for name, option := range map[string]*bool{
		"REFRESHD_SHADOW":                   &options.Shadow,
		"REFRESHD_INSECURE_TOKEN_OVER_HTTP": &options.InsecureTokenOverHTTP,
	} {
		var err error
		if *option, err = strconv.ParseBool(cmp.Or(variable(name), strconv.FormatBool(*option))); err != nil {
			return nil, fmt.Errorf("refreshd: %s must be true or false, not %q", name, variable(name))
		}
	}
	return NewClient(address, options)
}
