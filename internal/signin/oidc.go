package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/berth/berth/internal/iam"
	"github.com/berth/berth/internal/problem"
)

// OIDC is how Berth reaches an OpenID Connect issuer.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// PublicURL is where browsers reach Berth. The issuer sends them back to its /auth/callback.
	PublicURL   string
	Scopes      []string
	GroupsClaim string
}

// provider discovers the issuer at first use, so that Berth starts while the issuer is down.
type provider struct {
	OIDC
	found atomic.Pointer[oidc.Provider]
}

func withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second})
}

func (p *provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if found := p.found.Load(); found != nil {
		return found, nil
	}
	found, err := oidc.NewProvider(withClient(ctx), p.Issuer)
	if err != nil {
		return nil, fmt.Errorf("reach the OIDC issuer: %w", err)
	}
	p.found.Store(found)
	return found, nil
}

func (p *provider) config(ctx context.Context) (*oauth2.Config, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), Scopes: p.Scopes, RedirectURL: p.PublicURL + "/auth/callback",
	}, nil
}

// verify checks an ID token's signature, issuer, audience and expiry, and its nonce if one is given.
func (p *provider) verify(ctx context.Context, raw, nonce string) (iam.Caller, error) {
	refuse := func(why any) (iam.Caller, error) {
		return iam.Caller{}, problem.New(problem.KindUnauthenticated, "The ID token was refused: %s.", problem.Clip(fmt.Sprint(why)))
	}
	found, err := p.discover(ctx)
	if err != nil {
		return iam.Caller{}, err
	}
	token, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return refuse(err)
	}
	if nonce != "" && token.Nonce != nonce {
		return refuse("it was issued for another sign-in")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return refuse(err)
	}
	var email string
	_ = json.Unmarshal(claims["email"], &email) // an absent or odd one is refused next
	member, err := iam.ParsePrincipal("user:" + email)
	if verified := string(claims["email_verified"]); err != nil || verified == "false" || verified == `"false"` {
		return refuse("it has no verified email address")
	}
	groups := make([]string, 1)
	if json.Unmarshal(claims[p.GroupsClaim], &groups) != nil && json.Unmarshal(claims[p.GroupsClaim], &groups[0]) != nil {
		groups = nil
	}
	caller := iam.Caller{Member: member}
	for _, group := range groups {
		caller.Groups = append(caller.Groups, "group:"+group)
	}
	return caller, nil
}
