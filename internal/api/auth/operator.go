package auth

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// OperatorFile is the name of the operator token's file in the data folder.
const OperatorFile = "operator.token"

// OperatorToken is the one token that no policy limits.
type OperatorToken struct {
	path string // empty if the token came from the environment
	seen atomic.Pointer[reading]
}

type reading struct {
	hash, id string
	at       time.Time
}

// shortestIdentified is the length below which an operator token might be guessed.
const shortestIdentified = 32

// operatorID tells one operator token from the next, so that a list can show which sessions ended with the old one.
// It is stored with them, and a reader of the database could test guesses against it. So a short token has none.
func operatorID(secret string) string {
	if len(secret) < shortestIdentified {
		return ""
	}
	return "operator-" + hash("id of " + secret)[:16]
}

// LoadOperatorToken uses the given token if there is one. Otherwise it uses the data
// folder's file, which it makes if need be.
func LoadOperatorToken(dir, given string) (*OperatorToken, error) {
	t := &OperatorToken{}
	if given = strings.TrimSpace(given); given != "" {
		t.seen.Store(&reading{hash: hash(given), id: operatorID(given)})
		return t, nil
	}
	t.path = filepath.Join(dir, OperatorFile)
	err := t.read()
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = ResetOperatorToken(dir); err == nil {
			err = t.read()
		}
	}
	return t, err
}

// ResetOperatorToken writes a new token to the data folder, and returns it. A running
// server takes it at once, and drops the old one within a second.
func ResetOperatorToken(dir string) (string, error) {
	file, err := os.CreateTemp(dir, OperatorFile+".*") // mode 0600
	if err != nil {
		return "", err
	}
	secret := newSecret()
	_, err = file.WriteString(secret + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return secret, os.Rename(file.Name(), filepath.Join(dir, OperatorFile))
}

func (t *OperatorToken) read() error {
	data, err := os.ReadFile(t.path)
	secret := strings.TrimSpace(string(data))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty; run 'berth tokens reset-operator'", t.path)
	}
	if err == nil {
		t.seen.Store(&reading{hash: hash(secret), id: operatorID(secret), at: time.Now()})
	}
	return err
}

func (t *OperatorToken) matches(sum string) bool {
	return t.satisfies(func(own *reading) bool { return equal(sum, own.hash) })
}

func (t *OperatorToken) hasID(id string) bool {
	return t.satisfies(func(own *reading) bool { return own.id == id })
}

// proves reports whether a session with this secret was opened with the token as it now is.
func (t *OperatorToken) proves(proof, sessionSecret string) bool {
	return t.satisfies(func(own *reading) bool { return equal(proof, proofOf(own.hash, sessionSecret)) })
}

// proofOf mixes in the session's secret, which is not stored, so that a reader of the database cannot test guesses at the token.
func proofOf(tokenHash, sessionSecret string) string { return hash(sessionSecret + tokenHash) }

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// satisfies tests the token, which it reads again if the test fails or the last reading is old.
func (t *OperatorToken) satisfies(test func(*reading) bool) bool {
	if last := t.seen.Load(); t.path != "" && (!test(last) || time.Since(last.at) > time.Second) {
		_ = t.read() // if the file has gone, the last token read stands
	}
	return test(t.seen.Load())
}
