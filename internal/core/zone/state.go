// Package zone owns one zone's hosts and everything that holds them: bookings,
// reservations, requests and instances, with every rule that governs them.
//
// A State never changes. A decision is a method of Tx, which works on a private
// copy and reports what it changed. If a decision fails, the Tx is dropped.
package zone

import (
	"iter"
	"maps"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// sep joins the parts of an index key. No name can hold it.
const sep = "\x00"

// Kinds holds an empty record of each kind that a zone stores.
var Kinds = []record.Record{
	&model.SubBlock{}, &model.PoolSettings{}, &model.Booking{}, &model.Reservation{},
	&model.Request{}, &model.Instance{}, &model.Reminders{}, &model.GuestConfig{},
	&model.HostWork{}, &model.Sync{}, &model.Enforcement{}, &model.Clearance{},
	&model.Series{}, &model.Spending{}, &model.Group{}, &model.ResizeRequest{},
	&model.Demand{}, &model.Refund{}, &model.IdleTimer{}, &model.FailureHistory{}, &model.Stall{},
}

// State is a zone at one revision.
type State struct {
	Name string
	// Now is the time of the last change. It never runs backwards.
	Now timeline.Time

	subBlocks    record.Table[*model.SubBlock]
	settings     record.Table[*model.PoolSettings]
	bookings     record.Table[*model.Booking]
	reservations record.Table[*model.Reservation]
	requests     record.Table[*model.Request]
	instances    record.Table[*model.Instance]
	reminders    record.Table[*model.Reminders]
	guestConfigs record.Table[*model.GuestConfig]
	hostWork     record.Table[*model.HostWork]
	syncs        record.Table[*model.Sync]
	enforcements record.Table[*model.Enforcement]
	clearances   record.Table[*model.Clearance]
	series       record.Table[*model.Series]
	spending     record.Table[*model.Spending]
	demands      record.Table[*model.Demand]
	refunds      record.Table[*model.Refund]
	idleTimers   record.Table[*model.IdleTimer]
	failures     record.Table[*model.FailureHistory]
	stalls       record.Table[*model.Stall]

	// The rest is derived from the records above, by apply.
	pools        map[model.PoolID]*pool
	dormant      record.Table[int]                // project, what is counted
	hostIn       record.Table[string]             // host: its sub-block's key
	impaired     record.Table[*model.SubBlock]    // sub-block's key
	unhealthy    record.Table[*model.SubBlock]    // sub-block's key, if any part is not plainly healthy
	waiting      record.Table[*model.Request]     // creation time, request's key
	bookingsOn   record.Table[*model.Booking]     // sub-block's key, booking's key
	needHealing  record.Table[*model.Booking]     // pool, booking's key
	booked       record.Table[timeline.Line]      // project, pool
	automatic    record.Table[*model.Reservation] // machine type, project that may use it, reservation's key
	onHost       record.Table[[]*model.Instance]  // host
	consumers    record.Table[*model.Instance]    // reservation's key, sub-block, instance's key
	inUse        record.Table[int]                // reservation's key, sub-block: hosts
	spots        record.Table[int]                // sub-block's key: unbooked hosts
	unreserved   record.Table[*model.Instance]    // machine type, project, name
	guestUses    record.Table[int]                // guest configuration's key
	guestBytes   record.Table[int]                // project
	withNames    record.Table[*model.Booking]     // booking's key, if it is a reservation's or a carrier, and has hosts by name
	workIn       record.Table[*model.HostWork]    // sub-block's key, host
	extensions   record.Table[*model.Request]     // the key of the reservation that it waits to extend
	attachedGPUs record.Table[timeline.Line]      // project
	waitlist     line
	workEnds     record.Set[workEnd]
	timers       record.Set[timer]
	loosened     record.Table[*model.Booking] // pool, booking's key
	sliced       sliceIndexes
	launches     launchIndexes
	lending      lendingIndexes

	owner *timeline.Owner // marks the pools and lines that this state has copied for itself
}

// New returns a zone with nothing in it.
func New(name string) *State { return &State{Name: name, pools: map[model.PoolID]*pool{}} }

// Apply returns the state after stored changes, given in any order.
func (s *State) Apply(now timeline.Time, changes []record.Change) *State {
	next := s.clone()
	next.Now = max(s.Now, now)
	next.apply(changes)
	return next
}

func (s *State) clone() *State {
	return &State{
		Name: s.Name, Now: s.Now, owner: new(timeline.Owner), dormant: s.dormant.Clone(),
		subBlocks: s.subBlocks.Clone(), settings: s.settings.Clone(), bookings: s.bookings.Clone(),
		reservations: s.reservations.Clone(), requests: s.requests.Clone(), instances: s.instances.Clone(),
		pools: maps.Clone(s.pools), hostIn: s.hostIn.Clone(), impaired: s.impaired.Clone(),
		bookingsOn: s.bookingsOn.Clone(), needHealing: s.needHealing.Clone(), automatic: s.automatic.Clone(),
		onHost: s.onHost.Clone(), consumers: s.consumers.Clone(), inUse: s.inUse.Clone(),
		spots: s.spots.Clone(), booked: s.booked.Clone(), unreserved: s.unreserved.Clone(), timers: s.timers.Clone(),
		unhealthy: s.unhealthy.Clone(), waiting: s.waiting.Clone(), reminders: s.reminders.Clone(),
		guestConfigs: s.guestConfigs.Clone(), guestUses: s.guestUses.Clone(), guestBytes: s.guestBytes.Clone(),
		hostWork: s.hostWork.Clone(), syncs: s.syncs.Clone(), enforcements: s.enforcements.Clone(), clearances: s.clearances.Clone(),
		withNames: s.withNames.Clone(), workIn: s.workIn.Clone(), workEnds: s.workEnds.Clone(),
		series: s.series.Clone(), spending: s.spending.Clone(), extensions: s.extensions.Clone(),
		attachedGPUs: s.attachedGPUs.Clone(), waitlist: s.waitlist.Clone(), launches: s.launches.clone(),
		demands: s.demands.Clone(), refunds: s.refunds.Clone(), idleTimers: s.idleTimers.Clone(), failures: s.failures.Clone(),
		stalls: s.stalls.Clone(), loosened: s.loosened.Clone(), sliced: s.sliced.clone(), lending: s.lending.clone(),
	}
}

// Records yields everything that the zone stores, in a fixed order.
func (s *State) Records() iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		_ = record.Each(s.subBlocks, yield) && record.Each(s.settings, yield) && record.Each(s.bookings, yield) &&
			record.Each(s.reservations, yield) && record.Each(s.requests, yield) && record.Each(s.instances, yield) &&
			record.Each(s.reminders, yield) && record.Each(s.guestConfigs, yield) && record.Each(s.hostWork, yield) &&
			record.Each(s.syncs, yield) && record.Each(s.enforcements, yield) && record.Each(s.clearances, yield) &&
			record.Each(s.demands, yield) && record.Each(s.refunds, yield) && record.Each(s.idleTimers, yield) && record.Each(s.failures, yield) &&
			record.Each(s.launches.groups, yield) && record.Each(s.launches.resizeRequests, yield) &&
			record.Each(s.series, yield) && record.Each(s.spending, yield) && record.Each(s.stalls, yield)
	}
}

// HasHosts reports whether any hosts have been imported.
func (s *State) HasHosts() bool { return s.subBlocks.Len() > 0 }

// Reservation finds a reservation by name or id.
func (s *State) Reservation(project, name string) (*model.Reservation, error) {
	return find(s, s.reservations, project, "reservations", name)
}

// ReservationByKey returns a reservation, or nil.
func (s *State) ReservationByKey(key string) *model.Reservation { return s.reservations.Get(key) }

// Request finds a request by name or id.
func (s *State) Request(project, name string) (*model.Request, error) {
	return find(s, s.requests, project, "futureReservations", name)
}

// Instance finds an instance by name or id.
func (s *State) Instance(project, name string) (*model.Instance, error) {
	in, err := find(s, s.instances, project, "instances", name)
	if err == nil && in.Status == model.Creating {
		return nil, problem.NotFound(s.Path(project, "instances", name))
	}
	return in, err
}

// Reservations yields a project's reservations named later than after, in name
// order. With no project, it yields every project's.
func (s *State) Reservations(project, after string) iter.Seq[*model.Reservation] {
	return s.reservations.After(projectPrefix(project), after)
}

// Requests is like Reservations.
func (s *State) Requests(project, after string) iter.Seq[*model.Request] {
	return s.requests.After(projectPrefix(project), after)
}

// Instances is like Reservations.
func (s *State) Instances(project, after string) iter.Seq[*model.Instance] {
	return func(yield func(*model.Instance) bool) {
		for in := range s.instances.After(projectPrefix(project), after) {
			if in.Status != model.Creating && !yield(in) {
				return
			}
		}
	}
}

// Path returns a resource's path, as messages and links spell it.
func (s *State) Path(project, collection, name string) string {
	return "projects/" + project + "/zones/" + s.Name + "/" + collection + "/" + name
}

func projectPrefix(project string) string {
	if project == "" {
		return ""
	}
	return project + "/"
}

func find[P interface {
	comparable
	Common() *record.Meta
}](s *State, t record.Table[P], project, collection, name string) (P, error) {
	var none P
	r := record.Find(t, project+"/", name)
	if r == none {
		return none, problem.NotFound(s.Path(project, collection, name))
	}
	return r, nil
}

// btoi counts a condition.
func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
