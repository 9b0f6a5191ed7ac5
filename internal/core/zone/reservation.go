package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/iam"
)

// kindReservation is the kind under which a reservation is stored.
const kindReservation = "reservation"

// Limits on input, all far above real use.
const (
	MaxCount     = 1_000_000
	MaxConsumers = 1000
)

// Values of Terms and Care, spelled as the API spells them.
const (
	Dense           = "DENSE"
	AllCapacity     = "ALL_CAPACITY"
	HighlyAvailable = "HIGHLY_AVAILABLE_CAPACITY"
	Grouped         = "GROUPED"
)

// Terms is what a reservation holds, and for whom. A request asks for the same.
type Terms struct {
	Count int `json:"count"`
	// Sent is the machine as it reads back, or nil if that is Full. Full adds what is built in, and is what instances must match.
	Sent     *catalog.Spec `json:"spec,omitempty"`
	Full     catalog.Spec  `json:"full"`
	Template *Template     `json:"template,omitempty"`
	// SpecificOnly keeps out instances that do not name the reservation.
	SpecificOnly bool   `json:"specificOnly,omitempty"`
	Deployment   string `json:"deployment,omitempty"`
	// Mode is empty unless the caller chose one.
	Mode    string  `json:"mode,omitempty"`
	Sharing Sharing `json:"sharing,omitzero"`
}

// Pool returns the pool that the hosts come from.
func (t *Terms) Pool() PoolID { return PoolFor(t.Full.MachineType) }

// Shown returns the machine as it reads back.
func (t *Terms) Shown() catalog.Spec { return *cmp.Or(t.Sent, &t.Full) }

// Template names the instance template that a spec came from.
type Template struct {
	Path string `json:"path"`
	ID   uint64 `json:"id,string"`
}

// Sharing says which other projects may consume a reservation.
type Sharing struct {
	Shared bool `json:"shared,omitempty"`
	// Consumers holds project ids, sorted.
	Consumers []string `json:"consumers,omitempty"`
}

// Care is how a reservation's hosts are maintained. Empty fields were never set.
type Care struct {
	Scheduling  string `json:"scheduling,omitempty"`
	Emergent    *bool  `json:"emergent,omitempty"`
	EarlyAccess string `json:"earlyAccess,omitempty"`
}

// IsEmergent reports whether the tenant asked for a week's notice of unscheduled maintenance.
func (c Care) IsEmergent() bool { return c.Emergent != nil && *c.Emergent }

// Reservation is capacity that a project holds. Its window, and where its hosts
// are, belong to its booking.
type Reservation struct {
	record.Meta
	Terms
	Care Care `json:"care,omitzero"`
	// ServiceSharing lets managed services consume it.
	ServiceSharing bool `json:"serviceSharing,omitempty"`
	// DeleteAtText is the delete time as the caller spelled it. Terraform replaces a
	// reservation whose time reads back in another offset.
	DeleteAtText string            `json:"deleteAtText,omitempty"`
	Policies     map[string]string `json:"policies,omitempty"`
	Protection   string            `json:"protection,omitempty"`
	Origin       *Origin           `json:"origin,omitempty"`
	// Access holds the policies on the reservation and its blocks and sub-blocks, by numeric id.
	Access map[string]iam.Policy `json:"access,omitempty"`
}

// Origin is the request that made a reservation. It outlives the request.
type Origin struct {
	Request  string          `json:"request"`
	ID       uint64          `json:"id,string"`
	Window   timeline.Window `json:"window"`
	Calendar bool            `json:"calendar,omitempty"`
}

// Identity implements record.Record.
func (r *Reservation) Identity() (kind, key string) { return kindReservation, r.Key() }

func (r *Reservation) users() []string { return append([]string{r.Project}, r.Sharing.Consumers...) }

func (r *Reservation) usableBy(project string) bool {
	return r.Project == project || slices.Contains(r.Sharing.Consumers, project)
}

// admits reports whether an instance of a project that may use r can run in it.
func (r *Reservation) admits(in *Instance) bool {
	return r.Full.Accepts(in.Spec) && r.admitsService(in)
}

func (r *Reservation) admitsService(in *Instance) bool {
	return in.Service == "" || r.ServiceSharing || r.Full.GPUs == 0
}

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

func (s *Sharing) check(owner string) error {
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
func (tx *Tx) checkConsumers(owner string, sharing, was Sharing) error {
	for _, consumer := range sharing.Consumers {
		if _, old := slices.BinarySearch(was.Consumers, consumer); !old && tx.env.CheckConsumer != nil {
			if err := tx.env.CheckConsumer(owner, consumer); err != nil {
				return err
			}
		}
	}
	return nil
}

// check validates new terms, whose count goes by the given name.
func (t *Terms) check(owner, countField string) error {
	if t.Sharing.Shared && len(t.Sharing.Consumers) == 0 {
		return problem.Invalid("resource.shareSettings.projectMap", "", "SPECIFIC_PROJECTS needs at least one project.")
	}
	return cmp.Or(problem.CheckRange(countField, t.Count, 1, MaxCount), t.Sharing.check(owner))
}

func (r *Reservation) checkServiceSharing() error {
	if r.ServiceSharing && r.Full.GPUs == 0 {
		return problem.Invalid("resource.reservationSharingPolicy.serviceShareType", "ALLOW_ALL", "Only a reservation with GPUs can be shared with services.")
	}
	return nil
}

// Reserve creates a reservation that starts now. It fills in r's id and creation time.
func (tx *Tx) Reserve(r Reservation, expiry Expiry) (*Reservation, error) {
	end, err := expiry.resolve(tx.Now)
	if err := cmp.Or(
		problem.CheckName("resource.name", r.Name), problem.CheckDescription("resource.description", r.Description),
		r.check(r.Project, "resource.specificReservation.count"), tx.env.Rules.checkReservation(&r.Terms), r.checkServiceSharing(), err,
		tx.checkConsumers(r.Project, r.Sharing, Sharing{}),
	); err != nil {
		return nil, err
	}
	if tx.reservations.Get(r.Key()) != nil {
		return nil, problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	r.Meta, r.DeleteAtText = tx.newMeta(r.Project, r.Name, r.Description), expiry.Text
	return &r, tx.grow(&r, tx.reservationBooking(&r, timeline.Window{Start: tx.Now, End: end}), r.Count)
}

func (tx *Tx) reservationBooking(r *Reservation, w timeline.Window) *Booking {
	b := tx.newBooking(r.Holder(), r.Pool(), w)
	b.KeepsFailed = r.Mode == AllCapacity || r.Mode == "" && r.Deployment == Dense && tx.env.Catalog.Type(r.Full.MachineType).KeepsFailedHosts
	return b
}

// grow stores r with count more hosts. Instances that it would take in give up
// their own bookings first, so that their hosts can become the reservation's.
func (tx *Tx) grow(r *Reservation, b *Booking, count int) error {
	adopted, before := tx.adoptable(r, count), tx
	if len(adopted) > 0 {
		before = tx.snapshot()
	}
	guests := tx.unbook(adopted)
	dense := r.Deployment == Dense && (b.Stage == Planned || b.Shape.Blocks > 0)
	if _, err := tx.book(b, count, dense, guests.slots()); err != nil {
		// A booking that starts later takes in no instance until then, so their hosts are no use to it.
		if later := laterBooking(err); later != nil {
			later.tx = before
		}
		return err
	}
	tx.put(r)
	tx.moveIn(r, guests)
	tx.adopt(r)
	return nil
}

// Resize changes how many hosts a reservation holds.
func (tx *Tx) Resize(project, name string, count int) (*Reservation, error) {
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
func (tx *Tx) shrink(r *Reservation, b *Booking, count int) {
	var broken, idle, scheduled, busy []slot
	shares := slices.Clone(b.Plan)
	slices.Reverse(shares)
	weight := map[string]int{}
	for _, share := range shares {
		weight[share.SubBlock] = (tx.inUse.Get(r.Key()+sep+share.SubBlock)+len(share.Busy))*(MaxSubBlockHosts+1) +
			min(share.load(tx.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock))), len(share.Hosts))
	}
	slices.SortStableFunc(shares, func(x, y Share) int { return weight[x.SubBlock] - weight[y.SubBlock] })
	for _, share := range shares {
		sb := tx.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock))
		broken = append(broken, slices.Repeat([]slot{{subBlock: share.SubBlock}}, share.Count-len(share.Hosts))...)
		for _, host := range slices.Backward(share.Hosts) {
			switch s := (slot{share.SubBlock, host}); {
			case tx.onHost.Get(host) != nil:
				busy = append(busy, s)
			case slices.Contains(share.Busy, host):
				scheduled = append(scheduled, s)
			case sb.Host(host).Fault != nil || sb.Host(host).Standing == Drained:
				broken = append(broken, s)
			default:
				idle = append(idle, s)
			}
		}
	}
	lost := slices.Concat(broken, idle, scheduled, busy)[:count]
	var evicted []*Instance
	for _, s := range lost {
		if in := tx.onHost.Get(s.host); in != nil {
			evicted = append(evicted, in)
		}
	}
	tx.put(r)
	tx.put(b.without(lost).prune())
	tx.unsettled[b.Pool] = true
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

func (e ReservationEdit) sharing(s Sharing) Sharing {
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
func (tx *Tx) UpdateReservation(project, name string, edit ReservationEdit) (*Reservation, error) {
	old, err := tx.Reservation(project, name)
	if err == nil && (edit.restricted() || tx.BookingOf(old).Stage != Started) {
		_, err = tx.editableReservation(project, name)
	}
	if err != nil {
		return nil, err
	}
	r := *old
	r.Sharing = edit.sharing(r.Sharing)
	set(&r.ServiceSharing, edit.ServiceSharing)
	set(&r.Care.Scheduling, edit.Scheduling)
	set(&r.Care.EarlyAccess, edit.EarlyAccess)
	r.Care.Emergent = cmp.Or(edit.Emergent, r.Care.Emergent)
	if err := cmp.Or(
		r.Sharing.check(r.Project), tx.checkConsumers(r.Project, r.Sharing, old.Sharing),
		tx.env.Rules.checkSharing(r.Sharing), tx.checkRemoval(&r), r.checkServiceSharing(),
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
		tx.evict(slices.DeleteFunc(tx.Consumers(&r), func(in *Instance) bool { return r.usableBy(in.Project) }), tx.BookingOf(&r), nil)
		tx.adopt(&r)
	}
	return &r, nil
}

// keepUntil is setEnd within the project's limits.
func (tx *Tx) keepUntil(b *Booking, end timeline.Time) error {
	if longer := *b; end > b.Window.End {
		longer.Window.End = end
		if err := tx.checkQuota(&longer, b.Count(), timeline.Window{Start: b.Window.End, End: end}); err != nil {
			return err
		}
	}
	return tx.setEnd(b, end)
}

// editableReservation refuses a reservation whose request's window has not ended.
func (tx *Tx) editableReservation(project, name string) (*Reservation, error) {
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
func (tx *Tx) DeleteReservation(project, name string) (*Reservation, error) {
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

func (tx *Tx) removeReservation(r *Reservation) {
	b := tx.BookingOf(r)
	tx.delete(r)
	tx.release(b)
	tx.evict(tx.Consumers(r), b, b.slots())
}

// Consumers returns the instances that run in a reservation.
func (s *State) Consumers(r *Reservation) []*Instance {
	return slices.Collect(s.consumers.Under(r.Key() + sep))
}

// Utilizations returns how many instances each managed service runs in a reservation.
func (s *State) Utilizations(r *Reservation) (byService map[string]int) {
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
func (s *State) InUse(r *Reservation) int {
	total := 0
	for n := range s.inUse.Under(r.Key() + sep) {
		total += n
	}
	return total
}

// InUseIn returns how many instances run in a reservation's part of a sub-block.
func (s *State) InUseIn(r *Reservation, subBlock string) int {
	return s.inUse.Get(r.Key() + sep + subBlock)
}

// BlockID returns the numeric id that the reservation's holder sees for a sub-block's block.
func (r *Reservation) BlockID(sb *SubBlock) uint64 { return record.DerivedID(r.ID, sb.Block) }

// SubBlockID is BlockID for the sub-block itself.
func (r *Reservation) SubBlockID(sb *SubBlock) uint64 {
	return record.DerivedID(r.BlockID(sb), sb.Name)
}
