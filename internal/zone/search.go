package zone

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/timeline"
)

// Search asks when a booking would fit.
type Search struct {
	Pool     string
	Count    int
	Dense    bool
	Duration time.Duration
	// Longest, if set, lets a window run beyond Duration for as long as the hosts stay free.
	Longest time.Duration
	// Starts bounds the start, at both ends inclusively. An End of zero is the horizon.
	Starts timeline.Window
	// Limit is the most windows to return.
	Limit int
}

// FindWindows returns the earliest windows, none overlapping the next, in which the
// search could be booked now. Booking one may move other planned bookings. The Tx
// is only scratch space.
func (tx *Tx) FindWindows(q Search) ([]timeline.Window, error) {
	if tx.env.Catalog.Type(q.Pool) == nil {
		return nil, problem.Invalid("machineType", q.Pool, "Machine type with name '%s' does not exist.", problem.Clip(q.Pool))
	}
	if q.Duration <= 0 || q.Duration > Horizon {
		return nil, problem.Invalid("duration", q.Duration, "It must be above zero and within the booking horizon of 10 years.")
	}
	if err := cmp.Or(problem.CheckRange("count", q.Count, 1, MaxCount), problem.CheckRange("limit", q.Limit, 1, 100), tx.usePool(q.Pool)); err != nil {
		return nil, err
	}
	p := tx.pools[q.Pool]
	if p == nil {
		return nil, nil
	}
	horizon := min(tx.Now.Add(Horizon), timeline.Last)
	latest := min(cmp.Or(q.Starts.End, timeline.Forever), horizon.Add(-q.Duration))
	var windows []timeline.Window
	for start := max(q.Starts.Start, tx.Now); len(windows) < q.Limit && start <= latest; {
		b := tx.newBooking("", q.Pool, timeline.Window{Start: start, End: start.Add(q.Duration)})
		if q.Dense {
			b.Shape = p.IdealShape(q.Count)
		}
		if start = p.EarliestAdmitted(tx.ask(b, q.Count, nil), tx.movable(q.Pool)); start == 0 || start > latest {
			break
		}
		b.Window = b.Window.MoveTo(start)
		for lo, hi := b.Window.End, min(start.Add(q.Longest), horizon)+1; hi.Sub(lo) > 1; b.Window.End = lo {
			if b.Window.End = lo + (hi-lo)/2; p.Fit(tx.ask(b, q.Count, nil)) != nil {
				lo = b.Window.End
			} else {
				hi = b.Window.End
			}
		}
		windows, start = append(windows, b.Window), b.Window.End
	}
	return windows, nil
}

// WouldFit returns the refusal that approving a draft would meet, or nil. If old is
// given, the draft is in its place, and the Tx is left without its booking. The Tx is
// only scratch space.
func (tx *Tx) WouldFit(project string, old *Request, d Draft) error {
	if err := tx.checkDraft(project, &d, old); err != nil {
		return err
	}
	if old != nil && old.promised() {
		tx.release(tx.BookingOf(tx.ReservationFor(old)))
	}
	w := timeline.Window{Start: max(d.Window.Start, tx.Now), End: d.DeleteTime(d.Window)}
	// No reservation's name is empty, so the key is free.
	_, err := tx.book(tx.newBooking(forReservation+project+"/", d.Full.MachineType, w), d.Count, d.Deployment == Dense, nil)
	return err
}

// ForSale returns the fewest hosts of a pool that are for sale at any instant of w.
func (s *State) ForSale(pool string, w timeline.Window) int {
	if p := s.pools[pool]; p != nil {
		return p.ForSale(w)
	}
	return 0
}
