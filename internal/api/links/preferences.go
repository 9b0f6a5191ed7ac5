package links

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/notice"
)

const (
	preferencesPath = Prefix + "notices"
	maxForm         = 16 << 10
)

//go:embed preferences.html
var preferencesHTML string

var preferencesPage = template.Must(template.New("preferences").Parse(preferencesHTML))

// PreferencesPath returns the path at which whoever reads an address's mail chooses its notices.
func PreferencesPath(g *global.State, address string) string {
	return preferencesPath + "?" + url.Values{"address": {address}, "key": {signature(g, address)}}.Encode()
}

func signature(g *global.State, address string) string {
	mac := hmac.New(sha256.New, []byte(g.Installation().Secret))
	mac.Write([]byte("notice preferences\x00" + address))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// preferences changes nothing on a GET, since mail scanners follow every link.
func (s server) preferences(w http.ResponseWriter, r *http.Request) error {
	address, key := r.URL.Query().Get("address"), r.URL.Query().Get("key")
	if !hmac.Equal([]byte(key), []byte(signature(s.control.Global(), address))) {
		return errBadLink
	}
	access, err := s.admit(r, address, "berth.notices.setPreferences")
	if err != nil {
		return err
	}
	if r.Method != http.MethodPost {
		return showPreferences(w, access.World.Global, address, false)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	off, err := kindsTurnedOff(r)
	if err != nil {
		return err
	}
	set := func(tx *global.Tx) error { return tx.SetPreferences(address, []string{global.AllKinds}, off) }
	if err := access.ChangeGlobal(r.Context(), set); err != nil {
		return err
	}
	return showPreferences(w, s.control.Global(), address, true)
}

// kindsTurnedOff reads the page's form, or the one-click POST of RFC 8058.
func kindsTurnedOff(r *http.Request) ([]string, error) {
	switch {
	case r.PostFormValue("List-Unsubscribe") == "One-Click":
		return []string{global.AllKinds}, nil
	case r.PostForm.Has("save"):
		return slices.DeleteFunc(notice.Names(), func(kind string) bool { return slices.Contains(r.PostForm["kind"], kind) }), nil
	}
	return nil, problem.New(problem.KindMalformed, "Send the page's form, or List-Unsubscribe=One-Click.")
}

func showPreferences(w http.ResponseWriter, g *global.State, address string, saved bool) error {
	type choice struct {
		*notice.Kind
		On bool
	}
	page := struct {
		Address string
		Saved   bool
		Choices []choice
	}{Address: address, Saved: saved}
	for _, kind := range notice.Kinds {
		page.Choices = append(page.Choices, choice{kind, g.Wants(address, kind.Name)})
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'")
	return preferencesPage.Execute(w, page)
}
