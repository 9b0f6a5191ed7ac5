package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Limits on input, all far above real use.
const (
	MaxCount     = 1_000_000
	MaxConsumers = 1000
)

// Expiry is when a reservation deletes itself. The zero value is never.
type Expiry struct {
	At   timeline.Time
	Text string
	// After counts from the request that sets it.
	After time.Duration
}

func (e Expiry) resolve(now timeline.Time) (timeline.Time, error) {
	field, at := "resource.deleteAtTime", e.At
	switch {
	case e.At != 0 && e.After != 0:
		return 0, problem.Invalid("resource.deleteAfterDuration", e.After, "Give deleteAtTime or deleteAfterDuration, not both.")
	case e.After != 0:
		field, at = "resource.deleteAfterDuration", min(now.Add(e.After), timeline.Last+1)
	case e.At == 0:
		return timeline.Forever, nil
	}
	switch {
	case at <= now:
		return 0, problem.Invalid(field, cmp.Or(e.Text, at.String()), "The delete time must be in the future. It is now %s.", roughly(now))
	case at > timeline.Last:
		return 0, problem.Invalid(field, cmp.Or(e.Text, e.After.String()), "The delete time must be no later than %s.", timeline.Last)
	}
	return at, nil
}

func normalizeSharing(s *model.Sharing, owner string) error {
	const field = "resource.shareSettings.projectMap"
	s.Consumers = slices.Compact(slices.Sorted(slices.Values(s.Consumers)))
	switch {
	case slices.Contains(s.Consumers, owner):
		return problem.Invalid(field, owner, "The owner project can always consume its reservation, and must not be listed.")
	case len(s.Consumers) > MaxConsumers:
		return problem.Invalid(field, len(s.Consumers), "A reservation can be shared with at most %d projects.", MaxConsumers)
	case !s.Shared && len(s.Consumers) > 0:
		return problem.Invalid(field, s.Consumers[0], "Projects can be listed only when shareType is SPECIFIC_PROJECTS.")
	}
	return nil
}

// checkConsumers refuses the projects that are new to a sharing, and may not be in it. The caller looked them
// up before it had the zone's lock, and one may have been deleted since.
func (tx *Tx) checkConsumers(owner string, sharing, was model.Sharing) error {
	for _, consumer := range sharing.Consumers {
		if _, old := slices.BinarySearch(was.Consumers, consumer); !old && tx.env.CheckConsumer != nil {
			if err := tx.env.CheckConsumer(owner, consumer); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSpec validates new terms, whose count goes by the given name.
func checkSpec(t *model.ReservationSpec, owner, countField string) error {
	if t.Sharing.Shared && len(t.Sharing.Consumers) == 0 {
		return problem.Invalid("resource.shareSettings.projectMap", "", "SPECIFIC_PROJECTS needs at least one project.")
	}
	return cmp.Or(problem.CheckRange(countField, t.Count, 1, MaxCount), normalizeSharing(&t.Sharing, owner))
}

func checkServiceSharing(r *model.Reservation) error {
	if r.ServiceSharing && r.Full.GPUs == 0 {
		return problem.Invalid("resource.reservationSharingPolicy.serviceShareType", "ALLOW_ALL", "Only a reservation with GPUs can be shared with services.")
	}
	return nil
}

// Reserve creates a reservation that starts now. It fills in r's id and creation time.
func (tx *Tx) Reserve(r model.Reservation, expiry Expiry) (*model.Reservation, error) {
	end, err := expiry.resolve(tx.Now)
	if err := cmp.Or(
		problem.CheckName("resource.name", r.Name), problem.CheckDescription("resource.description", r.Description),
		checkSpec(&r.ReservationSpec, r.Project, "resource.specificReservation.count"), tx.env.Rules.checkReservation(&r.ReservationSpec), checkServiceSharing(&r), err,
		tx.checkConsumers(r.Project, r.Sharing, model.Sharing{}),
	); err != nil {
		return nil, err
	}
	if tx.reservations.Get(r.Key()) != nil {
		return nil, problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	r.Meta, r.DeleteAtText = tx.newMeta(r.Project, r.Name, r.Description), expiry.Text
	return &r, tx.grow(&r, tx.reservationBooking(&r, timeline.Window{Start: tx.Now, End: end}), r.Count)
}

func (tx *Tx) reservationBooking(r *model.Reservation, w timeline.Window) *model.Booking {
	b := tx.newBooking(r.Holder(), r.Pool(), w)
	b.KeepsFailed = r.Mode == model.AllCapacity || r.Mode == "" && r.Deployment == model.Dense && tx.env.Catalog.Type(r.Full.MachineType).KeepsFailedHosts
	return b
}

// grow stores r with count more hosts. Instances that it would take in give up
// their own bookings first, so that their hosts can become the reservation's.
func (tx *Tx) grow(r *model.Reservation, b *model.Booking, count int) error {
	adopted, before := tx.adoptable(r, count), tx
	if len(adopted) > 0 {
		before = tx.snapshot()
	}
	displaced := tx.displace(adopted)
	dense := r.Deployment == model.Dense && (b.Stage == model.Planned || b.Shape.Blocks > 0)
	if _, err := tx.book(b, count, dense, displaced.slots()); err != nil {
		// A booking that starts later takes in no instance until then, so their hosts are no use to it.
		if later := laterBooking(err); later != nil {
			later.tx = before
		}
		return err
	}
	tx.put(r)
	tx.moveIn(r, displaced)
	tx.adopt(r)
	return nil
}

// Resize changes how many hosts a reservation holds.
func (tx *Tx) Resize(project, name string, count int) (*model.Reservation, error) {
	const field = "specificSkuCount"
	old, err := tx.editableReservation(project, name)
	if err := cmp.Or(err, tx.env.Rules.checkCount(field, count)); err != nil {
		return nil, err
	}
	r, b := *old, tx.BookingOf(old)
	r.Count = count
	switch inUse := tx.InUse(old); {
	case r.SpecificOnly && count < inUse:
		return nil, problem.Invalid(field, count, "The count of a specific reservation cannot be lower than the in use count, which is %d. Stop, suspend or delete instances first.", inUse)
	case count > old.Count:
		return &r, tx.grow(&r, b, count-old.Count)
	case count < old.Count:
		tx.shrink(&r, b, old.Count-count)
	}
	return &r, nil
}

// shrink gives up what is missing, failed or drained first, then idle hosts from the emptiest
// sub-block, so that whole racks return to the pool. Busy hosts go last.
func (tx *Tx) shrink(r *model.Reservation, b *model.Booking, count int) {
	var broken, idle, scheduled, busy []model.Slot
	shares := slices.Clone(b.Plan)
	slices.Reverse(shares)
	weight := map[string]int{}
	for _, share := range shares {
		weight[share.SubBlock] = (tx.inUse.Get(r.Key()+sep+share.SubBlock)+len(share.Busy))*(MaxSubBlockHosts+1) +
			min(share.Load(tx.subBlocks.Get(model.SubBlockKey(b.Pool, share.SubBlock))), len(share.Hosts))
	}
	slices.SortStableFunc(shares, func(x, y model.Share) int { return weight[x.SubBlock] - weight[y.SubBlock] })
	for _, share := range shares {
		sb := tx.subBlocks.Get(model.SubBlockKey(b.Pool, share.SubBlock))
		broken = append(broken, slices.Repeat([]model.Slot{{SubBlock: share.SubBlock}}, share.Count-len(share.Hosts))...)
		for _, host := range slices.Backward(share.Hosts) {
			switch s := (model.Slot{SubBlock: share.SubBlock, Host: host}); {
			case tx.onHost.Get(host) != nil:
				busy = append(busy, s)
			case slices.Contains(share.Busy, host):
				scheduled = append(scheduled, s)
			case sb.Host(host).Fault != nil || sb.Host(host).ServiceState == model.Drained:
				broken = append(broken, s)
			default:
				idle = append(idle, s)
			}
		}
	}
	lost := slices.Concat(broken, idle, scheduled, busy)[:count]
	var evicted []*model.Instance
	for _, s := range lost {
		if in := tx.onHost.Get(s.Host); in != nil {
			evicted = append(evicted, in)
		}
	}
	tx.put(r)
	tx.put(b.Without(lost).Prune())
	tx.poolsToHeal[b.Pool] = true
	tx.evict(evicted, b, lost)
}

// ReservationEdit is a change to a reservation. Nil fields stay as they are.
type ReservationEdit struct {
	Expiry *Expiry
	// Shared set to false also removes every consumer.
	Shared          *bool
	ClearConsumers  bool
	AddConsumers    []string
	RemoveConsumers []string
	ServiceSharing  *bool
	Emergent        *bool
	Scheduling      *string
	EarlyAccess     *string
}

// restricted reports whether the edit goes beyond what a request's reservation allows while it runs.
func (e ReservationEdit) restricted() bool {
	return e.Expiry != nil || e.Shared != nil || e.ClearConsumers || len(e.AddConsumers)+len(e.RemoveConsumers) > 0 ||
		e.Scheduling != nil || e.EarlyAccess != nil
}

func (e ReservationEdit) sharing(s model.Sharing) model.Sharing {
	s.Shared = s.Shared || len(e.AddConsumers) > 0
	set(&s.Shared, e.Shared)
	if e.ClearConsumers || !s.Shared {
		s.Consumers = nil
	}
	s.Consumers = slices.DeleteFunc(slices.Concat(s.Consumers, e.AddConsumers), func(p string) bool { return slices.Contains(e.RemoveConsumers, p) })
	return s
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// UpdateReservation applies an edit. Instances of a removed project stop consuming
// the reservation, and those of an added one may start to.
func (tx *Tx) UpdateReservation(project, name string, edit ReservationEdit) (*model.Reservation, error) {
	old, err := tx.Reservation(project, name)
	if err == nil && (edit.restricted() || tx.BookingOf(old).Stage != model.Started) {
		_, err = tx.editableReservation(project, name)
	}
	if err != nil {
		return nil, err
	}
	r := *old
	r.Sharing = edit.sharing(r.Sharing)
	set(&r.ServiceSharing, edit.ServiceSharing)
	set(&r.Maintenance.Scheduling, edit.Scheduling)
	set(&r.Maintenance.EarlyAccess, edit.EarlyAccess)
	r.Maintenance.Emergent = cmp.Or(edit.Emergent, r.Maintenance.Emergent)
	if err := cmp.Or(
		normalizeSharing(&r.Sharing, r.Project), tx.checkConsumers(r.Project, r.Sharing, old.Sharing),
		tx.env.Rules.checkSharing(r.Sharing), tx.checkRemoval(&r), checkServiceSharing(&r),
	); err != nil {
		return nil, err
	}
	if old.ServiceSharing && !r.ServiceSharing && len(tx.Utilizations(old)) > 0 {
		return nil, problem.Invalid("resource.reservationSharingPolicy.serviceShareType", "DISALLOW_ALL", "Managed services are consuming the reservation. Stop their instances first.")
	}
	if edit.Expiry != nil {
		end, err := edit.Expiry.resolve(tx.Now)
		if err != nil {
			return nil, err
		}
		if err := tx.keepUntil(tx.BookingOf(old), end); err != nil {
			return nil, err
		}
		r.DeleteAtText = edit.Expiry.Text
	}
	tx.put(&r)
	if !slices.Equal(r.Sharing.Consumers, old.Sharing.Consumers) || r.ServiceSharing != old.ServiceSharing {
		tx.evict(slices.DeleteFunc(tx.Consumers(&r), func(in *model.Instance) bool { return r.UsableBy(in.Project) }), tx.BookingOf(&r), nil)
		tx.adopt(&r)
	}
	return &r, nil
}

// keepUntil is setEnd within the project's limits.
func (tx *Tx) keepUntil(b *model.Booking, end timeline.Time) error {
	if longer := *b; end > b.Window.End {
		longer.Window.End = end
		if err := tx.checkQuota(&longer, b.Count(), timeline.Window{Start: b.Window.End, End: end}); err != nil {
			return err
		}
	}
	return tx.setEnd(b, end)
}

// editableReservation refuses a reservation whose request's window has not ended.
func (tx *Tx) editableReservation(project, name string) (*model.Reservation, error) {
	r, err := tx.Reservation(project, name)
	switch {
	case err != nil || r.Origin == nil || tx.Now >= r.Origin.Window.End:
		return r, err
	case tx.Now < r.Origin.Window.Start:
		return nil, problem.New(problem.KindState, "Reservation '%s' was created for future reservation '%s', and cannot be changed or deleted before its start time, %s. Amend or cancel the future reservation instead.",
			r.Name, r.Origin.Request, r.Origin.Window.Start)
	}
	return nil, problem.New(problem.KindState, "Reservation '%s' was created for future reservation '%s'. Until its end time, %s, only reservationSharingPolicy and enableEmergentMaintenance can be changed. An operator can extend or end it.",
		r.Name, r.Origin.Request, r.Origin.Window.End)
}

// DeleteReservation removes a reservation. A specific one must be idle.
func (tx *Tx) DeleteReservation(project, name string) (*model.Reservation, error) {
	r, err := tx.editableReservation(project, name)
	if err != nil {
		return nil, err
	}
	if consumers := tx.Consumers(r); r.SpecificOnly && len(consumers) > 0 {
		// The owner may see which project consumes, but not that project's instances.
		user := "projects/" + consumers[0].Project
		if consumers[0].Project == r.Project {
			user = tx.Path(r.Project, "instances", consumers[0].Name)
		}
		return nil, &problem.Error{Kind: problem.KindInUse, Subject: tx.Path(r.Project, "reservations", r.Name), Value: user}
	}
	tx.removeReservation(r)
	return r, nil
}

func (tx *Tx) removeReservation(r *model.Reservation) {
	b := tx.BookingOf(r)
	tx.delete(r)
	tx.release(b)
	tx.evict(tx.Consumers(r), b, b.Slots())
}

// Consumers returns the instances that run in a reservation.
func (s *State) Consumers(r *model.Reservation) []*model.Instance {
	return slices.Collect(s.consumers.Under(r.Key() + sep))
}

// Utilizations returns how many instances each managed service runs in a reservation.
func (s *State) Utilizations(r *model.Reservation) (byService map[string]int) {
	if !r.ServiceSharing && r.Full.GPUs > 0 {
		return nil
	}
	for in := range s.consumers.Under(r.Key() + sep) {
		if in.Service != "" {
			if byService == nil {
				byService = map[string]int{}
			}
			byService[in.Service]++
		}
	}
	return byService
}

// InUse returns how many instances run in a reservation.
func (s *State) InUse(r *model.Reservation) int {
	total := 0
	for n := range s.inUse.Under(r.Key() + sep) {
		total += n
	}
	return total
}

// InUseIn returns how many instances run in a reservation's part of a sub-block.
func (s *State) InUseIn(r *model.Reservation, subBlock string) int {
	return s.inUse.Get(r.Key() + sep + subBlock)
}
