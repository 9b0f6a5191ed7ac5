package console

import (
	"net/http"
	"net/url"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/gce"
)

func signIn(c *call) error {
	next := auth.LocalPath(c.r.FormValue("next"))
	if c.r.Method != http.MethodPost {
		return c.show(c.signInPage(next, ""))
	}
	err := c.gate.SignIn(c.w, c.r, c.r.PostFormValue("token"))
	if e := problem.As(err); e != nil {
		c.render(http.StatusUnauthorized, c.signInPage(next, gce.Message(e)))
		return nil
	}
	return c.redirect(next, err)
}

func (c *call) signInPage(next, refusal string) page {
	token := &field{
		Name: "token", Label: "Token", Kind: "password", Required: true, Error: refusal,
		Hint: "An operator issues one with 'berth tokens create'. The operator's own is in operator.token in the data folder.",
	}
	f := &form{Action: "/sign-in?next=" + url.QueryEscape(next), Submit: "Sign in", Fields: []*field{token}}
	p := page{Title: "Sign in", Narrow: true, Sections: []section{{Form: f}}}
	if c.gate.HasOIDC() {
		p.Actions = []link{{"Sign in with your organization", "/auth/login?next=" + url.QueryEscape(next)}}
	}
	return p
}
