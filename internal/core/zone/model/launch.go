package model

import (
	"cmp"
	"encoding/json"
	"reflect"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
)

// Launch is what a caller chooses about an instance.
type Launch struct {
	// Spec is full.
	Spec     catalog.Spec `json:"spec"`
	Affinity Affinity     `json:"affinity"`
	Model    Model        `json:"model,omitempty"`
	// Placement is set if it names a policy that exists.
	Placement *Placement `json:"placement,omitempty"`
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
	// instance.Create moves it to a GuestConfig, which State.GuestOf reads.
	Guest       json.RawMessage `json:"guest,omitempty"`
	GuestDigest string          `json:"guestDigest,omitempty"`
	// Hostname is kept out of Guest, which instances that differ only in it can then share.
	Hostname string `json:"hostname,omitempty"`
}

// Pool returns the pool whose hosts are of the instance's type.
func (l *Launch) Pool() PoolID { return PoolFor(l.Spec.MachineType) }

// TakesAny reports whether the instance may consume a matching reservation that it does not name.
func (l *Launch) TakesAny() bool { return l.Affinity.Automatic && l.Model == "" }

// PlacedLike reports whether two launches agree in all that decides which host they get, and for how long.
func (l *Launch) PlacedLike(o *Launch) bool {
	return l.Spec == o.Spec && l.Model == o.Model && l.RunFor == o.RunFor && l.RunUntil == o.RunUntil && reflect.DeepEqual(l.Affinity, o.Affinity)
}

// Window returns the span of a run that starts now.
func (l *Launch) Window(now timeline.Time) timeline.Window {
	if l.RunFor > 0 {
		return timeline.Window{Start: now, End: min(now.Add(l.RunFor), timeline.Last)}
	}
	return timeline.Window{Start: now, End: cmp.Or(l.RunUntil, timeline.Forever)}
}

// SetGuest sets Guest with its digest, so that the instances of a bulk request need not each work it out.
// The document must be spelled as json.Marshal would, since that is how it is stored.
func (l *Launch) SetGuest(document json.RawMessage) {
	l.Guest, l.GuestDigest = document, Digest(document)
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
