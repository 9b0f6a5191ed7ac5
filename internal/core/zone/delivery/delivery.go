// Package delivery owns the answer to whether a holder can run on its hosts, and the words for why not.
package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// The states of a delivery.
const (
	Delivered  = "DELIVERED"
	Occupied   = "OCCUPIED"
	Unenforced = "UNENFORCED"
)

// States lists them all.
var States = []string{Delivered, Occupied, Unenforced}

// Status says whether a running reservation's holder can run on its working hosts.
type Status struct {
	// State is empty for a booking that has not started or is no reservation's, and in a zone that has no sync.
	State string
	// Cause is a sentence, unless it is delivered. It is for operators: it can name hosts, and others' work.
	Cause string
	// ForHolder says the same in words that name nobody else, with what to do.
	ForHolder string
	Since     timeline.Time
	// Expected means that nothing is wrong: the sync has not made a pass since the booking changed, or a host is being maintained.
	Expected bool
}

// Troubled reports whether someone should look at it.
func (d Status) Troubled() bool { return d.Cause != "" && !d.Expected }

// What a holder can do about a booking that is not delivered.
const (
	operatorIsAlerted = "The operator has been alerted, and what is not delivered is not billed."
	waitOrEnd         = "Berth looks for other hosts, and closed ones are not billed. Run on the rest, or end it and book again."
)

// Of derives a booking's delivery.
func Of(s *state.State, b *model.Booking) Status {
	r, syncs := s.ReservationOf(b), s.Syncs()
	if r == nil || b.Stage != model.Started || len(syncs) == 0 {
		return Status{}
	}
	applied := s.EnforcementOf(r)
	anyIsWell := slices.ContainsFunc(syncs, func(sync *model.Sync) bool { return !sync.Silent && sync.Failure == "" })
	for _, sync := range syncs {
		if applied == nil && !anyIsWell || applied != nil && applied.Scheduler == sync.Scheduler {
			if cause, since := SyncTrouble(sync); cause != "" {
				return Status{State: Unenforced, Cause: cause, ForHolder: outOfTouch(sync, applied), Since: since}
			}
		}
	}
	working := s.WorkingSlots(b)
	d := cmp.Or(unapplied(applied), occupation(s, b, s.OpenSlots(b)), closure(s, b, working), ownOccupation(s, b, working))
	if d.State != "" {
		d.Since = max(d.Since, b.Window.Start)
		return d
	}
	if applied == nil || applied.Version != r.EnforcedVersion(s.AsHeld(b)) {
		const cause, forHolder = "No sync has applied it since it last changed.", "The scheduler has yet to hear of its last change. That takes seconds."
		return Status{State: Unenforced, Cause: cause, ForHolder: forHolder, Expected: true}
	}
	return cmp.Or(maintenance(s, working), Status{State: Delivered})
}

// shortestJob is the least time limit that Slurm has. It starts no job that would run into maintenance.
const shortestJob = time.Minute

// maintenance says which host is under maintenance, or is about to be. It is zero if none is.
func maintenance(s *state.State, working []model.Slot) Status {
	if host := s.UnderMaintenance(working); host != "" {
		const forHolder = "Some of its hosts are under maintenance, and are not billed meanwhile."
		return Status{State: Unenforced, Cause: host + " is under maintenance.", ForHolder: forHolder, Expected: true}
	}
	for _, slot := range working {
		if s.MaintenanceOn(slot.Host, timeline.Window{Start: s.Now, End: s.Now.Add(shortestJob)}) > 0 {
			const soon = " go under maintenance within a minute."
			return Status{State: Unenforced, Cause: slot.Host + " will" + soon, ForHolder: "Some of its hosts will" + soon, Expected: true}
		}
	}
	return Status{}
}

// outOfTouch tells a holder what to count on while a sync is in trouble.
func outOfTouch(sync *model.Sync, applied *model.Enforcement) string {
	held := "It does not hold the hosts."
	switch {
	case applied == nil || applied.Until == 0:
	case applied.Until == timeline.Forever:
		held = "It holds the hosts as it last heard."
	default:
		held = fmt.Sprintf("It holds the hosts as it last heard, and may stop their jobs at %s.", applied.Until.WholeSecond())
	}
	return fmt.Sprintf("Berth is out of touch with %s. %s The operator has been alerted.", sync.Scheduler, held)
}

// unapplied returns the delivery of a booking for which a sync has reported trouble, or zero. The enforcement may be nil.
func unapplied(e *model.Enforcement) Status {
	if !e.Troubled() {
		return Status{}
	}
	d := Status{State: Unenforced, Since: e.Since}
	if e.Failure != "" {
		d.Cause = fmt.Sprintf("The %s sync could not apply it: %s.", e.Scheduler, e.Failure)
		d.ForHolder = fmt.Sprintf("%s has not accepted the reservation as it stands. %s", e.Scheduler, operatorIsAlerted)
	} else {
		d.Cause = fmt.Sprintf("Its holder cannot run in %s: %s.", e.Scheduler, e.Blocked)
		d.ForHolder = fmt.Sprintf("%s holds the hosts, but your jobs cannot start there: %s. %s", e.Scheduler, e.Blocked, operatorIsAlerted)
	}
	return d
}

// SyncTrouble says why a sync enforces nothing. The cause is empty if it is well.
func SyncTrouble(sync *model.Sync) (cause string, since timeline.Time) {
	switch {
	case sync.Silent:
		return fmt.Sprintf("The %s sync has been silent since about %s.", sync.Scheduler, sync.Renewed.WholeSecond()), sync.Expires
	case sync.Failure != "":
		return fmt.Sprintf("The %s sync cannot read its scheduler: %s.", sync.Scheduler, sync.Failure), sync.FailedAt
	}
	return "", 0
}

// MaintenanceAhead tells a holder of the maintenance that a booking may meet. It is empty if there is none.
func MaintenanceAhead(s *state.State, b *model.Booking) string {
	windows := s.MaintenanceFor(b)
	if len(windows) == 0 {
		return ""
	}
	const warning = "Some of its hosts may be under maintenance from %s to %s, and are not billed meanwhile."
	return fmt.Sprintf(warning, windows[0].Start.Roughly(), windows[len(windows)-1].End.Roughly())
}
