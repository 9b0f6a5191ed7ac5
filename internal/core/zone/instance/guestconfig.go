package instance

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// MaxGuestBytes bounds the distinct guest configurations of one project in a zone.
// A stopped instance holds no host, so nothing else would.
const MaxGuestBytes = 256 << 20

// detachGuest has a new instance refer to its Guest. It returns the record referred to, which may not be stored yet, or nil.
func detachGuest(s *state.State, in *model.Instance) (*model.GuestConfig, error) {
	if len(in.Guest) > 0 && in.GuestDigest == "" {
		in.SetGuest(in.Guest)
	}
	document := in.Guest
	in.Guest = nil
	if known := state.GuestConfigs.In(s).Get(in.GuestKey()); known != nil || len(document) == 0 {
		return known, nil
	}
	if s.Index.GuestBytes.Get(in.Project)+len(document) > MaxGuestBytes {
		return nil, problem.New(problem.KindQuota,
			"The properties of project %s's instances in zone %s would come to more than the limit of %d MiB. Delete some, stopped ones too.",
			in.Project, s.Name, MaxGuestBytes>>20)
	}
	return &model.GuestConfig{Project: in.Project, Digest: in.GuestDigest, Document: document}, nil
}

// deleteInstance also deletes a guest configuration that no other instance has.
func deleteInstance(tx *state.Tx, in *model.Instance) {
	tx.Delete(in)
	dropUnusedGuest(tx, in)
}

// keepGuest stores what detachGuest has returned, if it is not stored yet.
func keepGuest(tx *state.Tx, g *model.GuestConfig) {
	if g != nil && state.GuestConfigs.In(tx).Get(g.Key()) == nil {
		tx.Put(g)
	}
}

// dropUnusedGuest deletes the configuration that an instance had, unless some instance has it still.
func dropUnusedGuest(tx *state.Tx, in *model.Instance) {
	if g := state.GuestConfigs.In(tx).Get(in.GuestKey()); g != nil && tx.Index.GuestUses.Get(g.Key()) == 0 {
		tx.Delete(g)
	}
}
