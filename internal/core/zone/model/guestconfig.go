package model

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
)

// GuestConfigKind is the kind of a GuestConfig.
const GuestConfigKind = "guestConfig"

// GuestConfig is a Launch.Guest, stored once for all of a project's instances that have it.
// It lasts as long as the last of them.
type GuestConfig struct {
	Project string `json:"project"`
	// Digest is the document's SHA-256.
	Digest   string          `json:"digest"`
	Document json.RawMessage `json:"document"`
}

// Identity implements record.Record.
func (g *GuestConfig) Identity() (kind, key string) { return GuestConfigKind, g.Key() }

// Key returns the text under which the configuration is stored.
func (g *GuestConfig) Key() string { return g.Project + "/" + g.Digest }

// Digest returns a document's SHA-256, in base64 that is safe in a key.
func Digest(document json.RawMessage) string {
	sum := sha256.Sum256(document)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
