package work

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// keepRelease is how long a release is kept, since a scheduler that crashes can forget a change that it has acknowledged.
const keepRelease = time.Hour

// Release is the reactor that lets syncs give up what a reservation's booking has given up.
func Release(tx *state.Tx) {
	for _, c := range tx.Unread("releases") {
		old, b := state.BookingChange(c)
		if old == nil || old.Holder.Kind != model.ReservationHolder || state.Syncs.In(tx).Len() == 0 {
			continue
		}
		applied, gone := state.Enforcements.In(tx).Get(old.Holder.Key()), b == nil || b.ID != old.ID
		if gone && applied != nil {
			tx.Delete(applied)
		}
		if old.Stage != model.Planned && (gone || b.Stage == model.Planned || b.Window.End < old.Window.End || b.Window.Start != old.Window.Start) {
			release(tx, old.Holder.Key(), old.Window)
		}
	}
}

func release(tx *state.Tx, key string, w timeline.Window) {
	tx.Put(widened(tx.State, model.NewRelease(key, w, tx.Now)))
}

// widened has a new release cover the one that is stored for its reservation.
func widened(s *state.State, r *model.Release) *model.Release {
	if earlier := state.Releases.In(s).Get(r.Reservation); earlier != nil {
		r.Window = timeline.Window{Start: max(r.Window.Start, earlier.Window.Start), End: max(r.Window.End, earlier.Window.End)}
	}
	return r
}

// Releases returns all that syncs may give up: what is stored, and the bookings that are left with no host to hold, and no work.
// Of two for one reservation, the later counts.
func Releases(s *state.State, now timeline.Time) []*model.Release {
	all := slices.Collect(state.Releases.In(s).Under(""))
	for b := range s.NamedBookings() {
		if s.AsHeld(b).NamedCount() == 0 && !s.HasWorkFrom(b.Holder.Key()) {
			all = append(all, widened(s, model.NewRelease(b.Holder.Key(), b.Window, now)))
		}
	}
	return all
}

// renewReleases gives a sync that has been in trouble the whole time to act on them.
func renewReleases(tx *state.Tx) {
	for _, old := range slices.Collect(state.Releases.In(tx).Under("")) {
		renewed := *old
		renewed.At = tx.Now
		tx.Put(&renewed)
	}
}

// forgetReleases drops those that every sync has had time to act on.
func forgetReleases(tx *state.Tx) {
	syncs := tx.Syncs()
	for _, sync := range syncs {
		if trouble, _ := delivery.SyncTrouble(sync); trouble != "" {
			return
		}
	}
	for _, r := range slices.Collect(state.Releases.In(tx).Under("")) {
		if len(syncs) == 0 || tx.Now.Sub(r.At) > keepRelease {
			tx.Delete(r)
		}
	}
}

// DropClosure has the syncs end a reservation that Berth does not know of, or cut it back to what Berth has.
func DropClosure(tx *state.Tx, name string) error {
	found := false
	for sb := range tx.Interrupted("") {
		for _, c := range sb.Closures {
			if c.Kind != model.Unknown || c.Name != name {
				continue
			}
			found = true
			release(tx, name, timeline.Window{Start: c.Windows[0].Start, End: timeline.Forever})
			inIt := func(w *model.Work) bool { return w.Reservation == name }
			if work := tx.WorkIn(model.SlotsIn(sb.Name, c.Hosts), inIt); len(work) > 0 {
				tx.Warnf("%s may stop this work: %s.", c.Scheduler, state.NameWork(work))
			}
		}
	}
	if !found {
		const why = "Zone %s has no %s closure of that name. Any other kind ends when its cause does."
		return problem.Invalid("name", name, why, tx.Name, model.Unknown)
	}
	return nil
}
