package refreshd

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// FromEnvironment makes a client of the service at REFRESHD_SERVER. If that is not set, the result is
// nil and there is no error. These variables, most of which the refreshd command reads too,
// override the options:
// REFRESHD_SHADOW, REFRESHD_TOKEN_FILE, REFRESHD_INSECURE_TOKEN_OVER_HTTP, REFRESHD_SERVER_CA,
// REFRESHD_CLIENT_CERT and REFRESHD_CLIENT_KEY.
func FromEnvironment(options Options) (*Client, error) {
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	address := variable("REFRESHD_SERVER")
	if address == "" {
		return nil, nil
	}
	for name, option := range map[string]*string{
		"REFRESHD_TOKEN_FILE":  &options.TokenFile,
		"REFRESHD_SERVER_CA":   &options.CAFile,
		"REFRESHD_CLIENT_CERT": &options.CertFile,
		"REFRESHD_CLIENT_KEY":  &options.KeyFile,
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
