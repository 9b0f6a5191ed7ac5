package iam

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// A member has one spelling, which JSON and the database can hold.
func FuzzMember(f *testing.F) {
	for _, seed := range []string{"user:Dev@Example.com", "serviceAccount:a@b", "group:Équipe 1", "allUsers"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		member, err := ParseMember(text)
		if err != nil {
			return
		}
		if again, err := ParseMember(member); again != member || err != nil || !utf8.ValidString(member) || strings.ContainsFunc(member, unicode.IsControl) {
			t.Errorf("%q is %q, and then %q, %v", text, member, again, err)
		}
	})
}
