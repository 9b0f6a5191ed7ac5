package global

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

const kindCalendarFeed = "calendarFeed"

// CalendarFeed lets whoever has a secret read a project's calendar.
type CalendarFeed struct {
	Project string `json:"project"`
	// Hash is the SHA-256 of the secret, which is not stored.
	Hash    string        `json:"hash"`
	Created timeline.Time `json:"created"`
}

// Identity implements record.Record.
func (f *CalendarFeed) Identity() (kind, key string) { return kindCalendarFeed, f.Project }

// Redacted implements record.Redactor.
func (f CalendarFeed) Redacted() record.Record {
	f.Hash = ""
	return &f
}

func hashOfFeedSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// OpensCalendarFeed reports whether a project has a feed with this secret.
func (s *State) OpensCalendarFeed(project, secret string) bool {
	hash, f := hashOfFeedSecret(secret), s.calendarFeeds.Get(project)
	return f != nil && subtle.ConstantTimeCompare([]byte(f.Hash), []byte(hash)) == 1
}

// CalendarFeed finds a project's feed.
func (s *State) CalendarFeed(project string) (*CalendarFeed, error) {
	if f := s.calendarFeeds.Get(project); f != nil {
		return f, nil
	}
	return nil, problem.NotFound("projects/" + project + "/calendarFeed")
}

// CreateCalendarFeed gives a project a feed, in place of any that it had.
func (tx *Tx) CreateCalendarFeed(project, secret string) *CalendarFeed {
	f := &CalendarFeed{Project: project, Hash: hashOfFeedSecret(secret), Created: tx.now}
	tx.put(f)
	return f
}

// RevokeCalendarFeed ends a project's feed.
func (tx *Tx) RevokeCalendarFeed(project string) error {
	f, err := tx.CalendarFeed(project)
	if err == nil {
		tx.delete(f)
	}
	return err
}
