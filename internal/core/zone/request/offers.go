package request

import (
	"cmp"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Offer lets another project take a gift when it likes, in place of any earlier offer. Until then nothing changes.
func Offer(tx *state.Tx, project, name string, gift model.Gift) (*model.Reservation, error) {
	old, err := tx.BookedReservation(project, name)
	if err != nil {
		return nil, err
	}
	res := *old
	if gift, err = checkGift(tx, old, gift, ByOwner); err == nil {
		res.Offer = &gift
		tx.Put(&res)
	}
	return &res, err
}

// DropOffer takes an offer back, or turns it down, and returns it. With a receiver, it finds only one that is made to that project.
func DropOffer(tx *state.Tx, project, name, receiver string) (model.Gift, error) {
	old, err := tx.BookedReservation(project, name)
	if err != nil || old.Offer == nil || cmp.Or(receiver, old.Offer.To) != old.Offer.To {
		return model.Gift{}, problem.NotFound("offers/" + project + "/" + name)
	}
	res := *old
	res.Offer = nil
	tx.Put(&res)
	return *old.Offer, nil
}

// Accept takes what a project has been offered.
func Accept(tx *state.Tx, project, name, receiver string) (Handover, error) {
	gift, err := DropOffer(tx, project, name, receiver)
	if err != nil {
		return Handover{}, err
	}
	tx.Env.Reason = gift.Reason
	return handOver(tx, project, name, gift, ByOwner, "Its offer to project "+receiver+" was accepted")
}
