package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/iam"
)

// OIDC is how Berth reaches an OpenID Connect issuer.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// PublicURL is where browsers reach Berth. The issuer sends them back to its /auth/callback.
	PublicURL string
	// Scopes are asked for as they are. Without any, Berth chooses those that the issuer knows.
	Scopes []string
	// GroupsClaim is empty to do without groups.
	GroupsClaim string
	// AssumeEmailVerified accepts an address of which the issuer says neither that it is verified nor that it is not.
	AssumeEmailVerified bool
}

// provider discovers the issuer at first use, so that Berth starts while the issuer is down.
type provider struct {
	OIDC
	found atomic.Pointer[oidc.Provider]
	log   *slog.Logger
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
		ClientID: p.ClientID, ClientSecret: p.ClientSecret,
		Endpoint: found.Endpoint(), Scopes: p.scopes(found), RedirectURL: p.PublicURL + "/auth/callback",
	}, nil
}

// basicScopes are those that every issuer knows.
var basicScopes = []string{oidc.ScopeOpenID, "email"}

// oktaCustomServer matches the issuers that leave an operator's own scopes out of discovery unless told to list them.
var oktaCustomServer = regexp.MustCompile(`^https?://[^/]+/oauth2/[^/]+$`)

// scopes adds "groups" only where the issuer may know it. Dex and Okta send no groups without
// it, while Google and Entra answer it with an error page of their own.
func (p *provider) scopes(found *oidc.Provider) []string {
	if len(p.Scopes) > 0 {
		return p.Scopes
	}
	var discovery struct {
		Scopes []string `json:"scopes_supported"`
	}
	_ = found.Claims(&discovery) // a list that cannot be read is like none
	mayKnow := len(discovery.Scopes) == 0 || slices.Contains(discovery.Scopes, "groups") || oktaCustomServer.MatchString(p.Issuer)
	if mayKnow && p.GroupsClaim != "" {
		return slices.Concat(basicScopes, []string{"groups"})
	}
	return basicScopes
}

// verify checks an ID token's signature, issuer, audience and expiry.
func (p *provider) verify(ctx context.Context, raw string) (*oidc.IDToken, claims, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	var said claims
	token, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&said)
	}
	if err != nil {
		return nil, nil, refusef("%s", problem.Clip(err.Error()))
	}
	return token, said, nil
}

// bearer returns whom an ID token stands for by itself. With no access token, UserInfo cannot be asked.
func (p *provider) bearer(ctx context.Context, raw string) (iam.Caller, error) {
	_, said, err := p.verify(ctx, raw)
	if err != nil {
		return iam.Caller{}, err
	}
	return p.caller(said)
}

// signIn returns whom the tokens of a code flow stand for.
func (p *provider) signIn(ctx context.Context, tokens *oauth2.Token, nonce string) (iam.Caller, error) {
	raw, _ := tokens.Extra("id_token").(string)
	token, said, err := p.verify(ctx, raw)
	if err != nil {
		return iam.Caller{}, err
	}
	if token.Nonce != nonce {
		return iam.Caller{}, refusef("it was issued for another sign-in")
	}
	lacksGroups := p.GroupsClaim != "" && !said.has(p.GroupsClaim)
	if said.has(emailClaim) && said.has(verifiedClaim) && !lacksGroups {
		return p.caller(said)
	}
	info, err := p.userInfo(ctx, tokens, token.Subject)
	switch {
	case err == nil:
		said.fillFrom(info)
	case lacksGroups:
		return iam.Caller{}, refusef("it lists no groups, and %v. Start again, or have an operator put the groups in the ID token, "+
			"or do without them with --oidc-groups-claim=''", err)
	default:
		p.log.Warn("only the ID token tells of a user's email address", "cause", err)
	}
	return p.caller(said)
}

// userInfo returns what the issuer's UserInfo says of a subject, or nothing if the issuer has none.
func (p *provider) userInfo(ctx context.Context, tokens *oauth2.Token, subject string) (said claims, err error) {
	found, err := p.discover(ctx)
	if err != nil || found.UserInfoEndpoint() == "" {
		return nil, err
	}
	info, err := found.UserInfo(withClient(ctx), oauth2.StaticTokenSource(tokens))
	switch {
	case err != nil || info.Claims(&said) != nil:
		// The library's error holds the issuer's answer, which may repeat the access token.
		return nil, errors.New("the issuer's UserInfo could not be read")
	case info.Subject != subject:
		return nil, errors.New("the issuer's UserInfo is about another user")
	}
	return said, nil
}
