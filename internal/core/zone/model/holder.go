package model

import (
	"fmt"
	"strings"
)

// HolderKind is what a booking can be for.
type HolderKind string

// The kinds of holder. A turnaround holds hosts that another booking has just given up, and a carrier holds one for slices.
const (
	ReservationHolder HolderKind = "reservation"
	InstanceHolder    HolderKind = "instance"
	TurnaroundHolder  HolderKind = "turnaround"
	CarrierHolder     HolderKind = "carrier"
)

// Holder is what a booking is for. It has one booking at a time, which is stored under its text.
type Holder struct {
	Kind HolderKind
	// Project is empty unless a tenant is the holder.
	Project, Name string
}

// IsTenant reports whether the booking is a promise to a project.
func (h Holder) IsTenant() bool { return h.Project != "" }

// Key returns the key of the holder's own record.
func (h Holder) Key() string { return h.Project + "/" + h.Name }

// String returns a path such as reservations/team-a/train.
func (h Holder) String() string {
	if !h.IsTenant() {
		return string(h.Kind) + "s/" + h.Name
	}
	return string(h.Kind) + "s/" + h.Project + "/" + h.Name
}

// MarshalText implements encoding.TextMarshaler.
func (h Holder) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Holder) UnmarshalText(text []byte) error {
	kind, rest, ok := strings.Cut(string(text), "s/")
	if !ok {
		return fmt.Errorf("%q names no holder", text)
	}
	*h = Holder{Kind: HolderKind(kind), Name: rest}
	if project, name, ok := strings.Cut(rest, "/"); ok {
		h.Project, h.Name = project, name
	}
	return nil
}
