package zone

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// waiterKind is what stands in line.
type waiterKind byte

// The kinds of waiter.
const (
	requestWaiter waiterKind = iota
	instanceWaiter
	resizeWaiter
)

// waiter is whatever holds a ticket. A long line is read on every change that frees a host, so what that needs is here.
type waiter struct {
	need
	kind   waiterKind
	ticket int64
	key    string
	// like is the same for instances of which none can start if one cannot.
	like string
	// numbered is false while it waits for an operator, and for a group's member, which takes no numbered place.
	numbered bool
	// wantsRoom is false while room in its pool would not help it: it waits for an operator, its project's limits, or a reservation.
	wantsRoom bool
}

// need is what a waiter asks for. Of those with the same, none fits if one does not.
type need struct {
	size
	project string
	// window is the booking at its first start, and latest the last start. What must start at once has only a length.
	window timeline.Window
	latest timeline.Time
}

// size is a need but for whose it is, and its time. With no count, nothing is known of it.
type size struct {
	pool                model.PoolID
	slice               model.Slice
	count               int
	dense, atOnce, spot bool
}

// Before is the order of the line.
func (w waiter) Before(o waiter) bool { return w.compare(&o) < 0 }

func (w *waiter) compare(o *waiter) int {
	return cmp.Or(cmp.Compare(w.ticket, o.ticket), cmp.Compare(w.key, o.key))
}

// span returns all the time that the booking could cover.
func (n *need) span() timeline.Window {
	return timeline.Window{Start: n.window.Start, End: n.window.MoveTo(n.latest).End}
}

func (n *need) length() time.Duration { return n.window.End.Sub(n.window.Start) }

func waiterFor(r *model.Request) waiter {
	w := waiter{ticket: r.Ticket, key: r.Key(), numbered: r.Waitlisted, wantsRoom: r.Waitlisted && !r.OverLimit}
	w.size = size{pool: r.Pool(), slice: r.Slice, count: r.Count, dense: r.Deployment == model.Dense && !r.Loosened}
	w.project, w.window, w.latest = r.Project, timeline.Window{Start: r.Window.Start, End: r.DeleteTime(r.Window)}, r.LastStart()
	return w
}

// launchWaiter returns the waiter for a record that is an instance or a resize request, and waits. Otherwise it returns nil.
func launchWaiter(r record.Record) *waiter {
	var w waiter
	var wait *model.Wait
	switch r := r.(type) {
	case *model.Instance:
		w = waiter{kind: instanceWaiter, key: r.Key(), numbered: r.Member == nil}
		if w.project, wait = r.Project, r.Wait; wait != nil {
			w.like = likenessOf(r)
		}
	case *model.ResizeRequest:
		w = waiter{kind: resizeWaiter, key: r.Key(), like: r.Key(), numbered: true}
		w.project, wait = r.Project, r.Wait
	}
	if wait == nil {
		return nil
	}
	known := cmp.Or(wait.Need, &model.Need{})
	w.size = size{pool: wait.Pool, slice: known.Slice, count: known.Count, atOnce: true, spot: known.Spot}
	w.ticket, w.window.End, w.wantsRoom = wait.Ticket, timeline.Time(known.For), wait.Need == nil || known.Count > 0
	return &w
}

// likenessOf spells out all that decides whether an instance finds a host.
func likenessOf(in *model.Instance) string {
	group := cmp.Or(in.Member, &model.Membership{}).Group
	return fmt.Sprintln(in.Project, group, in.Spec, in.Affinity, in.Model, in.Placement, in.RunFor, int64(in.RunUntil), in.Service)
}

func (s *State) indexWait(r record.Record, present bool) {
	if w := launchWaiter(r); w != nil {
		s.index.Waitlist.Keep(*w, present)
	}
}

// newWait returns a place at the end of the line for an instance's pool.
func (tx *Tx) newWait(in *model.Instance) *model.Wait {
	return &model.Wait{Ticket: tx.nextTicket(), Pool: tx.poolFor(in), Since: tx.Now}
}

// poolFor returns the pool that an instance would now run in.
func (tx *Tx) poolFor(in *model.Instance) model.PoolID {
	return cmp.Or(tx.SliceFor(in.Spec.MachineType).Pool, in.Launch.Pool())
}

func (s *State) nextTicket() int64 { return s.index.Waitlist.Last().ticket + 1 }

// WaitlistPlaces returns, by key, where each request that lacks only room stands in the line for its pool, from 1.
func (s *State) WaitlistPlaces() map[string]int {
	places, lengths := map[string]int{}, map[model.PoolID]int{}
	for w := range s.index.Waitlist.All {
		if w.numbered {
			lengths[w.pool]++
		}
		if w.numbered && w.kind == requestWaiter {
			places[w.key] = lengths[w.pool]
		}
	}
	return places
}

// WaitlistPlace is WaitlistPlaces for one request. It is zero for one that is not in line.
func (s *State) WaitlistPlace(r *model.Request) (place int) {
	for w := range s.index.Waitlist.All {
		if !r.Waitlisted || w.ticket > r.Ticket {
			break
		}
		place += bit.Of(w.numbered && w.pool == r.Pool())
	}
	return place
}

// lastMoment returns when a request that needs a start by t is too late for it. The clock counts milliseconds.
func lastMoment(t timeline.Time) timeline.Time { return t.Add(time.Millisecond) }
