package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) envCommand() *command {
	var proxy bool
	about := help{
		Use:     "env",
		Short:   "Print shell exports that point Google's tools at the server",
		Example: "env\nenv --proxy",
	}
	run := func([]string) error {
		c := a.client()
		token, err := a.exportedToken()
		if err != nil {
			return err
		}
		// Any token will do for a sandbox, and with one set the tools do not send a real Google login.
		token = cmp.Or(token, "sandbox")
		route := [][2]string{
			{"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", c.URL + "/"},
			{"GOOGLE_COMPUTE_CUSTOM_ENDPOINT", c.URL + "/compute/v1/"},
			{"GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", c.URL + "/"},
		}
		if proxy {
			if route, err = a.proxyExports(c.URL); err != nil {
				return err
			}
		}
		var lines []string
		for _, export := range append(route, [][2]string{
			{"CLOUDSDK_AUTH_ACCESS_TOKEN", token},
			{"GOOGLE_OAUTH_ACCESS_TOKEN", token},
			{"CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"},
			{"CLOUDSDK_CORE_PROJECT", a.optionalProject()},
			{"CLOUDSDK_COMPUTE_ZONE", a.optionalZone()},
		}...) {
			if export[1] != "" {
				lines = append(lines, "export "+export[0]+"="+shell.Quote(export[1]))
			}
		}
		return a.printLine(strings.Join(lines, "\n"))
	}
	cmd := a.command(about, run).zonal()
	cmd.Long = cmd.Short + ".\nUse it as: eval \"$(berth env)\""
	cmd.Flags().BoolVar(&proxy, "proxy", false,
		"send all HTTPS to a sandbox, for clients that ignore endpoint settings; the shell then reaches nothing else")
	return cmd
}

func (a *app) proxyExports(serverURL string) (exports [][2]string, err error) {
	var proxy berthv1.Proxy
	if err := a.do(http.MethodGet, operator("sandbox", "proxy"), nil, &proxy); err != nil {
		return nil, err
	}
	ca, errCA := certificateFile(proxy)
	server, errURL := url.Parse(serverURL)
	if err := cmp.Or(errCA, errURL); err != nil {
		return nil, err
	}
	set := func(names, value string) {
		for name := range strings.FieldsSeq(names) {
			exports = append(exports, [2]string{name, value})
		}
	}
	set("HTTPS_PROXY https_proxy", serverURL)
	// An exception left over for googleapis.com would send the token to Google.
	set("NO_PROXY no_proxy", strings.Join(slices.Compact([]string{server.Hostname(), "127.0.0.1", "localhost"}), ","))
	set("SSL_CERT_FILE REQUESTS_CA_BUNDLE HTTPLIB2_CA_CERTS CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", ca)
	return exports, nil
}

// certificateFile returns the server's own file if this machine has it, and otherwise a copy in the user's cache.
func certificateFile(proxy berthv1.Proxy) (string, error) {
	if info, err := os.Stat(proxy.Path); err == nil && info.Size() == int64(len(proxy.Certificate)) {
		if data, _ := os.ReadFile(proxy.Path); string(data) == proxy.Certificate {
			return proxy.Path, nil
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(proxy.Certificate))
	path := filepath.Join(cache, "berth", fmt.Sprintf("proxy-ca-%x.pem", sum[:8]))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(proxy.Certificate), 0o644)
}
