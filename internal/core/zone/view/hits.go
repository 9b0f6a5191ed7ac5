package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Hit is an instance, a job or pod, or a booking that a change stops, moves or takes something from. One of the three is set.
type Hit struct {
	Instance *model.Instance
	Work     *model.Work
	Booking  *model.Booking
	// Owner is the project of the booking, or of the one that the instance or work rightly runs in. Foreign work has none.
	Owner string
	// Lender is the project whose host the instance or work borrows, if it does.
	Lender string
	// Effects says what becomes of it, in sentences that name no host and no other tenant.
	Effects []string
}

// hits gathers a Hit for each thing, in the order in which they are found.
type hits struct {
	before, after *state.State
	found         []*Hit
	byKey         map[string]*Hit
}

// Hits returns what the changes from one state to another do to instances, to work and to bookings, in that order.
func Hits(before, after *state.State, changes []record.Change) []*Hit {
	h := &hits{before: before, after: after, byKey: map[string]*Hit{}}
	for _, c := range changes {
		switch old := c.Old.(type) {
		case *model.Instance:
			now, _ := c.New.(*model.Instance)
			h.instanceChanged(old, now)
		case *model.Booking:
			now, _ := c.New.(*model.Booking)
			h.bookingChanged(old, now)
		case *model.Reservation:
			h.sharingChanged(old)
		case *model.SubBlock:
			now, _ := c.New.(*model.SubBlock)
			h.hardwareChanged(old, cmp.Or(now, &model.SubBlock{}))
		}
		if settings, ok := c.New.(*model.PoolSettings); ok && settings.ClearAfter != nil && before.Settings(settings.Pool).ClearAfter == nil {
			h.clearingBegun(settings.Pool)
		}
	}
	for _, b := range after.Risks() {
		short, was := after.Shortfall(b), state.Bookings.In(before).Get(b.Key())
		if was == nil || was.ID != b.ID || short > before.Shortfall(was) {
			h.booking(b, fmt.Sprintf("It is left short by %d of %d.", short, b.Count()))
		}
	}
	rank := func(hit *Hit) int { return bit.Of(hit.Work != nil) + 2*bit.Of(hit.Booking != nil) }
	slices.SortStableFunc(h.found, func(a, b *Hit) int { return rank(a) - rank(b) })
	return h.found
}

func (h *hits) add(key string, hit Hit, effect string) {
	if h.byKey[key] == nil {
		h.byKey[key], h.found = &hit, append(h.found, &hit)
	}
	if known := h.byKey[key]; !slices.Contains(known.Effects, effect) {
		known.Effects = append(known.Effects, effect)
	}
}

func (h *hits) instance(in *model.Instance, effect string) {
	owner := in.Project
	if r, _ := h.before.Consumed(in); r != nil {
		owner = r.Project
	}
	lender, _, _ := strings.Cut(in.Lender, "/")
	h.add("instance "+in.Key(), Hit{Instance: in, Owner: owner, Lender: lender}, effect)
}

// booking leaves out an instance's own, for which the instance stands.
func (h *hits) booking(b *model.Booking, effect string) {
	if b.Holder.Kind == model.ReservationHolder {
		h.add("booking "+b.Key(), Hit{Booking: b, Owner: b.Holder.Project}, effect)
	}
}

func (h *hits) work(host string, chosen func(*model.Work) bool, effect string) {
	seen := h.before.WorkOn(host)
	for w := range seen.All {
		if !chosen(w) {
			continue
		}
		hit := Hit{Work: w}
		for _, b := range h.before.RunningOn(h.before.HolderOf(host)) {
			if tenants := h.before.TenantsOf(b); tenants.Own(w) {
				hit.Owner = b.Holder.Project
			} else if tenants.Borrowed(w) {
				hit.Lender = b.Holder.Project
			}
		}
		h.add("work "+model.ClearanceKey(seen.Scheduler, w.ID, w.Run), hit, effect)
	}
}

func (h *hits) instanceChanged(old, now *model.Instance) {
	switch {
	case old.Status == model.Creating:
	case now == nil:
		h.instance(old, "It is deleted.")
	case old.Status != model.Running:
	case now.Status == model.Suspended:
		h.instance(old, "It is suspended.")
	case now.Status != model.Running:
		h.instance(old, "It is stopped.")
	case now.Host != old.Host:
		h.instance(old, "It moves to another host.")
	case old.Reservation != "" && now.Reservation != old.Reservation:
		h.instance(old, "It runs on, outside the reservation.")
	}
}

func (h *hits) bookingChanged(old, now *model.Booking) {
	samePlace := func(a, b model.Share) bool { return a.SubBlock == b.SubBlock && a.Count == b.Count }
	if !old.Holder.IsTenant() {
		return // what happens to a carrier shows in the bookings of its slices
	}
	lost, units := slotsLost(old, cmp.Or(now, &model.Booking{})), old.Unit()+"s"
	switch {
	case now == nil:
		h.booking(old, fmt.Sprintf("It ends, and gives back all its %s: %d.", units, old.Count()))
	case now.Count() < old.Count():
		h.booking(old, fmt.Sprintf("It goes from %d %s to %d.", old.Count(), units, now.Count()))
	case old.Stage == model.Started && len(lost) > 0:
		h.booking(old, fmt.Sprintf("It loses %d of its %s, and is given others where there are any.", len(lost), units))
	case old.Stage != model.Started && now.Count() == old.Count() && !slices.EqualFunc(old.Plan, now.Plan, samePlace):
		h.booking(old, "It is planned in other sub-blocks, with the same promise.")
	}
	if old.Stage == model.Started {
		tenants := h.before.TenantsOf(old)
		for _, slot := range lost {
			h.work(slot.Host, tenants.Own, "It loses a reserved "+old.Unit()+", and the scheduler may stop it.")
		}
	}
	if now != nil && now.Window.End < old.Window.End {
		h.endedSooner(old, now)
	}
}

// slotsLost counts, since a booking of slices has a host once for each.
func slotsLost(old, now *model.Booking) []model.Slot {
	kept := map[string]int{}
	for _, slot := range now.Slots() {
		kept[slot.Host]++
	}
	return slices.DeleteFunc(old.Slots(), func(slot model.Slot) bool {
		kept[slot.Host]--
		return kept[slot.Host] >= 0
	})
}

func (h *hits) endedSooner(old, now *model.Booking) {
	end := now.Window.End
	h.booking(old, fmt.Sprintf("It ends sooner, at %s.", end))
	if old.Stage != model.Started {
		return
	}
	tenants, effect := h.before.TenantsOf(old), fmt.Sprintf("It loses its reserved hosts at %s, and may then be stopped.", end)
	for _, slot := range old.Slots() {
		for _, in := range h.before.InstancesOn(slot.Host) {
			if (in.Reservation == old.Holder.Key() || in.Holder() == old.Holder) && (in.EndsAt == 0 || in.EndsAt > end) {
				h.instance(in, effect)
			}
		}
		h.work(slot.Host, func(w *model.Work) bool { return tenants.Own(w) && w.RunsAt(end) }, effect)
	}
}

func (h *hits) sharingChanged(old *model.Reservation) {
	was, now := h.before.BookingOf(old), h.after.BookingOf(old)
	if now == nil || was.Stage != model.Started {
		return
	}
	tenants, remaining := h.before.TenantsOf(was), h.after.TenantsOf(now)
	shutOut := func(w *model.Work) bool { return !tenants.Foreign(w) && remaining.Foreign(w) }
	for _, slot := range was.Slots() {
		h.work(slot.Host, shutOut, "It becomes foreign to the reservation, and may be removed.")
	}
}

// occupants gives an effect to all that runs on a host.
func (h *hits) occupants(host, effect string) {
	for _, in := range h.before.InstancesOn(host) {
		h.instance(in, effect)
	}
	h.work(host, func(*model.Work) bool { return true }, effect)
}

func (h *hits) hardwareChanged(old, now *model.SubBlock) {
	cutOff := old.Interconnect.Fault == nil && now.Interconnect.Fault != nil
	for _, was := range old.Hosts {
		switch host := now.Host(was.Name); {
		case h.after.SubBlockOf(was.Name) == nil:
			h.occupants(was.Name, "Its host leaves the fleet.")
		case host == nil:
		case was.Fault == nil && host.Fault != nil:
			h.occupants(was.Name, "Its host counts as failed.")
		case was.ServiceState != model.Retired && host.ServiceState == model.Retired:
			h.occupants(was.Name, "Its host is retired.")
		case cutOff:
			h.occupants(was.Name, "Its interconnect counts as failed.")
		}
	}
	for b := range h.before.PromisesOn(old) {
		if cutOff && b.Stage == model.Started {
			h.booking(b, "One of its interconnects counts as failed.")
		}
	}
	for _, task := range now.Maintenance {
		h.maintenanceAdded(old, now, task)
	}
}

// maintenanceAdded looks at as much of a task as is new, or has just begun.
func (h *hits) maintenanceAdded(old, now *model.SubBlock, task model.MaintenanceTask) {
	for _, known := range old.Maintenance {
		if known.ID == task.ID && known.Ongoing == task.Ongoing {
			task.Hosts = model.FilterHosts(task.Hosts, func(host string) bool { return !slices.Contains(known.Hosts, host) })
			task.Interconnect = task.Interconnect && !known.Interconnect
		}
	}
	from := "from " + task.Window.Start.String()
	if task.Ongoing {
		from = "at once"
	}
	for _, host := range task.Hosts {
		effect := "Its host is maintained " + from + "."
		for _, in := range h.before.InstancesOn(host) {
			if h.before.TenureEnd(in) > task.Window.Start {
				h.instance(in, effect)
			}
		}
		h.work(host, func(w *model.Work) bool { return w.RunsAt(task.Window.Start) }, effect)
	}
	affected := map[*model.Booking]int{}
	countAffected(h.after, now, task, affected)
	for b := range h.after.PromisesOn(now) {
		if _, touched := affected[b]; touched {
			h.booking(b, "It has hosts that are maintained "+from+".")
		}
	}
}

func (h *hits) clearingBegun(pool model.PoolID) {
	for b := range h.after.NamedBookings() {
		if b.Pool != pool {
			continue
		}
		tenants := h.after.TenantsOf(b)
		inTheWay := func(w *model.Work) bool { return tenants.Foreign(w) && w.RunsAt(b.Window.Start) }
		for _, slot := range h.after.WorkingSlots(b) {
			h.work(slot.Host, inTheWay, "It is on hosts that another has booked, so it is warned and then removed.")
		}
	}
}
