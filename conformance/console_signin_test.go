package conformance

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"

	"github.com/berth/berth/internal/testing/rig"
)

// issuerUsers is the one user of an issuer.
type issuerUsers struct{ storage.User }

func (u *issuerUsers) GetUserByID(string) *storage.User { return &u.User }
func (*issuerUsers) ExampleClientID() string            { return "" }

func (u *issuerUsers) GetUserByUsername(name string) *storage.User {
	if name != u.Username {
		return nil
	}
	return &u.User
}

// withIssuer serves an installation that signs in through ZITADEL's OpenID provider, which has a password form of its own.
func withIssuer(t *testing.T) *session {
	issuer := httptest.NewUnstartedServer(nil)
	address, issuerURL := "127.0.0.1:"+rig.Port(t), "http://"+issuer.Listener.Addr().String()
	users := &issuerUsers{storage.User{ID: "1", Username: "dev", Password: "secret", Email: "dev@example.com", EmailVerified: true}}
	clients := map[string]*storage.Client{"berth": storage.WebClient("berth", "shared", "http://"+address+"/auth/callback")}
	routes := exampleop.SetupServer(issuerURL, storage.NewStorageWithClients(users, clients), slog.New(slog.DiscardHandler), false)
	routes.Get("/favicon.ico", func(http.ResponseWriter, *http.Request) {})
	issuer.Config.Handler = routes
	issuer.Start()
	t.Cleanup(issuer.Close)
	process := rig.Start(t, []string{"BERTH_OPERATOR_TOKEN=" + rig.OperatorToken, "BERTH_OIDC_CLIENT_SECRET=shared"},
		"berth", "serve", "--listen="+address, "--data="+t.TempDir(), "--fleet=../examples/fleet.csv", "--oidc-issuer="+issuerURL, "--oidc-client-id=berth")
	s := asOperator(t, &rig.Berth{Process: process, URL: "http://" + address})
	s.url = "http://" + address
	s.run("berth projects create team-a && berth projects add-iam-policy-binding team-a --member=user:dev@example.com --role=roles/owner")
	return s
}

func (b *browser) logInAtIssuer() *browser {
	b.t.Helper()
	return b.front().fill("Username", "dev", "Password", "secret").press("Login")
}

// front gives the tab the keyboard.
func (b *browser) front() *browser {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	b.must(err)
	return b
}

func (b *browser) sessionCookie() string {
	b.t.Helper()
	all, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	b.must(err)
	for _, cookie := range all.Cookies {
		if cookie.Name == "berth_session" {
			return cookie.Value
		}
	}
	b.t.Fatal("there is no session")
	return ""
}

func TestConsoleSignsInAtAnIssuerFromTwoTabs(t *testing.T) {
	t.Parallel()
	const search = "/projects/team-a/reservations?filter=count%3E1+OR+a%2Bb"
	one := withIssuer(t).browser().open(search).press("Sign in with your organization")
	two := one.newTab().open("/projects/team-a/reservations/new").press("Sign in with your organization")
	one.logInAtIssuer().shows("dev@example.com", regexp.QuoteMeta(search)+"$")
	two.logInAtIssuer().shows("Create a reservation")

	two.fill("Name", "kept", "Description", "Typed before the session ended.")
	one.front().press("Sign out")
	two.front().press("Create").shows("Your session has ended")
	one.front().open("/auth/callback?state=stale&code=x").shows("That did not work").press("Sign in again").logInAtIssuer()
	two.front().press("Continue").press("Create").shows("kept .* Description Typed before the session ended")
}

func TestConsoleSessionIsNoTokenAndEnds(t *testing.T) {
	t.Parallel()
	s, _ := production(t, "--fleet=../examples/fleet.csv")
	s.run("berth projects create team-a && berth projects add-iam-policy-binding team-a --member=user:dev@example.com --role=roles/owner")
	issue := func() string {
		return squeeze(s.run("berth tokens create user:dev@example.com --description=laptop").stdout)
	}
	token := issue()
	b := s.browser().withoutJavaScript().open("/").signIn(token)
	cookie := b.sessionCookie()
	if strings.Contains(cookie, token) {
		t.Error("the cookie holds the token")
	}
	status := "curl -s -o /dev/null -w '%{http_code}' -b berth_session=" + cookie + " " + s.url + "/projects/team-a"
	s.run(status).is("200")
	b.press("Sign out")
	s.run(status).is("401")

	b.signIn(token).press("Create request").fill("Name", "kept", "Number", "3", "Dense", "")
	s.run("berth tokens revoke $(berth tokens list --filter=description=laptop --format='value(id)')")
	b.press("Create").shows("Your session has ended").fill("Token", token).press("Continue").shows("revoked")
	b.fill("Token", issue()).press("Continue").shows("create --project=team-a kept .*--total-count=3").hides("DENSE")
	s.run("berth requests list --format=json").is("[]")
	b.press("Create").shows("kept Pending approval")
}

func TestConsoleShowsNarrowAndWideRolesWhatIsTheirs(t *testing.T) {
	t.Parallel()
	s, _ := production(t, "--fleet=../examples/fleet.csv")
	s.with("CLOUDSDK_CORE_PROJECT=team-a", "CLOUDSDK_COMPUTE_ZONE="+zone).run(`berth projects create team-a && berth projects create team-b
		berth projects add-iam-policy-binding team-a --member=user:asker@example.com --role=roles/compute.futureReservationAdmin
		berth iam add-iam-policy-binding --member=user:auditor@example.com --role=roles/compute.viewer
		berth compute future-reservations create own --machine-type=` + a4x + ` --total-count=2 --start-time=+2d --duration=2d \
			--planning-status=SUBMITTED --reservation-mode=CALENDAR`)
	tokenOf := func(name string) string {
		return squeeze(s.run("berth tokens create user:" + name + "@example.com").stdout)
	}
	b := s.browser().open("/").signIn(tokenOf("asker")).shows("Coming up .* own 2 × ")
	b.press("Calendar").unfold("The bookings' figures").shows("team-a/own 2 hosts").press("team-a/own").shows("own Approved")
	b.press("Shrink").fill("Number", "1").press("Shrink").press("Shrink").shows("Number of instances 1")
	b.press("Sign out").signIn(tokenOf("auditor")).fill("Project", "team-b").press("Open").shows("team-b Running now")
}
