package zone

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
)

// kindInstance is the kind under which an instance is stored.
const kindInstance = "instance"

// InstanceStatus is whether an instance claims a host. Only a running one does.
type InstanceStatus string

// The statuses of an instance.
const (
	Running   InstanceStatus = "RUNNING"
	Stopped   InstanceStatus = "TERMINATED"
	Suspended InstanceStatus = "SUSPENDED"
)

// Model is how an instance gets its host. The zero value is the standard way.
type Model string

// The provisioning models.
const (
	// Spot runs on an unbooked host until a booking needs it.
	Spot Model = "SPOT"
	// Bound runs only in the reservation it names, and ends with it.
	Bound Model = "RESERVATION_BOUND"
	// FlexStart never consumes a reservation.
	FlexStart Model = "FLEX_START"
)

// Affinity says where an instance may run. The places are tried in this order.
type Affinity struct {
	Targets []Target `json:"targets,omitempty"`
	// Automatic allows any matching reservation that is not specific.
	Automatic bool `json:"automatic,omitempty"`
	// OnDemand allows a booking of the instance's own.
	OnDemand bool `json:"onDemand,omitempty"`
}

// Target names a reservation, and perhaps a block or sub-block of it.
type Target struct {
	Project     string `json:"project"`
	Reservation string `json:"reservation"`
	Block       string `json:"block,omitempty"`
	SubBlock    string `json:"subBlock,omitempty"`
}

// Launch is what a caller chooses about an instance.
type Launch struct {
	// Spec is full.
	Spec     catalog.Spec `json:"spec"`
	Affinity Affinity     `json:"affinity"`
	Model    Model        `json:"model,omitempty"`
	// DeleteAtEnd makes the termination action delete the instance, rather than stop it.
	DeleteAtEnd bool `json:"deleteAtEnd,omitempty"`
	// RunFor limits each run. RunUntil ends it at a fixed time.
	RunFor    time.Duration `json:"runFor,omitempty"`
	RunUntil  timeline.Time `json:"runUntil,omitempty"`
	NoRestart bool          `json:"noRestart,omitempty"`
	Protected bool          `json:"protected,omitempty"`
	// Service is the managed service that runs the instance, if one does.
	Service string `json:"service,omitempty"`
	// Guest is the caller's own description of the machine: disks, networks, labels.
	// Berth boots nothing, so it keeps this only to give it back.
	// CreateInstance moves it to a GuestConfig, though an instance stored in an earlier
	// format still has it here. State.GuestOf reads either.
	Guest       json.RawMessage `json:"guest,omitempty"`
	GuestDigest string          `json:"guestDigest,omitempty"`
	// Hostname is kept out of Guest, which instances that differ only in it can then share.
	Hostname string `json:"hostname,omitempty"`
}

// Instance is a claim on one host.
type Instance struct {
	record.Meta
	Launch
	Status InstanceStatus `json:"status"`
	// Host, SubBlock and EndsAt are set while it runs, and Reservation (a key) while it consumes one.
	Host        string        `json:"host,omitempty"`
	SubBlock    string        `json:"subBlock,omitempty"`
	Reservation string        `json:"reservation,omitempty"`
	EndsAt      timeline.Time `json:"endsAt,omitempty"`

	LastStart   timeline.Time `json:"lastStart,omitempty"`
	LastStop    timeline.Time `json:"lastStop,omitempty"`
	LastSuspend timeline.Time `json:"lastSuspend,omitempty"`
}

// Identity implements record.Record.
func (in *Instance) Identity() (kind, key string) { return kindInstance, in.Key() }

// Redacted implements record.Redactor: metadata often holds secrets, and a digest would let a reader test guesses at them.
func (in Instance) Redacted() record.Record {
	in.Guest, in.GuestDigest = nil, ""
	return &in
}

func (in *Instance) slot() slot { return slot{in.SubBlock, in.Host} }

// Pool returns the pool that the instance runs in.
func (l *Launch) Pool() PoolID { return PoolFor(l.Spec.MachineType) }

func (l *Launch) takesAny() bool { return l.Affinity.Automatic && l.Model == "" }

// window returns the span of a run that starts now.
func (l *Launch) window(now timeline.Time) timeline.Window {
	if l.RunFor > 0 {
		return timeline.Window{Start: now, End: min(now.Add(l.RunFor), timeline.Last)}
	}
	return timeline.Window{Start: now, End: cmp.Or(l.RunUntil, timeline.Forever)}
}

// Check refuses choices that contradict each other. Fields are named within the instance.
func (l *Launch) Check() error {
	const affinity = "reservationAffinity"
	specific := len(l.Affinity.Targets) > 0
	switch {
	case l.Model == Bound && (!specific || l.Affinity.Automatic || l.Affinity.OnDemand):
		return problem.Invalid("scheduling.provisioningModel", l.Model, "It needs a reservationAffinity of SPECIFIC_RESERVATION.")
	case (l.Model == Spot || l.Model == FlexStart) && (specific || !l.Affinity.OnDemand):
		return problem.Invalid(affinity, l.Model, "An instance of this provisioning model cannot consume a reservation.")
	case l.RunFor != 0 && l.RunUntil != 0:
		return problem.Invalid("scheduling.maxRunDuration", l.RunFor, "Give maxRunDuration or terminationTime, not both.")
	case l.RunUntil > timeline.Last:
		return problem.Invalid("scheduling.terminationTime", l.RunUntil, "It must be no later than %s.", timeline.Last)
	}
	return nil
}

// CreateInstance starts a new instance.
func (tx *Tx) CreateInstance(project, name, description string, launch Launch) (*Instance, error) {
	if err := cmp.Or(
		problem.CheckName("resource.name", name), problem.CheckDescription("resource.description", description),
		problem.Within("resource", launch.Check()),
	); err != nil {
		return nil, err
	}
	if tx.instances.Get(project+"/"+name) != nil {
		return nil, problem.Exists(tx.Path(project, "instances", name))
	}
	in := Instance{Meta: tx.newMeta(project, name, description), Launch: launch}
	config, err := tx.detachGuest(&in)
	if err != nil {
		return nil, err
	}
	// The configuration is stored last: a bulk request goes on after a refusal, and
	// finding a host may preempt the only other instance that had it.
	running, err := tx.run(in, "")
	if err == nil && config != nil && tx.guestConfigs.Get(config.key()) == nil {
		tx.put(config)
	}
	return running, err
}

func (tx *Tx) run(in Instance, service string) (*Instance, error) {
	in.Service = cmp.Or(service, in.Service)
	in.Status, in.LastStart, in.EndsAt = Running, tx.Now, in.window(tx.Now).End
	if in.EndsAt <= tx.Now {
		return nil, problem.Invalid("resource.scheduling.terminationTime", in.RunUntil, "It must be in the future.")
	}
	if err := tx.house(&in); err != nil {
		return nil, err
	}
	tx.put(&in)
	return &in, nil
}

// StartInstance runs a stopped instance again, if there is room for it. If a managed
// service starts it, it is that service's from then on.
func (tx *Tx) StartInstance(project, name, service string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "started", Stopped, Running)
	if err != nil || in.Status == Running {
		return in, err
	}
	return tx.run(*in, service)
}

// ResumeInstance is StartInstance for a suspended instance.
func (tx *Tx) ResumeInstance(project, name, service string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "resumed", Suspended)
	if err != nil {
		return nil, err
	}
	return tx.run(*in, service)
}

// StopInstance gives up an instance's host.
func (tx *Tx) StopInstance(project, name string) (*Instance, error) {
	in, err := tx.Instance(project, name)
	if err == nil && in.Status != Stopped {
		tx.halt(in, Stopped)
	}
	return in, err
}

// SuspendInstance gives up a running instance's host.
func (tx *Tx) SuspendInstance(project, name string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "suspended", Running)
	if err == nil {
		tx.halt(in, Suspended)
	}
	return in, err
}

// DeleteInstance removes an instance, unless it is protected.
func (tx *Tx) DeleteInstance(project, name string) (*Instance, error) {
	in, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	if in.Protected {
		return nil, problem.Invalid("resource.deletionProtection", true, "Resource cannot be deleted if it's protected against deletion.")
	}
	tx.halt(in, Stopped)
	tx.deleteInstance(in)
	return in, nil
}

// ProtectInstance turns deletion protection on or off.
func (tx *Tx) ProtectInstance(project, name string, protected bool) (*Instance, error) {
	old, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	in := *old
	in.Protected = protected
	tx.put(&in)
	return &in, nil
}

func (tx *Tx) instanceIn(project, name, verb string, statuses ...InstanceStatus) (*Instance, error) {
	in, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	for _, status := range statuses {
		if in.Status == status {
			return in, nil
		}
	}
	return nil, problem.New(problem.KindState, "Instance '%s' cannot be %s: it is %s, not %s.", in.Name, verb, in.Status, statuses[0])
}

func (tx *Tx) halt(old *Instance, status InstanceStatus) {
	in := *old
	in.Status, in.Host, in.SubBlock, in.Reservation, in.EndsAt = status, "", "", "", 0
	if status == Suspended {
		in.LastSuspend = tx.Now
	} else {
		in.LastStop = tx.Now
	}
	tx.put(&in)
	if b := tx.Booking(in.Holder()); b != nil {
		tx.release(b)
		tx.rest(b, b.slots())
	}
}

// terminate applies the instance's termination action.
func (tx *Tx) terminate(in *Instance) {
	tx.halt(in, Stopped)
	if in.DeleteAtEnd {
		tx.deleteInstance(in)
	}
}

// preempt takes a host from the spot instance on it, if there is one.
func (tx *Tx) preempt(host string) {
	if in := tx.onHost.Get(host); in != nil && in.Model == Spot {
		tx.terminate(in)
	}
}

// InstanceOn returns the instance that runs on a host, or nil.
func (s *State) InstanceOn(host string) *Instance { return s.onHost.Get(host) }
