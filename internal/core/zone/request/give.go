package request

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// Handover is the requests that a gift has made: the receiver's, and the one by which the hosts come back, if they do.
type Handover struct{ Received, Back *model.Request }

// Give hands hosts or slices of a booking to another project. It stops no work.
// The receiver's booking passes the gate. It is the caller's own or, if an operator gives it, the whole project's.
func Give(tx *state.Tx, project, name string, gift model.Gift, by Party) (Handover, error) {
	return handOver(tx, project, name, gift, by, "Partly given to project "+gift.To)
}

// handOver is Give. The deed is what the history of a booking that shrinks says of it.
func handOver(tx *state.Tx, project, name string, gift model.Gift, by Party, deed string) (h Handover, err error) {
	res, err := tx.BookedReservation(project, name)
	if err != nil {
		return h, err
	}
	if gift, err = checkGift(tx, res, gift, by); err != nil {
		return h, err
	}
	b := tx.BookingOf(res)
	g := giving{Gift: gift, res: res, booking: b, hosts: calendar.TrimToGive(tx.State, b, res.Count-gift.Count).Released}
	if gift.Count < res.Count {
		recount(tx, reservation.Cede(tx, res, gift.Count), by.note(tx, deed, b.Booker))
	} else if err := endReservation(tx, res, by); err != nil {
		return h, err
	}

	turnaround := tx.Settings(b.Pool).Turnaround
	if meanwhile := (timeline.Window{Start: b.FirstFree(tx.Now), End: gift.From.Add(-turnaround)}); meanwhile.Start < meanwhile.End {
		if _, err := g.keep(tx, g.ownPart(tx, "meanwhile", meanwhile), "These go to project %s at their end."); err != nil {
			return h, err
		}
	}
	if h.Received, err = g.receive(tx, gift.Window(b, tx.Now, turnaround), by); err != nil || !gift.ComesBack(b) {
		return h, err
	}

	back := g.ownPart(tx, returnSuffix, b.Window.From(gift.Until))
	if gift.Count < res.Count {
		back.Rejoins = &model.Extended{Name: res.Name, ID: res.ID}
	} else {
		back.ReservationName = res.Name
	}
	h.Back, err = g.keep(tx, back, "These come back from project %s.")
	return h, err
}

// giving is a gift that is under way, with the reservation and booking as they were before it.
type giving struct {
	model.Gift
	res     *model.Reservation
	booking *model.Booking
	hosts   []model.Slot
}

func (g *giving) receive(tx *state.Tx, w timeline.Window, by Party) (*model.Request, error) {
	r, approval := partOf(tx, g.res, g.Count, g.To, g.res.Name, w), limits.Approved
	r.Sharing, r.Template = model.Sharing{}, nil
	if by == ByOwner {
		r.Booker, r.Asker, approval = tx.Env.Caller, tx.Env.Caller, limits.Unapproved
	}
	note := strings.TrimSpace(fmt.Sprintf("Given by project %s. %s", g.res.Project, g.Reason))
	return grantOn(tx, r, approval, tx.Now, note, g.hosts)
}

const returnSuffix = "back"

func partName(reservation, suffix string) string { return fmt.Sprintf("%.45s-%s", reservation, suffix) }

// ownPart returns a request for a time in which the giver has the hosts.
func (g *giving) ownPart(tx *state.Tx, suffix string, w timeline.Window) model.Request {
	r := partOf(tx, g.res, g.Count, g.res.Project, partName(g.res.Name, suffix), w)
	r.Booker, r.Asker = g.booking.Booker, g.res.Asker
	r.Maintenance, r.Protection = g.res.Maintenance, g.res.Protection
	return r
}

// keep grants the giver what it had already, with the same roles, loan and settings. The note has a place for the receiver.
func (g *giving) keep(tx *state.Tx, r model.Request, note string) (*model.Request, error) {
	kept, err := grantOn(tx, r, limits.Overridden, tx.Now, strings.TrimSpace(fmt.Sprintf(note, g.To)+" "+g.Reason), g.hosts)
	if err != nil {
		return nil, err
	}
	res := *tx.ReservationFor(kept)
	res.Description, res.Access, res.Loan, res.ServiceSharing = g.res.Description, g.res.Access, g.res.Loan, g.res.ServiceSharing
	tx.Put(&res)
	// What no operator had seen, none has now.
	b := tx.BookingOf(&res).Clone()
	b.Unreviewed.Count = min(g.Count, g.booking.Unreviewed.Count)
	if from := g.booking.Unreviewed.From; from != 0 && from < b.Window.End {
		b.Unreviewed.From = max(from, b.Window.Start)
	}
	tx.Put(b)
	kept = new(*kept)
	kept.Unreviewed = b.Unreviewed.Count > 0
	tx.Put(kept)
	return kept, nil
}

// returnsTo returns the requests by which hosts that a reservation has given are to come back into it.
func returnsTo(tx *state.Tx, res *model.Reservation) (all []*model.Request) {
	for r := range state.Requests.In(tx).Under(res.Project + "/" + partName(res.Name, returnSuffix)) {
		if r.Rejoins != nil && r.Rejoins.ID == res.ID && r.HoldsBooking() {
			all = append(all, r)
		}
	}
	return all
}

// checkGift returns a gift with its count.
func checkGift(tx *state.Tx, res *model.Reservation, gift model.Gift, by Party) (model.Gift, error) {
	b := tx.BookingOf(res)
	last, soonest := min(b.Window.End, tx.Horizon()), max(gift.From, b.FirstFree(tx.Now)).Add(tx.Settings(b.Pool).Turnaround)
	gift.Count = cmp.Or(gift.Count, res.Count)
	switch givable := calendar.Givable(tx.State, b); {
	case by == ByOwner && tx.Env.CheckConsumer != nil && tx.Env.CheckConsumer(res.Project, gift.To) != nil:
		return gift, NoSuchReceiver(gift.To)
	case gift.To == res.Project:
		return gift, problem.Invalid("to", gift.To, "The booking is that project's already.")
	case gift.Count < 1 || gift.Count > res.Count:
		return gift, problem.Invalid("count", gift.Count, "It must be from 1 to the booking's %d %ss.", res.Count, b.Unit())
	case b.FirstFree(tx.Now) >= b.Window.End:
		return gift, problem.New(problem.KindState, "The booking ends before its hosts would have had their turnaround.")
	case gift.From >= last:
		return gift, problem.Invalid("from", gift.From, "It must be before %s.", last.Roughly())
	case gift.Until != 0 && gift.Until != b.Window.End && (gift.Until <= soonest || gift.Until > last):
		return gift, problem.Invalid("until", gift.Until, "It must be after %s, and no later than the booking's end.", soonest.Roughly())
	case gift.Count > givable:
		const why = "Only %d of the booking's %ss are idle and in working order, and giving stops no work. Give fewer, or stop some work first."
		return gift, problem.Invalid("count", gift.Count, why, givable, b.Unit())
	}
	return gift, problem.CheckDescription("reason", gift.Reason)
}

// NoSuchReceiver refuses a gift to a project that does not exist. An owner's gift to another organization gets the same answer.
func NoSuchReceiver(project string) error {
	return problem.Invalid("to", project, "There is no such project in the organization.")
}

// partOf returns a request for some of what a reservation has, under a name that is free in a project.
func partOf(tx *state.Tx, res *model.Reservation, count int, project, stem string, w timeline.Window) model.Request {
	name := numbered(stem, func(name string) bool { return isTaken(tx, project+"/"+name) })
	r := model.Request{Meta: tx.NewMeta(project, name, ""), Calendar: true, Submitted: true, Stage: model.PendingApproval}
	r.ReservationSpec, r.Window, r.AutoDelete, r.ReservationName = res.ReservationSpec, w, true, name
	if r.AsWritten, r.Count = nil, count; count < res.Count {
		r.Deployment, r.Mode = "", ""
	}
	// A request always has an end, which its reservation may outlast.
	if w.End == timeline.Forever {
		r.Window.End, r.AutoDelete = w.Start.Add(timeline.Day), false
	}
	return r
}

// rejoin puts hosts that have just come back into the reservation that they left. If that has ended or changed, they stay one of their own.
func rejoin(tx *state.Tx, back *model.Reservation) (done bool) {
	r := tx.RequestFor(back)
	if r == nil || r.Rejoins == nil || r.HasStarted() {
		return false
	}
	into, b := tx.ReservationByKey(r.Project+"/"+r.Rejoins.Name), tx.BookingOf(back)
	if into == nil || into.ID != r.Rejoins.ID || into.Machine != back.Machine {
		return false
	}
	if has := tx.BookingOf(into); has.Stage != model.Started || has.Window.End != b.Window.End {
		return false
	}
	return tx.Succeeds(func(tx *state.Tx) bool {
		// They stay with their project, and so need no rest.
		unused := b.Clone()
		unused.Turnaround = 0
		tx.Put(unused)
		reservation.End(tx, back)
		tx.Delete(r)
		whole, err := reservation.Regain(tx, into, b)
		if err == nil {
			recount(tx, whole, "The hosts that it gave have come back.")
		}
		return err == nil
	})
}
