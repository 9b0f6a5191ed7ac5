package calendar

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// A slice compares the first few carriers that have room, and looks no further than so many in each direction,
	// before it would rather open a new one. The next slice of a like window finds that one first, so few stay part empty.
	firstOffers, firstLook = 8, 24
	// mostJoins bounds the carriers that one booking tries to join with later ones, and the later ones that each tries.
	mostJoins = 8
)

// carrierSearch is the search for carriers for more of a booking's slices.
type carrierSearch struct {
	booking *model.Booking
	need    int
	prefer  []model.Slot
	// tried holds the carriers that have given what they can, or must give nothing.
	tried map[string]bool

	tx     *state.Tx
	window timeline.Window
	taken  []model.CarrierShare
}

// carrierOffer is a carrier that has room for some of the slices, if it can be stretched over their window.
type carrierOffer struct {
	name      string
	preferred bool
	freeGPUs  int
	stretch   timeline.Time
}

// loadSlices puts the slices on the carriers that they fit most tightly, then on new ones, and stores the booking.
// If it fails after some have found a carrier, the Tx must be dropped.
func loadSlices(tx *state.Tx, l carrierSearch) bool {
	l.tx, l.window, l.tried = tx, l.booking.Window.From(tx.Now), maps.Collect(maps.All(l.tried))
	inPlace := func(o carrierOffer) bool { return stretch(tx, l.booking, tx.Carrier(o.name), l.window, false) }
	byRepacking := func(o carrierOffer) bool { return stretch(tx, l.booking, tx.Carrier(o.name), l.window, true) }
	if l.take(l.offers(firstOffers+l.need-1, firstLook+l.need), inPlace); l.need > 0 && !l.openCarriers() {
		had := l.need
		if l.take(l.offers(state.MaxCount, state.MaxCount), byRepacking); l.need > 0 {
			l.take(l.offers(mostJoins, state.MaxCount), l.join)
		}
		if l.need > 0 && (l.need == had || !l.openCarriers()) {
			return false
		}
	}
	b := l.booking.WithSlices(l.taken...)
	switch {
	case b.Window.Start <= tx.Now:
		b.Stage = model.Started
	case b.NameAt <= tx.Now:
		b.Stage = model.Named
	}
	tx.Put(onCarriers(tx.State, b))
	return true
}

// take takes from each offer that can be made to cover the window.
func (l *carrierSearch) take(offers []carrierOffer, cover func(carrierOffer) bool) {
	for _, o := range offers {
		if l.need > 0 && l.tx.Carrier(o.name) != nil && l.catchUp(o.name) && cover(o) && l.freeGPUs(o.name) >= l.leastGPUs() {
			l.add(o.name, l.freeGPUs(o.name)/l.booking.Slice.GPUs)
		}
	}
}

// catchUp names and starts a carrier that is due for it, and reports whether it is still sound. Slices
// can be booked at the very instant of a carrier's start, before its timers have run.
func (l *carrierSearch) catchUp(name string) bool {
	c := l.tx.Carrier(name)
	if state.BookingTimer(c).IsDue(l.tx.Now) {
		return l.isSound(applyGrant(l.tx, c, planner.Grant{}, l.prefer))
	}
	return true
}

func (l *carrierSearch) add(carrier string, room int) {
	n := min(l.need, room)
	l.taken, l.need, l.tried[carrier] = append(l.taken, model.CarrierShare{Carrier: carrier, Count: n}), l.need-n, true
}

func (l *carrierSearch) isDense() bool { return l.booking.Shape != planner.Shape{} }

// leastGPUs returns how many a carrier must have free to be of use.
func (l *carrierSearch) leastGPUs() int {
	if l.isDense() {
		return l.need * l.booking.Slice.GPUs
	}
	return l.booking.Slice.GPUs
}

func (l *carrierSearch) freeGPUs(carrier string) int {
	free := l.booking.Slice.HostGPUs() - l.tx.Index.Sliced.Loads.Get(carrier).Gpus.Peak(l.window)
	if free > 0 && l.tx.AnyWork() {
		free -= besideSlices(l.tx.State, l.tx.Carrier(carrier), l.window.Start)
	}
	return free
}

// offers returns up to most carriers with room, the tightest first, and of these the one that needs least stretching.
func (l *carrierSearch) offers(most, look int) (offers []carrierOffer) {
	seen := map[string]bool{}
	consider := func(name string, preferred bool) bool {
		if free := l.freeGPUs(name); free >= l.leastGPUs() && !l.tried[name] && !seen[name] {
			seen[name] = true
			if c := l.tx.Carrier(name); c.Occupied().End > l.window.Start && l.isSound(c) {
				stretch := max(0, c.Window.Start-l.window.Start) + max(0, l.window.End-c.Window.End)
				offers = append(offers, carrierOffer{name, preferred, free, stretch})
			}
		}
		return len(offers) < most
	}
	l.eachCandidate(look, consider)
	slices.SortStableFunc(offers, func(a, b carrierOffer) int {
		return cmp.Or(bit.First(a.preferred, b.preferred), a.freeGPUs-b.freeGPUs, cmp.Compare(a.stretch, b.stretch))
	})
	return offers
}

// eachCandidate goes through the carriers that may have room, the likeliest first: the fullest of those that run,
// and then those that end nearest the window's end. It looks at so many of each sort.
func (l *carrierSearch) eachCandidate(look int, yield func(name string, preferred bool) bool) {
	tx, b := l.tx, l.booking
	if l.isDense() && len(b.Carriers) > 0 {
		yield(b.Carriers[0].Carrier, true)
		return
	}
	for _, slot := range l.prefer {
		if c := tx.HolderOf(slot.Host); c != nil && c.IsCarrier() && c.Pool == b.Pool && !yield(c.Holder.Name, true) {
			return
		}
	}
	seen := 0
	for use := range tx.Index.Sliced.ByUse.From(state.CarrierUse{Pool: b.Pool, Running: b.Slice.HostGPUs() - l.leastGPUs()}) {
		if seen++; seen > look || use.Pool != b.Pool || l.window.Start > tx.Now {
			break
		}
		if !yield(use.Name, false) {
			return
		}
	}
	occupied := timeline.Window{Start: l.window.Start, End: l.window.End.Add(tx.Settings(b.Pool).Turnaround)}
	alike := state.CarrierSpan{Pool: b.Pool, Occupied: occupied}
	for _, direction := range []iter.Seq[state.CarrierSpan]{tx.Index.Sliced.ByEnd.From(alike), tx.Index.Sliced.ByEnd.DownFrom(alike)} {
		seen = 0
		for c := range direction {
			if seen++; seen > look || c.Pool != b.Pool || c.Occupied.End <= occupied.Start {
				break
			}
			if c.Occupied.Start < occupied.End && !yield(c.Name, false) {
				return
			}
		}
	}
}

// isSound reports whether a carrier's host, or the one that it is to get, could be handed out to the slices.
func (l *carrierSearch) isSound(c *model.Booking) bool {
	seen := l.tx.WorkOn(state.SlotOf(c).Host)
	isClear := seen == nil || obstacleOn(seen, l.tx.TenantsOf(c), l.window.Start) <= harmlessWork
	return isClear && isInService(l.tx.State, c) && isOpenTo(l.tx.State, c, model.Stay{Projects: l.booking.Stay().Projects, Window: l.window})
}

// isOpenTo reports whether a carrier's host, or the one that it is to get, will do for a stay.
func isOpenTo(s *state.State, c *model.Booking, stay model.Stay) bool {
	slot := state.SlotOf(c)
	sb := s.SubBlock(c.Pool, slot.SubBlock)
	return !sb.Interrupted() || sb.Availability(cmp.Or(slot.Host, s.LikelyHost(c))).Bar(stay) == ""
}

// isInService reports whether a carrier has, or is sure to get, a host that can be handed out.
func isInService(s *state.State, c *model.Booking) bool {
	slot := state.SlotOf(c)
	sb := s.SubBlock(c.Pool, slot.SubBlock)
	return s.Shortfall(c) == 0 && (slot.Host == "" || sb.Allocatable(sb.Host(slot.Host)))
}

// openCarriers books new carriers for the rest of the slices, and reports whether all have found one.
// Where too few hosts are clear, they go beside others' work before they displace any.
func (l *carrierSearch) openCarriers() bool {
	b := l.booking
	if l.isDense() && len(b.Carriers) > 0 {
		return false
	}
	if l.tx.AnyWork() && !l.isDense() {
		for each := min(l.need, b.Slice.PerHost); each > 0 && l.need > 1; each = min(each-1, l.need) {
			hosts := planner.MostThatFit(context.Background(), 0, l.need/each, func(count int) bool { return l.fitsBeside(count, each) })
			if hosts > 0 {
				l.open(hosts, each)
			}
		}
	}
	return l.need == 0 || l.open(b.Slice.Hosts(l.need), min(l.need, b.Slice.PerHost))
}

// newHosts returns a booking that stands for new carriers, with whom they are for if each has so many slices.
func (l *carrierSearch) newHosts(each int) (*model.Booking, model.Tenants) {
	hosts := NewBooking(l.tx, l.booking.Holder, l.booking.Pool, l.window)
	tenants := l.tx.TenantsOf(hosts)
	tenants.Leaves = l.booking.Slice.HostGPUs() - each*l.booking.Slice.GPUs
	return hosts, tenants
}

// fitsBeside reports whether so many hosts have room for so many slices each, with nothing moved or removed.
func (l *carrierSearch) fitsBeside(count, each int) bool {
	hosts, tenants := l.newHosts(each)
	avoid := avoidance{state: l.tx.State, booking: hosts, tenants: tenants, most: harmlessWork}
	if hosts.NameAt > l.tx.Now {
		avoid.most = openEndedWork
	}
	return l.tx.Calendars[hosts.Pool].Fit(avoid.limit(PlannerRequest(l.tx, hosts, count, l.prefer))) != nil
}

// open books so many new carriers for up to so many slices each, or changes nothing.
func (l *carrierSearch) open(count, each int) bool {
	tx, b := l.tx, l.booking
	hosts, tenants := l.newHosts(each)
	grant, ok := admit(tx, hosts, tenants, PlannerRequest(tx, hosts, count, l.prefer))
	if !ok {
		return false
	}
	applyMoves(tx, grant.Moves)
	for _, share := range grant.Plan {
		for range share.Count {
			holder := newHolder(tx.State, model.CarrierHolder, fmt.Sprint(b.Key(), " ", len(b.Carriers)+len(l.taken)))
			c := NewBooking(tx, holder, b.Pool, l.window)
			if c = withPlan(tx, c, planner.Plan{{SubBlock: share.SubBlock, Count: 1}}); c.NameAt <= tx.Now {
				c = namedFor(tx, tenants, c, l.prefer)
			}
			applyGrant(tx, c, planner.Grant{}, nil)
			l.add(c.Holder.Name, each)
		}
	}
	return true
}

// join covers the window with a carrier and those that follow it, which may be all that is in its way.
func (l *carrierSearch) join(o carrierOffer) bool {
	// A carrier that is joined is gone, so it must be none that the booking is about to be stored with.
	hasRoom := func(later string) bool {
		return !l.tried[later] && l.booking.SlicesOn(later) == 0 && l.freeGPUs(later) >= l.leastGPUs()
	}
	return l.tx.Succeeds(func(tx *state.Tx) bool { return joinCarriers(tx, o.name, l.window, hasRoom) })
}
