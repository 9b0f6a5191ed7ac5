package operator

import (
	"cmp"
	"iter"

	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func givingRoutes() []Route {
	const (
		booking = inProject + "/" + inZone + "/bookings/{reservation}"
		offer   = inProject + "/" + inZone + "/offers/{from}/{name}"
	)
	return []Route{
		{
			post, booking + "/give", "bookings.give", operatesBookings,
			"Hand idle hosts to another project, for good or until a time. It is an offer, unless the caller is an operator or may book for that project too.",
			serve(giveBooking).withETag(etag.Booking).orElse(deletesReservations, updatesRequests),
		},
		{
			del, booking + "/offer", "bookings.withdrawOffer", operatesBookings, "Take back an offer that has not been accepted.",
			serve(withdrawOffer).orElse(deletesReservations, updatesRequests),
		},
		{get, inProject + "/offers", "offers.list", listsRequests, "List the offers that a project has made or been made.", serveList(listOffers)},
		{post, offer + "/accept", "offers.accept", createsRequests, "Take over the hosts that another project offers, and pay for them.", serve(acceptOffer)},
		{post, offer + "/decline", "offers.decline", createsRequests, "Turn down an offer.", serve(declineOffer)},
	}
}

const (
	deletesReservations = "compute.reservations.delete"
	createsRequests     = "compute.futureReservations.create"
)

func giveBooking(c *call, in *berthv1.Gift) (out berthv1.Handover, err error) {
	gift := model.Gift{Count: in.Count}
	var errFrom error
	gift.From, errFrom = gce.ParseTime("from", in.From)
	gift.Until, err = gce.ParseTime("until", in.Until)
	if err := cmp.Or(errFrom, err, c.because(in.Reason), c.EnsureProjects(c.r.Context(), in.To)); err != nil {
		return out, err
	}
	if gift.Reason = c.Reason; gift.Reason == "" && c.IsOperator() {
		return out, problem.Invalid("reason", "", "An operator must give a reason, which both projects are told.")
	}
	err = c.changeBooking(deletesReservations, func(tx *state.Tx, by request.Party) error {
		g := c.World.Global
		to := g.Project(in.To)
		if to == nil {
			return request.NoSuchReceiver(in.To)
		}
		gift.To = to.ID
		mayAccept := g.Allows(c.Caller, createsRequests, to) && g.Allows(c.Caller, "compute.reservations.create", to)
		if by == request.ByOwner && !mayAccept {
			res, err := request.Offer(tx, c.Project.ID, c.Target.Reservation, gift)
			if err == nil {
				out = berthv1.Handover{Offer: new(c.offer(tx.State, res))}
			}
			return err
		}
		h, err := request.Give(tx, c.Project.ID, c.Target.Reservation, gift, by)
		if err == nil {
			out = c.handover(tx, h)
		}
		return err
	})
	return out, err
}

func (c *call) handover(tx *state.Tx, h request.Handover) berthv1.Handover {
	out := berthv1.Handover{Received: new(c.reservationHolding(tx.State, tx.ReservationFor(h.Received)))}
	if h.Back != nil && h.Back.Project == c.Project.ID {
		out.Back = new(c.reservationHolding(tx.State, tx.ReservationFor(h.Back)))
	}
	out.Warnings = limits.Warnings(tx, h.Received.Project)
	return out
}

func (c *call) offer(z *state.State, res *model.Reservation) berthv1.Offer {
	w, gift := z.OfferWindow(res, c.Now), res.Offer
	return berthv1.Offer{
		Zone: z.Name, From: res.Key(), To: gift.To, MachineType: res.Machine.MachineType, Count: gift.Count,
		StartTime: gce.UTC(w.Start), EndTime: gce.UTC(w.End), Reason: gift.Reason,
	}
}

func listOffers(c *call, in *berthv1.InZone) (iter.Seq[berthv1.Offer], error) {
	return listByZone(c, in.Zone, func(z *state.State) iter.Seq[berthv1.Offer] {
		concerned := only(z.Reservations("", ""), func(r *model.Reservation) bool {
			return r.Offer != nil && (r.Project == c.Project.ID || r.Offer.To == c.Project.ID)
		})
		return convertEach(concerned, func(r *model.Reservation) berthv1.Offer { return c.offer(z, r) })
	})
}

func withdrawOffer(c *call, _ *berthv1.Empty) (berthv1.Empty, error) {
	return berthv1.Empty{}, c.changeBooking(deletesReservations, func(tx *state.Tx, _ request.Party) error {
		_, err := request.DropOffer(tx, c.Project.ID, c.Target.Reservation, "")
		return err
	})
}

func acceptOffer(c *call, _ *berthv1.Empty) (out berthv1.Handover, err error) {
	if err := c.Require("compute.reservations.create"); err != nil {
		return out, err
	}
	err = c.Change(c.r.Context(), func(tx *state.Tx) error {
		h, err := request.Accept(tx, c.r.PathValue("from"), c.r.PathValue("name"), c.Project.ID)
		if err == nil {
			out = c.handover(tx, h)
		}
		return err
	})
	return out, err
}

func declineOffer(c *call, _ *berthv1.Empty) (berthv1.Empty, error) {
	return berthv1.Empty{}, c.Change(c.r.Context(), func(tx *state.Tx) error {
		_, err := request.DropOffer(tx, c.r.PathValue("from"), c.r.PathValue("name"), c.Project.ID)
		return err
	})
}
