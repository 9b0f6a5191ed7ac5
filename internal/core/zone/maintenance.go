package zone

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// The types of maintenance, spelled as the API spells them.
const (
	Scheduled   = "SCHEDULED"
	Unscheduled = "UNSCHEDULED"
	// Multiple sums up work of both types.
	Multiple = "MULTIPLE"
)

// emergentNotice is the least warning of unscheduled work that a reservation with
// emergent maintenance gets.
const emergentNotice = 7 * 24 * time.Hour

// Work is one sub-block's part of a maintenance. When a tenant starts some of it
// early, it splits in two with the same ID.
type Work struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Reasons []string        `json:"reasons,omitempty"`
	Window  timeline.Window `json:"window"`
	Ongoing bool            `json:"ongoing,omitempty"`
	Hosts   []string        `json:"hosts,omitempty"`
	// Interconnect means that the links between the hosts are maintained too.
	Interconnect bool `json:"interconnect,omitempty"`
}

func (w *Work) due() timeline.Time {
	if w.Ongoing {
		return w.Window.End
	}
	return w.Window.Start
}

// split takes the chosen hosts out of w, and returns them as work of their own.
func (w *Work) split(chosen func(host string) bool) Work {
	part, all := *w, w.Hosts
	part.Hosts, part.Interconnect, w.Hosts = nil, false, nil
	for _, host := range all {
		if chosen(host) {
			part.Hosts = append(part.Hosts, host)
		} else {
			w.Hosts = append(w.Hosts, host)
		}
	}
	return part
}

func (sb *SubBlock) advanceWork(now timeline.Time) {
	for i := range sb.Work {
		sb.Work[i].Ongoing = sb.Work[i].Window.Start <= now
	}
	sb.dropWork(func(w Work) bool { return w.Window.End <= now })
}

// dropWork removes the chosen work, and any that has nothing left in it.
func (sb *SubBlock) dropWork(chosen func(Work) bool) {
	sb.Work = append([]Work(nil), slices.DeleteFunc(sb.Work, func(w Work) bool { return len(w.Hosts) == 0 && !w.Interconnect || chosen(w) })...)
}

func (sb *SubBlock) hasWork(host string, during timeline.Window) bool {
	return slices.ContainsFunc(sb.Work, func(w Work) bool { return w.Window.Overlaps(during) && slices.Contains(w.Hosts, host) })
}

func (sb *SubBlock) upkeep() []planner.Upkeep {
	var upkeep []planner.Upkeep
	for _, w := range sb.Work {
		u := planner.Upkeep{Window: w.Window, Hosts: len(w.Hosts)}
		if w.Interconnect {
			u.Hosts = len(sb.Hosts)
		}
		upkeep = append(upkeep, u)
	}
	return upkeep
}

// MaintenancePlan is maintenance that an operator wants. It names hosts, a sub-block or a block.
type MaintenancePlan struct {
	Hosts           []string
	SubBlock, Block string
	Type            string
	Reasons         []string
	Window          timeline.Window
}

// maxWork bounds the maintenance that one sub-block can have ahead of it.
const maxWork = 256

// Schedule plans maintenance, and returns its id. It refuses no booking and moves none.
func (tx *Tx) Schedule(plan MaintenancePlan) (string, error) {
	switch w := plan.Window; {
	case btoi(len(plan.Hosts) > 0)+btoi(plan.SubBlock != "")+btoi(plan.Block != "") != 1:
		return "", problem.Invalid("hosts", "", "Name exactly one of hosts, subBlock and block.")
	case plan.Type != Scheduled && plan.Type != Unscheduled:
		return "", problem.Invalid("type", plan.Type, "It must be %s or %s.", Scheduled, Unscheduled)
	case w.End <= w.Start:
		return "", problem.Invalid("endTime", w.End, "The window must end after its start, %s.", w.Start)
	case w.End <= tx.Now:
		return "", problem.Invalid("endTime", w.End, "The window is in the past. It is now %s.", roughly(tx.Now))
	case w.End > tx.horizon():
		return "", problem.Invalid("endTime", w.End, "It is beyond the booking horizon of 10 years.")
	}
	hosts, err := tx.hostsToMaintain(plan)
	if err != nil {
		return "", err
	}
	id, edits := tx.newWorkID(), tx.editSubBlocks()
	for key, names := range hosts {
		sb := edits.of(key)
		if len(sb.Work) >= maxWork {
			return "", problem.Invalid("subBlock", sb.Name, "It already has %d maintenance windows ahead, which is the limit.", maxWork)
		}
		slices.SortFunc(names, hostlist.Compare)
		work := Work{ID: id, Type: plan.Type, Reasons: plan.Reasons, Window: plan.Window, Hosts: slices.Compact(names), Interconnect: len(plan.Hosts) == 0}
		deferred := tx.deferForNotice(sb, &work)
		sb.Work = append(sb.Work, work, deferred)
		sb.advanceWork(tx.Now)
	}
	edits.save()
	return id, nil
}

func (tx *Tx) newWorkID() string { return fmt.Sprintf("m-%08x", uint32(tx.ids.Next())) }

func (tx *Tx) hostsToMaintain(plan MaintenancePlan) (map[string][]string, error) {
	hosts := map[string][]string{}
	for _, host := range plan.Hosts {
		key := tx.hostIn.Get(host)
		if key == "" {
			return nil, tx.unknownHost(host)
		}
		hosts[key] = append(hosts[key], host)
	}
	if len(hosts) > 0 {
		return hosts, nil
	}
	for sb := range tx.subBlocks.Under("") {
		if sb.Name == plan.SubBlock || sb.Block == plan.Block {
			for _, h := range sb.Hosts {
				hosts[sb.key()] = append(hosts[sb.key()], h.Name)
			}
		}
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case plan.Block != "":
		return nil, problem.Invalid("block", plan.Block, "Zone %s has no block of that name.", tx.Name)
	}
	_, err := tx.subBlocksNamed(plan.SubBlock)
	return nil, err
}

// deferForNotice splits off the hosts whose holders are owed more notice, and puts
// their work off. The interconnect waits with them.
func (tx *Tx) deferForNotice(sb *SubBlock, work *Work) Work {
	earliest := tx.Now.Add(emergentNotice)
	if work.Type != Unscheduled || work.Window.Start >= earliest {
		return Work{}
	}
	holders := tx.Holders(sb)
	later := work.split(func(host string) bool {
		return holders[host] != nil && tx.reservationOf(holders[host]) != nil && tx.reservationOf(holders[host]).Care.IsEmergent()
	})
	if len(later.Hosts) > 0 {
		later.Window, later.Interconnect, work.Interconnect = work.Window.MoveTo(earliest), work.Interconnect, false
	}
	return later
}

// CancelMaintenance drops what is pending of a maintenance, and ends what is ongoing.
func (tx *Tx) CancelMaintenance(id string) error {
	edits, chosen := tx.editSubBlocks(), func(w Work) bool { return w.ID == id }
	for sb := range tx.subBlocks.Under("") {
		if slices.ContainsFunc(sb.Work, chosen) {
			edits.of(sb.key()).dropWork(chosen)
		}
	}
	if len(edits.changed) == 0 {
		return problem.NotFound("zones/" + tx.Name + "/maintenance/" + id)
	}
	edits.save()
	return nil
}

// Scope chooses among a reservation's hosts.
type Scope string

// The scopes of early maintenance. A stopped instance uses no host.
const (
	AllHosts    Scope = "ALL"
	BusyHosts   Scope = "RUNNING_VMS"
	UnusedHosts Scope = "UNUSED_CAPACITY"
)

// PerformMaintenance starts pending maintenance now, in a reservation or in one of
// its blocks or sub-blocks.
func (tx *Tx) PerformMaintenance(at Target, scope Scope) (Located, error) {
	located, err := tx.Locate(at)
	if err != nil {
		return located, err
	}
	edits, started := tx.editSubBlocks(), false
	for _, share := range located.Shares {
		sb := edits.of(subBlockKey(located.Booking.Pool, share.SubBlock))
		// The interconnect serves the whole rack, so only the holder of all of it may bring that forward.
		whole := scope == AllHosts && len(share.Hosts) == len(sb.Hosts)
		started = sb.startEarly(timeline.Window{Start: tx.Now, End: located.Booking.Window.End}, whole, func(host string) bool {
			return slices.Contains(share.Hosts, host) && (scope == AllHosts || (scope == BusyHosts) == (tx.onHost.Get(host) != nil))
		}) || started
	}
	if !started {
		return located, problem.New(problem.KindState, "There is no pending maintenance on '%s' in scope %s.", cmp.Or(at.SubBlock, at.Block, at.Reservation), scope)
	}
	edits.save()
	return located, nil
}

// MaintainInstance starts the pending maintenance of a running instance's host now.
func (tx *Tx) MaintainInstance(project, name string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "maintained", Running)
	if err != nil {
		return nil, err
	}
	edits := tx.editSubBlocks()
	if !edits.of(tx.hostIn.Get(in.Host)).startEarly(timeline.Window{Start: tx.Now, End: tx.TenureEnd(in)}, false, func(host string) bool { return host == in.Host }) {
		return nil, problem.New(problem.KindState, "There is no pending maintenance on instance '%s'.", in.Name)
	}
	edits.save()
	return in, nil
}

// startEarly starts the next pending work of each chosen host, for as long as it
// was planned to take. It leaves alone a host that is being maintained already, and
// work that falls after the tenure of whoever asks.
func (sb *SubBlock) startEarly(tenure timeline.Window, interconnect bool, chosen func(host string) bool) (started bool) {
	slices.SortStableFunc(sb.Work, func(a, b Work) int { return cmp.Compare(a.Window.Start, b.Window.Start) })
	busy := map[string]bool{}
	for i := range len(sb.Work) {
		w := &sb.Work[i]
		var early Work
		if !w.Ongoing && w.Window.Start < tenure.End {
			early = w.split(func(host string) bool { return !busy[host] && chosen(host) })
			early.Window = w.Window.MoveTo(tenure.Start)
			early.Interconnect = interconnect && w.Interconnect
			w.Interconnect = w.Interconnect && !early.Interconnect
			started = started || len(early.Hosts) > 0 || early.Interconnect
		}
		for _, host := range slices.Concat(w.Hosts, early.Hosts) {
			busy[host] = true
		}
		interconnect = interconnect && !w.Interconnect && !early.Interconnect
		sb.Work = append(sb.Work, early)
	}
	sb.advanceWork(tenure.Start)
	return started
}

// Maintenance is all the work with one id.
type Maintenance struct {
	ID      string
	Type    string
	Reasons []string
	// Window spans every part, those started early or put off included.
	Window           timeline.Window
	Pending, Ongoing []string
	// Interconnects names the sub-blocks whose links are maintained.
	Interconnects []string
	Touches       []Touch
}

// Touch is a booking that has hosts under maintenance, or may be given some.
type Touch struct {
	Booking *Booking
	Hosts   int
}

// Maintenances returns the maintenance that is pending or ongoing, soonest first.
func (s *State) Maintenances() []*Maintenance {
	byID, touched := map[string]*Maintenance{}, map[string]map[*Booking]int{}
	for _, sb := range s.SubBlocks() {
		for _, w := range sb.Work {
			m := byID[w.ID]
			if m == nil {
				m = &Maintenance{ID: w.ID, Type: w.Type, Reasons: w.Reasons, Window: w.Window}
				byID[w.ID], touched[w.ID] = m, map[*Booking]int{}
			}
			m.Window = timeline.Window{Start: min(m.Window.Start, w.Window.Start), End: max(m.Window.End, w.Window.End)}
			if w.Ongoing {
				m.Ongoing = append(m.Ongoing, w.Hosts...)
			} else {
				m.Pending = append(m.Pending, w.Hosts...)
			}
			if w.Interconnect {
				m.Interconnects = append(m.Interconnects, sb.Name)
			}
			s.countTouched(sb, w, touched[w.ID])
		}
	}
	for id, m := range byID {
		for b, hosts := range touched[id] {
			m.Touches = append(m.Touches, Touch{b, min(hosts, b.Count())})
		}
		slices.SortFunc(m.Touches, func(a, b Touch) int { return cmp.Compare(a.Booking.Key(), b.Booking.Key()) })
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *Maintenance) int {
		return cmp.Or(cmp.Compare(a.Window.Start, b.Window.Start), cmp.Compare(a.ID, b.ID))
	})
}

func (s *State) countTouched(sb *SubBlock, w Work, touched map[*Booking]int) {
	for b := range s.BookingsOn(sb) {
		if !b.Holder.IsTenant() || !b.Window.Overlaps(w.Window) {
			continue
		}
		share := b.share(sb.Name)
		n := min(share.Count-len(share.Hosts), len(w.Hosts))
		for _, host := range share.Hosts {
			n += btoi(slices.Contains(w.Hosts, host))
		}
		if n > 0 || w.Interconnect {
			touched[b] += n
		}
	}
}
