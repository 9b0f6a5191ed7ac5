package zone

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"

	"github.com/berth/berth/internal/base/problem"
)

// GuestConfigKind is the kind of a GuestConfig.
const GuestConfigKind = "guestConfig"

// MaxGuestBytes bounds the distinct guest configurations of one project in a zone.
// A stopped instance holds no host, so nothing else would.
const MaxGuestBytes = 256 << 20

// GuestConfig is a Launch.Guest, stored once for all of a project's instances that have it.
// It lasts as long as the last of them.
type GuestConfig struct {
	Project string `json:"project"`
	// Digest is the document's SHA-256.
	Digest   string          `json:"digest"`
	Document json.RawMessage `json:"document"`
}

// Identity implements record.Record.
func (g *GuestConfig) Identity() (kind, key string) { return GuestConfigKind, g.key() }

func (g *GuestConfig) key() string { return g.Project + "/" + g.Digest }

func (in *Instance) guestKey() string { return in.Project + "/" + in.GuestDigest }

// SetGuest sets Guest with its digest, so that the instances of a bulk request need not each work it out.
// The document must be spelled as json.Marshal would, since that is how it is stored.
func (l *Launch) SetGuest(document json.RawMessage) {
	l.Guest, l.GuestDigest = document, digest(document)
}

func digest(document json.RawMessage) string {
	sum := sha256.Sum256(document)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// GuestOf returns the Guest that an instance was launched with, which the caller must not change.
func (s *State) GuestOf(in *Instance) json.RawMessage {
	if g := s.guestConfigs.Get(in.guestKey()); g != nil {
		return g.Document
	}
	return in.Guest
}

// detachGuest has a new instance refer to its Guest. It returns the record referred to, which may not be stored yet, or nil.
func (s *State) detachGuest(in *Instance) (*GuestConfig, error) {
	if len(in.Guest) > 0 && in.GuestDigest == "" {
		in.SetGuest(in.Guest)
	}
	document := in.Guest
	in.Guest = nil
	if known := s.guestConfigs.Get(in.guestKey()); known != nil || len(document) == 0 {
		return known, nil
	}
	if s.guestBytes.Get(in.Project)+len(document) > MaxGuestBytes {
		return nil, problem.New(problem.KindQuota,
			"The properties of project %s's instances in zone %s would come to more than the limit of %d MiB. Delete some, stopped ones too.",
			in.Project, s.Name, MaxGuestBytes>>20)
	}
	return &GuestConfig{Project: in.Project, Digest: in.GuestDigest, Document: document}, nil
}

// deleteInstance also deletes a guest configuration that no other instance has.
func (tx *Tx) deleteInstance(in *Instance) {
	tx.delete(in)
	if g := tx.guestConfigs.Get(in.guestKey()); g != nil && tx.guestUses.Get(g.key()) == 0 {
		tx.delete(g)
	}
}

func (s *State) indexGuestConfig(g *GuestConfig, present bool) {
	total := s.guestBytes.Get(g.Project) + (2*btoi(present)-1)*len(g.Document)
	s.guestBytes.Keep(g.Project, total, total > 0)
}

// GuestUses returns how many instances have a guest configuration.
func (s *State) GuestUses(g *GuestConfig) int { return s.guestUses.Get(g.key()) }
