// Package shell owns writing words so that a POSIX shell reads them back as they are.
package shell

import (
	"regexp"
	"strings"
)

var needsNoQuotes = regexp.MustCompile(`^[-\w./:=,+@%]+$`)

// Quote returns a word in single quotes.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Join returns a command line, with quotes only round the words that need them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !needsNoQuotes.MatchString(word) {
			quoted[i] = Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}
