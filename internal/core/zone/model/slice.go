package model

import (
	"slices"
	"strings"
)

// Slice says what part of a host a machine type is. The zero value is a whole host.
type Slice struct {
	MachineType string `json:"machineType"`
	// Pool has the hosts that it is a part of.
	Pool PoolID `json:"pool"`
	GPUs int    `json:"gpus"`
	// PerHost is how many make a host.
	PerHost int `json:"perHost"`
}

// IsSet is false for a whole host.
func (s Slice) IsSet() bool { return s.GPUs > 0 }

// Unit returns the word for one.
func (s Slice) Unit() string {
	if s.IsSet() {
		return "slice"
	}
	return "host"
}

// HostGPUs returns how many GPUs the host has.
func (s Slice) HostGPUs() int { return s.GPUs * s.PerHost }

// Hosts returns how many hosts so many of these fill, the last perhaps in part.
func (s Slice) Hosts(count int) int {
	if !s.IsSet() {
		return count
	}
	return (count + s.PerHost - 1) / s.PerHost
}

// CarrierShare is how many of a booking's slices are on one carrier.
type CarrierShare struct {
	Carrier string `json:"carrier"`
	Count   int    `json:"count"`
}

// Carrier returns the holder of a carrier: a booking of one host that Berth keeps for the slices on it.
func Carrier(name string) Holder { return Holder{Kind: CarrierHolder, Name: name} }

// IsCarrier reports whether the booking is held for slices.
func (b *Booking) IsCarrier() bool { return b.Holder.Kind == CarrierHolder }

// SlicesOn returns how many of the booking's slices are on a carrier.
func (b *Booking) SlicesOn(carrier string) int {
	if i, found := slices.BinarySearchFunc(b.Carriers, CarrierShare{Carrier: carrier}, byCarrier); found {
		return b.Carriers[i].Count
	}
	return 0
}

func byCarrier(a, b CarrierShare) int { return strings.Compare(a.Carrier, b.Carrier) }

// WithSlices returns the booking with more slices on each carrier, or fewer. Its plan is yet to follow.
func (b *Booking) WithSlices(changes ...CarrierShare) *Booking {
	b = b.Clone()
	b.Carriers = slices.Clone(b.Carriers)
	index := make(map[string]int, len(b.Carriers))
	for i, share := range b.Carriers {
		index[share.Carrier] = i
	}
	for _, change := range changes {
		if i, has := index[change.Carrier]; has {
			b.Carriers[i].Count += change.Count
		} else {
			index[change.Carrier], b.Carriers = len(b.Carriers), append(b.Carriers, change)
		}
	}
	b.Carriers = slices.DeleteFunc(b.Carriers, func(s CarrierShare) bool { return s.Count == 0 })
	slices.SortFunc(b.Carriers, byCarrier)
	return b
}

// EachHost yields each of the share's hosts once, with how many times the share has it: more than once only for slices.
func (s *Share) EachHost(yield func(host string, count int) bool) {
	for rest := s.Hosts; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0] {
			n++
		}
		if !yield(rest[0], n) {
			return
		}
		rest = rest[n:]
	}
}
