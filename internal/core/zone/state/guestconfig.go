package state

import (
	"encoding/json"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/core/zone/model"
)

// GuestOf returns the Guest that an instance was launched with, which the caller must not change.
func (s *State) GuestOf(in *model.Instance) json.RawMessage {
	if g := GuestConfigs.In(s).Get(in.GuestKey()); g != nil {
		return g.Document
	}
	return nil
}

func (s *State) indexGuestConfig(g *model.GuestConfig, present bool) {
	total := s.Index.GuestBytes.Get(g.Project) + bit.Sign(present)*len(g.Document)
	s.Index.GuestBytes.Keep(g.Project, total, total > 0)
}

// GuestUses returns how many instances have a guest configuration.
func (s *State) GuestUses(g *model.GuestConfig) int { return s.Index.GuestUses.Get(g.Key()) }
