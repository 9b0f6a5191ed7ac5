package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/state/control"
)

const (
	// onceField holds a random word that is new each time that a form is drawn.
	onceField = "once"
	// outcomeCookie takes the key of a form's outcome to the page that shows it.
	outcomeCookie = "berth_outcome"
)

// outcome is what came of a form.
type outcome struct {
	// To is the page that follows, and that shows the rest.
	To    string   `json:"to"`
	Notes []string `json:"notes,omitempty"`
	// Secret is shown this once.
	Secret *snippet `json:"secret,omitempty"`
}

// once serves a posted form unless the very same has been carried out, and then gives the same answer again.
// It comes before anything is looked up, since the first may have deleted what the URL names.
func (c *call) once(serve func(*call) error) error {
	word := cmp.Or(c.r.PostFormValue(onceField), rand.Text())
	key := control.SubmissionKey(sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", word, c.Caller.Member, c.r.URL.RequestURI(), c.r.PostForm.Encode())))
	var failure error
	stored, err := c.control.Submit(c.r.Context(), key, func(ctx context.Context) (stored []byte) {
		c.r = c.r.WithContext(ctx)
		if failure = serve(c); c.done != nil {
			stored, _ = json.Marshal(c.done) // it is only text
		}
		return stored
	})
	if stored == nil {
		return cmp.Or(failure, err)
	}
	var done outcome
	if err := json.Unmarshal(stored, &done); err != nil {
		return err
	}
	if done.Notes != nil || done.Secret != nil {
		c.gate.SetCookie(c.w, c.r, outcomeCookie, "/", hex.EncodeToString(key[:]), time.Minute)
	}
	return c.redirect(done.To, nil)
}

// lastOutcome returns that of the form which has just led to this page, and only this once.
func (c *call) lastOutcome() (done *outcome) {
	cookie, err := c.r.Cookie(outcomeCookie)
	if err != nil || c.Access == nil || c.r.Method != http.MethodGet {
		return nil
	}
	key, err := hex.DecodeString(cookie.Value)
	if err != nil || len(key) != len(control.SubmissionKey{}) {
		return nil
	}
	stored, err := c.control.SubmissionOutcome(c.r.Context(), control.SubmissionKey(key))
	if err != nil || json.Unmarshal(stored, &done) != nil {
		return nil
	}
	if path, _, _ := strings.Cut(done.To, "?"); path != c.r.URL.EscapedPath() {
		return nil
	}
	c.gate.SetCookie(c.w, c.r, outcomeCookie, "/", "", 0)
	return done
}
