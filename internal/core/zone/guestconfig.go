package zone

import (
	"encoding/json"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// MaxGuestBytes bounds the distinct guest configurations of one project in a zone.
// A stopped instance holds no host, so nothing else would.
const MaxGuestBytes = 256 << 20

// GuestOf returns the Guest that an instance was launched with, which the caller must not change.
func (s *State) GuestOf(in *model.Instance) json.RawMessage {
	if g := GuestConfigs.In(s).Get(in.GuestKey()); g != nil {
		return g.Document
	}
	return nil
}

// detachGuest has a new instance refer to its Guest. It returns the record referred to, which may not be stored yet, or nil.
func (s *State) detachGuest(in *model.Instance) (*model.GuestConfig, error) {
	if len(in.Guest) > 0 && in.GuestDigest == "" {
		in.SetGuest(in.Guest)
	}
	document := in.Guest
	in.Guest = nil
	if known := GuestConfigs.In(s).Get(in.GuestKey()); known != nil || len(document) == 0 {
		return known, nil
	}
	if s.index.GuestBytes.Get(in.Project)+len(document) > MaxGuestBytes {
		return nil, problem.New(problem.KindQuota,
			"The properties of project %s's instances in zone %s would come to more than the limit of %d MiB. Delete some, stopped ones too.",
			in.Project, s.Name, MaxGuestBytes>>20)
	}
	return &model.GuestConfig{Project: in.Project, Digest: in.GuestDigest, Document: document}, nil
}

// deleteInstance also deletes a guest configuration that no other instance has.
func (tx *Tx) deleteInstance(in *model.Instance) {
	tx.delete(in)
	tx.dropUnusedGuest(in)
}

// keepGuest stores what detachGuest has returned, if it is not stored yet.
func (tx *Tx) keepGuest(g *model.GuestConfig) {
	if g != nil && GuestConfigs.In(tx).Get(g.Key()) == nil {
		tx.put(g)
	}
}

// dropUnusedGuest deletes the configuration that an instance had, unless some instance has it still.
func (tx *Tx) dropUnusedGuest(in *model.Instance) {
	if g := GuestConfigs.In(tx).Get(in.GuestKey()); g != nil && tx.index.GuestUses.Get(g.Key()) == 0 {
		tx.delete(g)
	}
}

func (s *State) indexGuestConfig(g *model.GuestConfig, present bool) {
	total := s.index.GuestBytes.Get(g.Project) + bit.Sign(present)*len(g.Document)
	s.index.GuestBytes.Keep(g.Project, total, total > 0)
}

// GuestUses returns how many instances have a guest configuration.
func (s *State) GuestUses(g *model.GuestConfig) int { return s.index.GuestUses.Get(g.Key()) }
