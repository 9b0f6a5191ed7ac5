// Package record owns the plumbing that every scope's state shares: ordered
// copy-on-write tables, the changes that a decision makes to them, and the
// documents that those changes are stored as.
package record

import (
	"hash/fnv"
	"strconv"

	"github.com/berth/berth/internal/base/timeline"
)

// Record is an immutable domain document. To change one, put a changed copy.
type Record interface {
	// Identity returns the record's kind and its key within that kind. Both are stored.
	Identity() (kind, key string)
}

// Redactor is a record with something in it that the audit log must not show.
type Redactor interface {
	Redacted() Record
}

// Change replaces Old with New. New is nil for a deletion, and Old for a creation.
// Applying a change does not need Old.
type Change struct {
	Kind, Key string
	Old, New  Record
}

// Put returns the change that stores r.
func Put(r Record) Change {
	kind, key := r.Identity()
	return Change{Kind: kind, Key: key, New: r}
}

// Delete returns the change that removes r.
func Delete(r Record) Change {
	kind, key := r.Identity()
	return Change{Kind: kind, Key: key}
}

// Meta is what every named resource has.
type Meta struct {
	Project     string        `json:"project"`
	Name        string        `json:"name"`
	ID          uint64        `json:"id,string"`
	Created     timeline.Time `json:"created"`
	Description string        `json:"description,omitempty"`
}

// Key returns the resource's key among its kind.
func (m *Meta) Key() string { return m.Project + "/" + m.Name }

// Common returns m, so that generic code can reach it.
func (m *Meta) Common() *Meta { return m }

// IDs is a repeatable stream of resource ids, started from a seed.
type IDs uint64

// Next returns an id that is positive as an int64.
func (s *IDs) Next() uint64 {
	*s += 0x9e3779b97f4a7c15
	return mix(uint64(*s))
}

// DerivedID returns the id of something that is not stored, from what names it.
func DerivedID(parent uint64, name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return mix(parent ^ h.Sum64())
}

// ParseID reports whether a name is in fact a numeric id. No name starts with a digit.
func ParseID(name string) (uint64, bool) {
	if name == "" || name[0] > '9' {
		return 0, false
	}
	id, err := strconv.ParseUint(name, 10, 64)
	return id, err == nil
}

// mix is SplitMix64's finalizer.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return (x^x>>31)>>1 | 1<<60
}
