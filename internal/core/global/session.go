package global

import (
	"slices"
	"time"
)

// maxSessions is how many browsers one token can have signed in.
const maxSessions = 20

// Token returns the one with an id, or nil.
func (s *State) Token(id string) *Token { return s.tokens.Get(id) }

// OpenSession is IssueToken for a browser. The oldest of a token's sessions make way for it.
func (tx *Tx) OpenSession(t Token, life time.Duration) {
	t.Session = true
	siblings := slices.DeleteFunc(tx.Tokens(), func(other *Token) bool {
		return !other.Session || other.FromIssuer() || other.Member != t.Member || other.Parent != t.Parent
	})
	for _, old := range siblings[:max(0, len(siblings)-maxSessions+1)] {
		tx.delete(old)
	}
	tx.storeToken(t, life)
}

// FromIssuer reports whether the token is a session that began at the OIDC issuer, and not with another token.
func (t *Token) FromIssuer() bool { return t.Session && t.Parent == "" && t.OperatorProof == "" }
