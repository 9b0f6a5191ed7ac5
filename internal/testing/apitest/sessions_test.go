package apitest

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/server"
)

const tokenStates = "items.*.state"

// session returns the server as someone sees it who has copied the browser's cookie.
func (br *browser) session() berth {
	br.t.Helper()
	address, _ := url.Parse(br.server.URL)
	for _, cookie := range br.client.Jar.Cookies(address) {
		if cookie.Name == "berth_session" {
			return berth{br.t, br.server, cookie.Value}
		}
	}
	br.t.Fatal("the browser has no session")
	return berth{}
}

func (br *browser) signIn(token string) berth {
	br.t.Helper()
	br.open("/sign-in", url.Values{"token": {token}})
	return br.session()
}

func TestSigningInAgainEndsTheBrowsersLastSession(t *testing.T) {
	t.Parallel()
	b, _ := withIssuer(t)
	alice, bob := b.as("user:alice@example.com", ""), b.as("user:bob@example.com", "")
	ways := map[string]func(*browser) berth{
		"alice":    func(br *browser) berth { return br.signIn(alice.token) },
		"bob":      func(br *browser) berth { return br.signIn(bob.token) },
		"operator": func(br *browser) berth { return br.signIn(operatorToken) },
		"issuer": func(br *browser) berth {
			br.open("/auth/login", nil)
			return br.session()
		},
	}
	elsewhere := newBrowser(b).signIn(alice.token)
	for _, first := range ways {
		for _, second := range ways {
			br := newBrowser(b)
			earlier, later := first(br), second(br)
			earlier.get("/berth/v1/whoami").refused(401, "ended")
			later.get("/berth/v1/whoami").ok()
			br.open("/sign-out", url.Values{})
			later.get("/berth/v1/whoami").refused(401, "ended")
		}
	}
	elsewhere.get("/berth/v1/whoami").ok()
	if active := strings.Count(b.get("/berth/v1/tokens").at(tokenStates), "ACTIVE"); active != 3 {
		t.Errorf("%d are active, want two tokens and the other browser's session", active)
	}
}

func TestAFailedSignInKeepsTheSession(t *testing.T) {
	t.Parallel()
	br := newBrowser(production(t, server.Config{}))
	session := br.signIn(operatorToken)
	br.signIn("mistyped")
	session.get("/berth/v1/whoami").ok()
}

func TestWhateverRemovesTheCookieEndsItsSession(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	alice, br := b.as("user:alice@example.com", ""), newBrowser(b)
	session := br.signIn(alice.token)
	br.open("/sign-in", url.Values{"token": {"any other makes a sandbox's operator"}})
	session.get("/berth/v1/whoami").refused(401, "ended")

	session = br.signIn(alice.token)
	b.as("user:bob@example.com", "").send("POST", "/auth/logout", "", http.Header{"Cookie": {"berth_session=" + session.token}})
	session.get("/berth/v1/whoami").refused(401, "ended")
}

func TestSessionsAreListedAsEndedWithTheirToken(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	token := b.post("/berth/v1/tokens", `{"member":"user:alice@example.com"}`).ok()
	newBrowser(b).signIn(token.at("token"))
	b.get("/berth/v1/tokens").has(tokenStates, `["ACTIVE","ACTIVE"]`)
	b.do("DELETE", "/berth/v1/tokens/"+token.at("id"), "").ok()
	b.get("/berth/v1/tokens").has(tokenStates, `["REVOKED","REVOKED"]`)
	if strings.Contains(b.get("/access/tokens").body, "/revoke") {
		t.Error("the console offers to revoke what has ended")
	}

	brief := b.post("/berth/v1/tokens", `{"member":"user:alice@example.com","lifetime":"1h"}`).ok()
	newBrowser(b).signIn(brief.at("token"))
	b.get("/berth/v1/tokens").has("items.3.expireTime", brief.at("expireTime"))
}

func TestSessionsAreListedAsEndedWithAReplacedOperatorToken(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	b := start(t, server.Config{Data: data})
	signIn := func() {
		token, err := os.ReadFile(filepath.Join(data, "operator.token"))
		if err != nil {
			t.Fatal(err)
		}
		b.token = strings.TrimSpace(string(token))
		newBrowser(b).signIn(b.token)
	}
	signIn()
	b.get("/berth/v1/tokens").has(tokenStates, `["ACTIVE"]`)
	mustRun(t, "berth tokens reset-operator --data="+data)
	signIn()
	b.get("/berth/v1/tokens").has(tokenStates, `["REVOKED","ACTIVE"]`)

	b.stop()
	b = start(t, server.Config{Data: data, OperatorToken: operatorToken})
	b.get("/berth/v1/tokens").has(tokenStates, `["REVOKED","REVOKED"]`)
}

func TestLoggingInAgainRevokesTheTerminalsLastToken(t *testing.T) {
	b, _ := withIssuer(t)
	berth{t, b.server, ""}.aimCommands("")
	br := newBrowser(b)
	br.open("/auth/device", nil)
	for range 2 {
		messages, stderr := io.Pipe()
		go func() {
			cli.Run(t.Context(), []string{"login"}, nil, io.Discard, stderr)
			_ = stderr.Close()
		}()
		line, _ := bufio.NewReader(messages).ReadString('\n')
		_, code, _ := strings.Cut(strings.TrimSpace(line), "code: ")
		br.open("/auth/device", url.Values{"user_code": {code}})
		_, _ = io.Copy(io.Discard, messages)
	}
	// The first is the browser's session.
	b.get("/berth/v1/tokens").has(tokenStates, `["ACTIVE","REVOKED","ACTIVE"]`)
}
