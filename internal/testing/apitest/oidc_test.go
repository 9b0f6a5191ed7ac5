package apitest

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/server"
)

func withIssuer(t *testing.T) (berth, *mockoidc.MockOIDC) {
	t.Helper()
	issuer, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = issuer.Shutdown() })
	b := production(t, server.Config{OIDC: auth.OIDC{
		Issuer: issuer.Issuer(), ClientID: issuer.ClientID, ClientSecret: issuer.ClientSecret, Scopes: []string{"openid", "email", "groups"}, GroupsClaim: "groups",
	}})
	b.grant("/berth/v1/projects/team-a/policy", "group:research", "roles/compute.viewer")
	return b, issuer
}

// browser follows redirects and keeps cookies. It notes each URL that it is sent to.
type browser struct {
	berth
	client  *http.Client
	visited []*url.URL
}

func newBrowser(b berth) *browser {
	jar, _ := cookiejar.New(nil)
	br := &browser{berth: b}
	br.client = &http.Client{Jar: jar, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		br.visited = append(br.visited, r.URL)
		if r.URL.Hostname() != "127.0.0.1" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return br
}

func (br *browser) open(path string, form url.Values) reply {
	br.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	req, _ := http.NewRequestWithContext(br.t.Context(), method, br.server.URL+path, strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := br.client.Do(req)
	if err != nil {
		br.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return reply{br.t, path, resp.StatusCode, resp.Header, string(body)}
}

func TestCodeFlowWithPKCEGivesASessionWithTheGroupsRoles(t *testing.T) {
	t.Parallel()
	b, issuer := withIssuer(t)
	issuer.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "Dev@example.com", EmailVerified: true, Groups: []string{"research"}})
	br := newBrowser(b)
	if page := br.open("/auth/login?next=//elsewhere.invalid/", nil); !strings.Contains(page.body, "dev@example.com") {
		t.Fatalf("the sign-in ended at %v with %s", br.visited, page.body)
	}
	if q := br.visited[0].Query(); q.Get("code_challenge_method") != "S256" || q.Get("nonce") == "" {
		t.Errorf("the issuer was asked %v", q)
	}
	br.open(inZone+"/reservations", nil).ok()
	br.open("/compute/v1/projects/team-b/zones/"+zone+"/reservations", nil).refused(403, "")
	newBrowser(b).open(br.visited[1].RequestURI(), nil).refused(401, "another browser")
	br.open("/auth/logout", url.Values{})
	br.open(inZone+"/reservations", nil).refused(401, "")
	b.get("/berth/v1/tokens").has("items.*.state", `["REVOKED"]`)

	issuer.FastForward(-time.Hour)
	newBrowser(b).open("/auth/login", nil).refused(401, "")
}

func TestBadIDTokensAreRefused(t *testing.T) {
	t.Parallel()
	b, issuer := withIssuer(t)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	kid, _ := issuer.Keypair.KeyID()
	stranger := &mockoidc.Keypair{PrivateKey: key, PublicKey: &key.PublicKey, Kid: kid}
	with := func(signer *mockoidc.Keypair, name string, value any) reply {
		claims := jwt.MapClaims{
			"iss": issuer.Issuer(), "aud": issuer.ClientID, "exp": time.Now().Add(time.Hour).Unix(),
			"email": "dev@example.com", "groups": []string{"research"},
		}
		claims["email_verified"] = true
		claims[name] = value
		token, err := signer.SignJWT(claims)
		if err != nil {
			t.Fatal(err)
		}
		return berth{t, b.server, token}.get(inZone + "/reservations")
	}
	with(issuer.Keypair, "sub", "1").ok()
	with(issuer.Keypair, "groups", "research").ok()
	with(issuer.Keypair, "groups", nil).refused(403, "")
	with(issuer.Keypair, "exp", time.Now().Add(-time.Minute).Unix()).refused(401, "expired")
	with(issuer.Keypair, "aud", "another-client").refused(401, "audience")
	with(issuer.Keypair, "iss", "http://127.0.0.1:1").refused(401, "different provider")
	with(issuer.Keypair, "email_verified", false).refused(401, "verified")
	with(issuer.Keypair, "email_verified", nil).refused(401, "--oidc-assume-email-verified")
	with(stranger, "sub", "1").refused(401, "signature")
}

func TestBerthLoginAndLogout(t *testing.T) {
	b, issuer := withIssuer(t)
	issuer.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "dev@example.com", EmailVerified: true})
	t.Setenv("BERTH_URL", b.server.URL)
	t.Setenv("BERTH_TOKEN", "")
	t.Setenv("BERTH_CONFIG", filepath.Join(t.TempDir(), "config.json"))
	messages, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- cli.Run(t.Context(), []string{"login"}, nil, io.Discard, stderr)
		_ = stderr.Close()
	}()
	line, _ := bufio.NewReader(messages).ReadString('\n')
	_, code, _ := strings.Cut(strings.TrimSpace(line), "code: ")
	br := newBrowser(b)
	br.open("/auth/device", nil)
	br.open("/auth/device", url.Values{"user_code": {code}})
	if rest, _ := io.ReadAll(messages); <-status != 0 {
		t.Fatalf("login said %s%s", line, rest)
	}
	for _, step := range [][2]string{{"whoami", "user:dev@example.com"}, {"logout", "Signed out"}, {"whoami", "berth login"}} {
		var out strings.Builder
		if cli.Run(t.Context(), step[:1], nil, &out, &out); !strings.Contains(out.String(), step[1]) {
			t.Errorf("berth %s said %q, want %q", step[0], &out, step[1])
		}
	}
}

func TestDeviceFlowGivesOneTokenToTheDeviceThatAsked(t *testing.T) {
	t.Parallel()
	b, issuer := withIssuer(t)
	issuer.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "dev@example.com", EmailVerified: true, Groups: []string{"research"}})
	terminal, br := newBrowser(b), newBrowser(b)
	code, other := terminal.open("/auth/device/code", url.Values{}), terminal.open("/auth/device/code", url.Values{})
	poll := func(code reply) reply {
		return terminal.open("/auth/device/token", url.Values{"device_code": {code.at("device_code")}})
	}
	br.open("/auth/device", nil)
	if got := poll(code).at("error"); got != "authorization_pending" {
		t.Errorf("before approval: %s", got)
	}
	br.open("/auth/device", url.Values{"user_code": {strings.ToLower(code.at("user_code"))}})
	berth{t, b.server, poll(code).at("access_token")}.get("/berth/v1/whoami").has("member", "user:dev@example.com", "groups", `["group:research"]`)
	if again, stranger := poll(code).at("error"), poll(other).at("error"); again != "invalid_grant" || stranger != "authorization_pending" {
		t.Errorf("a second poll got %q, and another device %q", again, stranger)
	}
}
