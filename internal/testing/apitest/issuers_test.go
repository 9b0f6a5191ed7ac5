package apitest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/server"
)

// issuer is an OpenID Connect issuer with the habits of some product.
type issuer struct {
	path string
	// listed is what discovery gives as scopes_supported.
	listed []string
	// groupsScope is "needed" for any groups to be sent, "refused" by a redirect, or else answered with an error page.
	groupsScope string
	// token is added to an ID token that has a subject and an address. Without userInfo, that endpoint fails.
	token, userInfo jwt.MapClaims
}

func (i issuer) start(t *testing.T) string {
	keys, err := mockoidc.DefaultKeypair()
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	answer := func(w http.ResponseWriter, body jwt.MapClaims) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	}
	mux.HandleFunc(i.path+"/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, jwt.MapClaims{
			"issuer": s.URL + i.path, "scopes_supported": i.listed, "jwks_uri": s.URL + "/keys",
			"authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token", "userinfo_endpoint": s.URL + "/userinfo",
		})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		set, _ := keys.JWKS()
		_, _ = w.Write(set)
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"state": {r.FormValue("state")}, "code": {r.URL.RawQuery}}
		if asked := slices.Contains(strings.Fields(r.FormValue("scope")), "groups"); asked && i.groupsScope == "refused" {
			back.Set("error", "invalid_scope")
		} else if asked && i.groupsScope != "needed" {
			http.Error(w, "some of the scopes are invalid", http.StatusBadRequest)
			return
		}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		asked, _ := url.ParseQuery(r.FormValue("code"))
		claims := jwt.MapClaims{
			"iss": s.URL + i.path, "aud": "berth", "exp": time.Now().Add(time.Hour).Unix(),
			"nonce": asked.Get("nonce"), "sub": "1", "email": "dev@example.com",
		}
		maps.Copy(claims, i.token)
		if i.groupsScope == "needed" && !strings.Contains(asked.Get("scope"), "groups") {
			delete(claims, "groups")
		}
		signed, _ := keys.SignJWT(claims)
		answer(w, jwt.MapClaims{"id_token": signed, "access_token": "access", "token_type": "Bearer"})
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, r *http.Request) {
		if i.userInfo == nil || r.Header.Get("Authorization") != "Bearer access" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		answer(w, i.userInfo)
	})
	return s.URL + i.path
}

func TestSignInAtIssuersOfEveryHabit(t *testing.T) {
	t.Parallel()
	type claims = jwt.MapClaims
	const research = `["group:research"]`
	var (
		basic, all = []string{"openid", "email"}, []string{"openid", "email", "groups"}
		groups     = []string{"research"}
		verified   = claims{"email_verified": true}
		full       = claims{"email_verified": true, "groups": groups}
		bare       = claims{"sub": "1"}
		fullInfo   = claims{"sub": "1", "email": "dev@example.com", "email_verified": true, "groups": groups}
	)
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a claim's source was followed") }))
	defer source.Close()
	overage := claims{"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": source.URL}}}

	for name, c := range map[string]struct {
		issuer
		scopes           []string
		assume, noGroups bool
		groups, refusal  string
	}{
		"Google": {
			issuer: issuer{listed: basic, token: verified, userInfo: bare},
		},
		"Dex": {
			issuer: issuer{listed: all, groupsScope: "needed", token: full}, groups: research,
		},
		"no list of scopes": {
			issuer: issuer{groupsScope: "needed", token: full}, groups: research,
		},
		"Okta's thin token": {
			issuer: issuer{listed: all, groupsScope: "needed", userInfo: fullInfo}, groups: research,
		},
		"Okta's unlisted scope": {
			issuer: issuer{path: "/oauth2/default", listed: basic, groupsScope: "needed", token: full}, groups: research,
		},
		"Keycloak's scope is not ours": {
			issuer: issuer{listed: all, groupsScope: "refused", token: full}, groups: research,
		},
		"the operator's scopes": {
			issuer: issuer{listed: all, groupsScope: "refused"}, scopes: all, refusal: "--oidc-scopes",
		},
		"Entra": {
			issuer: issuer{listed: basic, userInfo: bare}, refusal: "--oidc-assume-email-verified",
		},
		"Entra, assumed": {
			issuer: issuer{listed: basic, token: claims{"groups": groups}}, assume: true, groups: research,
		},
		"Entra's overage": {
			issuer: issuer{listed: basic, token: overage, userInfo: bare}, assume: true, refusal: "too many groups",
		},
		"Entra's hasgroups": {
			issuer: issuer{listed: basic, token: claims{"hasgroups": true}, userInfo: bare}, assume: true, refusal: "too many",
		},
		"overage, doing without groups": {
			issuer: issuer{listed: all, token: overage}, assume: true, noGroups: true,
		},
		"true as a string": {
			issuer: issuer{listed: basic, token: claims{"email_verified": "true"}, userInfo: bare},
		},
		"false as a string": {
			issuer: issuer{listed: basic, token: claims{"email_verified": "False"}, userInfo: fullInfo}, assume: true, refusal: "no verified",
		},
		"the address only in UserInfo": {
			issuer: issuer{listed: basic, token: claims{"email": nil}, userInfo: fullInfo}, groups: research,
		},
		"another address is verified": {
			issuer: issuer{listed: basic, token: claims{"email": "b@example.com"}, userInfo: fullInfo}, refusal: "email_verified",
		},
		"UserInfo is about another user": {
			issuer: issuer{listed: basic, token: claims{"sub": "2"}, userInfo: fullInfo}, refusal: "another user",
		},
		"UserInfo fails": {
			issuer: issuer{listed: basic, token: verified}, refusal: "UserInfo could not be read",
		},
		"groups that are no names": {
			issuer: issuer{listed: basic, token: claims{"groups": []int{1}}}, assume: true, refusal: "not a list of names",
		},
	} {
		t.Run(name, func(t *testing.T) {
			oidc := auth.OIDC{Issuer: c.start(t), ClientID: "berth", Scopes: c.scopes, AssumeEmailVerified: c.assume}
			if !c.noGroups {
				oidc.GroupsClaim = "groups"
			}
			br := newBrowser(start(t, server.Config{Sandbox: true, OIDC: oidc}))
			if end := br.open("/auth/login?next=/berth/v1/whoami", nil); c.refusal != "" {
				end.refused(401, c.refusal)
			} else {
				end.has("member", "user:dev@example.com", "groups", c.groups)
			}
		})
	}
}
