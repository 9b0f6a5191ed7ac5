package zone

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Limits on what one project has waiting in a zone, since the line is gone through whenever a host comes free.
const (
	MaxPending  = 1000
	MaxCreating = 10_000
	LongestWait = 7 * timeline.Day
)

// waiterKind is what stands in line.
type waiterKind byte

const (
	requestWaiter waiterKind = iota
	instanceWaiter
	resizeWaiter
)

// Patience is how long an instance may wait for a host, and the operation that runs meanwhile.
type Patience struct {
	For       time.Duration
	Operation string
}

// CreateOrQueue creates an instance in one of the zones. If it has patience and lacks only room, it is pending, and waits in line.
func (r Region) CreateOrQueue(zone, project string, spec BulkInstance, patience Patience) (*model.Instance, error) {
	const field = "resource.params.requestValidForDuration"
	if patience.For > LongestWait {
		return nil, problem.Invalid(field, patience.For, "It must be at most %s.", timeline.FormatDuration(LongestWait))
	}
	if _, err := r.zonesFor(spec.instance(project), []string{zone}); err != nil {
		return nil, err
	}
	tx := r.Zone(zone)
	in, err := tx.CreateInstance(project, spec.Name, spec.Description, spec.Launch)
	if patience.For == 0 || !problem.Is(err, problem.KindCapacity) && !problem.Is(err, problem.KindTargetFull) {
		return in, err
	}
	refusal := problem.As(err)
	return tx.create(project, spec, func(in model.Instance) (*model.Instance, error) {
		in.Status, in.EndsAt, in.Wait = model.Pending, lastMoment(tx.Now.Add(patience.For)), tx.newWait(&in)
		in.Wait.Refusal, in.Wait.Operation = refusal, patience.Operation
		tx.put(&in)
		return &in, tx.checkHostless(project, model.Pending, MaxPending)
	})
}

func (s *State) checkHostless(project string, status model.InstanceStatus, most int) error {
	if s.launches.hostless.Get(project+sep+string(status)) > most {
		return problem.New(problem.KindQuota, "Project %s would have more than the limit of %d such instances waiting in zone %s.", project, most, s.Name)
	}
	return nil
}

// newWait returns a place at the end of the line for an instance's pool.
func (tx *Tx) newWait(in *model.Instance) *model.Wait {
	pool := cmp.Or(tx.SliceFor(in.Spec.MachineType).Pool, in.Launch.Pool())
	return &model.Wait{Ticket: tx.nextTicket(), Pool: pool, Since: tx.Now}
}

// noteRoomToLaunch remembers a change that may let a waiting instance start. Unlike a request, that can use
// a reservation's idle host, or one whose booking has run out, and only this very moment will do for it.
func (tx *Tx) noteRoomToLaunch(c record.Change) {
	var pool model.PoolID
	switch r := cmp.Or(c.Old, c.New).(type) {
	case *model.Booking:
		if c.Old != nil || r.Holder.Kind == model.ReservationHolder {
			pool = r.Pool
		}
	case *model.Reservation:
		pool = r.Pool()
	case *model.SubBlock:
		pool = r.Pool
	case *model.Instance:
		if next, _ := c.New.(*model.Instance); c.Old != nil && r.Host != "" && (next == nil || next.Host != r.Host) {
			pool = r.Pool()
		}
	}
	tx.wake(pool)
}

// wake has the instances in a pool's line tried again. It offers requests nothing.
func (tx *Tx) wake(pool model.PoolID) {
	if tx.launches.waitingIn.Get(string(pool)) > 0 {
		tx.free(pool, timeline.Window{Start: tx.Now, End: tx.Now + 1}, 0, []string{})
		clear(tx.fullOfSpots)
	}
}

// serveLaunch starts what a waiter stands for, if it can, and reports whether anything started. It
// leaves alone an instance that is like one in tried.
func (tx *Tx) serveLaunch(w waiter, tried map[string]bool) bool {
	// Each waiter is reviewed by itself, and not as a part of the decision that made room.
	defer func(onDemand int) { tx.onDemand = onDemand }(tx.onDemand)
	tx.onDemand = 0
	if w.kind == resizeWaiter {
		return tx.fulfil(tx.launches.resizeRequests.Get(w.key))
	}
	in := tx.instances.Get(w.key)
	if in == nil || in.Wait == nil {
		return false
	}
	like := in.GuestKey()
	if in.Member != nil {
		like = in.Member.Group
	}
	if tried[like] {
		return false
	}
	if in.Member != nil {
		tried[like] = true
		return tx.startMembers(in.Member.Group)
	}
	_, err := tx.run(*in, "")
	tried[like] = err != nil
	return err == nil
}

// EndedWait returns the operation of a pending instance that a change has started or removed, with its failure if it has one.
func (s *State) EndedWait(c record.Change) (operation string, failure *problem.Error) {
	old, _ := c.Old.(*model.Instance)
	if old == nil || old.Status != model.Pending {
		return "", nil
	}
	switch next, _ := c.New.(*model.Instance); {
	case next != nil && next.Status == model.Pending:
		return "", nil
	case next != nil:
	case s.Now < old.EndsAt:
		failure = &problem.Error{Kind: problem.KindState, Detail: "The instance was deleted while it waited for capacity."}
	default:
		late := *old.Wait.Refusal
		late.Detail += " No room came free within requestValidForDuration."
		failure = &late
	}
	return old.Wait.Operation, failure
}
