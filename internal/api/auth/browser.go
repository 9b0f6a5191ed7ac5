package auth

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/wire/gce"
)

const (
	// sessionLife bounds how long a change of groups at the issuer can go unnoticed.
	sessionLife = 12 * time.Hour
	loginCookie = "berth_login"
	loginLife   = 10 * time.Minute
	maxForm     = 16 << 10
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

// page is what page.html shows.
type page struct {
	Title, Message string
	AskCode        bool
}

// Handler serves /auth/. Without OIDC, it serves only signing out.
func (g *Gate) Handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			err := serve(w, r)
			switch e := problem.As(err); {
			case err == nil:
			case e != nil && strings.Contains(r.Header.Get("Accept"), "text/html"):
				show(w, gce.HTTPStatus(e), page{Title: "That did not work", Message: gce.Message(e)})
			default:
				gce.WriteError(w, r, g.log, err)
			}
		})
	}
	handle("POST /auth/logout", g.logout)
	if g.oidc == nil {
		handle("/", func(http.ResponseWriter, *http.Request) error {
			return problem.New(problem.KindUnauthenticated, "This server has no OIDC sign-in. Ask an operator for a token, and set BERTH_TOKEN.")
		})
		return mux
	}
	handle("GET /auth/login", g.login)
	handle("GET /auth/callback", g.callback)
	handle("POST /auth/device/code", g.deviceCode)
	handle("POST /auth/device/token", g.deviceToken)
	handle("GET /auth/device", g.signedIn(askForCode))
	handle("POST /auth/device", g.signedIn(g.approveDevice))
	return mux
}

func show(w http.ResponseWriter, status int, p page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; frame-ancestors 'none'; base-uri 'none'")
	w.WriteHeader(status)
	_ = pageTemplate.Execute(w, p) // the caller has gone
}

// signedIn sends a browser that has no session to the issuer first. An API token is no
// session: it could otherwise be traded for fresh ones for ever.
func (g *Gate) signedIn(serve func(http.ResponseWriter, *http.Request, iam.Caller) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := g.Identify(r)
		if t := g.control.Global().TokenByHash(hash(Credential(r))); err != nil || t == nil || !t.Session {
			http.Redirect(w, r, "/auth/login?next="+url.QueryEscape(r.URL.Path), http.StatusSeeOther)
			return nil //nolint:nilerr // signing in is the answer to a bad session
		}
		return serve(w, r, caller)
	}
}

func (g *Gate) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || g.oidc != nil && strings.HasPrefix(g.oidc.PublicURL, "https:"),
	})
}

func (g *Gate) login(w http.ResponseWriter, r *http.Request) error {
	config, err := g.oidc.config(r.Context())
	if err == nil {
		g.sendToIssuer(w, r, config, r.FormValue("next"))
	}
	return err
}

// sendToIssuer starts the code flow with PKCE. What the callback needs waits in a cookie, so
// that any replica can finish the flow.
func (g *Gate) sendToIssuer(w http.ResponseWriter, r *http.Request, config *oauth2.Config, next string) {
	flow := url.Values{
		"state": {rand.Text()}, "nonce": {rand.Text()}, "verifier": {oauth2.GenerateVerifier()}, "next": {next}, "scope": config.Scopes,
	}
	g.setCookie(w, r, loginCookie, flow.Encode(), loginLife)
	to := config.AuthCodeURL(flow.Get("state"), oauth2.S256ChallengeOption(flow.Get("verifier")), oauth2.SetAuthURLParam("nonce", flow.Get("nonce")))
	http.Redirect(w, r, to, http.StatusSeeOther)
}

// scopeRefused starts again without "groups" if asking for it was Berth's own choice. Keycloak
// lists the scopes of a whole realm, and refuses those that the client has not been given.
func (g *Gate) scopeRefused(w http.ResponseWriter, r *http.Request, config *oauth2.Config, flow url.Values) error {
	if len(g.oidc.Scopes) > 0 || slices.Equal(flow["scope"], basicScopes) {
		return problem.New(problem.KindUnauthenticated,
			"The issuer refused the sign-in: invalid_scope. An operator can choose other scopes than %q with --oidc-scopes.",
			problem.Clip(strings.Join(flow["scope"], ",")))
	}
	g.log.Warn("the OIDC issuer refused the scope groups, so the sign-in goes on without it; --oidc-scopes chooses the scopes")
	config.Scopes = basicScopes
	g.sendToIssuer(w, r, config, flow.Get("next"))
	return nil
}

// localPath matches what may follow a sign-in. Nothing that it matches leads to another host.
var localPath = regexp.MustCompile(`^/[a-z][-\w/.?=&%]*$`)

func (g *Gate) callback(w http.ResponseWriter, r *http.Request) error {
	var flow url.Values
	if cookie, err := r.Cookie(loginCookie); err == nil {
		flow, _ = url.ParseQuery(cookie.Value) // a broken one has no state
	}
	g.setCookie(w, r, loginCookie, "", -time.Second)
	if flow.Get("state") == "" || flow.Get("nonce") == "" || flow.Get("state") != r.FormValue("state") {
		return problem.New(problem.KindUnauthenticated, "This sign-in was started in another browser, or more than ten minutes ago. Start again.")
	}
	config, err := g.oidc.config(r.Context())
	switch refusal := r.FormValue("error"); {
	case err != nil:
		return err
	case refusal == "invalid_scope":
		return g.scopeRefused(w, r, config, flow)
	case refusal != "":
		return problem.New(problem.KindUnauthenticated, "The issuer refused the sign-in: %s.", problem.Clip(refusal))
	}
	tokens, err := config.Exchange(withClient(r.Context()), r.FormValue("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if err != nil {
		g.log.Warn("the OIDC issuer did not accept a code", "cause", exchangeFailure(err))
		return problem.New(problem.KindUnauthenticated, "The issuer did not accept the sign-in. Start again.")
	}
	caller, err := g.oidc.signIn(r.Context(), tokens, flow.Get("nonce"))
	if err != nil {
		return err
	}
	secret, t := NewToken(caller, "browser session")
	t.Session = true
	if err := g.act(r, caller, "berth.signin.browser", func(tx *global.Tx) error {
		_, err := tx.IssueToken(t, sessionLife)
		return err
	}); err != nil {
		return err
	}
	g.setCookie(w, r, sessionCookie, secret, sessionLife)
	http.Redirect(w, r, LocalPath(flow.Get("next")), http.StatusSeeOther)
	return nil
}

// exchangeFailure keeps the issuer's own description out of the log, since some repeat the client secret in it.
func exchangeFailure(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return refusal.Response.Status + " " + refusal.ErrorCode
	}
	return err.Error()
}

// HasOIDC reports whether /auth/login is served.
func (g *Gate) HasOIDC() bool { return g.oidc != nil }

// LocalPath returns next if it is a path on this server, and otherwise the home page.
func LocalPath(next string) string {
	if localPath.MatchString(next) {
		return next
	}
	return "/"
}

// SignIn has the browser send a token from now on, if the token is good.
func (g *Gate) SignIn(w http.ResponseWriter, r *http.Request, token string) error {
	withToken := r.Clone(r.Context())
	withToken.Header.Set("Authorization", "Bearer "+token)
	_, err := g.Identify(withToken)
	if err == nil {
		g.setCookie(w, r, sessionCookie, strings.TrimSpace(token), sessionLife)
	}
	return err
}

// SignOut ends the browser's session. An API token that it signed in with stays good.
func (g *Gate) SignOut(w http.ResponseWriter, r *http.Request) error {
	g.setCookie(w, r, sessionCookie, "", -time.Second)
	t := g.control.Global().TokenByHash(hash(Credential(r)))
	if t == nil || !t.Session || t.Revoked {
		return nil
	}
	return g.act(r, iam.Caller{Member: t.Member}, "berth.signin.logout", func(tx *global.Tx) error { return tx.RevokeToken(t.ID) })
}

// logout revokes the token that the request carries.
func (g *Gate) logout(w http.ResponseWriter, r *http.Request) error {
	caller, err := g.Identify(r)
	g.setCookie(w, r, sessionCookie, "", -time.Second)
	if t := g.control.Global().TokenByHash(hash(Credential(r))); t != nil && err == nil {
		err = g.act(r, caller, "berth.signin.logout", func(tx *global.Tx) error { return tx.RevokeToken(t.ID) })
	}
	if err == nil {
		show(w, http.StatusOK, page{Title: "Signed out", Message: "You are signed out."})
	}
	return err
}
