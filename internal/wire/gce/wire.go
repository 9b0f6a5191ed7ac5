// Package gce owns Google's wire format: the generated types, loose input, links,
// partial responses, and the wording of errors.
package gce

//go:generate go run ./gen

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a static binary has no other source for the Pacific offset

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

// Version is a version of the API.
type Version string

// The versions that Berth serves.
const (
	V1   Version = "v1"
	Beta Version = "beta"
	// Alpha has beta's fields, under links of its own.
	Alpha Version = "alpha"
	// Saved reads what Google wrote, in any version: it passes over fields and values that Berth does not know.
	Saved Version = "saved"
)

// Versions lists those that are served.
var Versions = []Version{V1, Beta, Alpha}

// Fields returns the version whose fields v has.
func (v Version) Fields() Version {
	if v == Alpha {
		return Beta
	}
	return v
}

// Link returns the URL of a resource. Clients parse links and never dial them, and
// Terraform replaces an instance whose links name another host.
func (v Version) Link(path string) string {
	return "https://www.googleapis.com/compute/" + string(v) + "/" + path
}

// PathOf returns a reference from "projects/" on. One with no such part comes back as it is.
func PathOf(ref string) string {
	if i := strings.Index(ref, "/projects/"); i >= 0 && !strings.HasPrefix(ref, "projects/") {
		return ref[i+1:]
	}
	return ref
}

// NameOf returns the last part of a reference, which may be a bare name, a path or a URL.
func NameOf(ref string) string { return ref[strings.LastIndexByte(ref, '/')+1:] }

// ReservationNameKey is the key of an affinity that names reservations.
const ReservationNameKey = "compute.googleapis.com/reservation-name"

// ReservedProperties is the machine of a reservation or a request.
type ReservedProperties = AllocationSpecificSKUAllocationReservedInstanceProperties

// ReservedDisk is one of its local SSDs.
type ReservedDisk = AllocationSpecificSKUAllocationAllocatedInstancePropertiesReservedDisk

// SharedWith returns the settings that share with the given projects.
func SharedWith(projects []string) *ShareSettings {
	s := &ShareSettings{ShareType: "SPECIFIC_PROJECTS", ProjectMap: map[string]ShareSettingsProjectConfig{}}
	for _, p := range projects {
		s.ProjectMap[p] = ShareSettingsProjectConfig{ProjectId: p}
	}
	return s
}

// Int64 is an int64, which JSON carries as a string.
type Int64 int64

// Uint64 is a uint64, which JSON carries as a string.
type Uint64 uint64

// MarshalText implements encoding.TextMarshaler.
func (n Int64) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(n), 10), nil }

// MarshalText implements encoding.TextMarshaler.
func (n Uint64) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(n), 10), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Int64) UnmarshalText(text []byte) error {
	v, err := strconv.ParseInt(string(text), 10, 64)
	*n = Int64(v)
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Uint64) UnmarshalText(text []byte) error {
	v, err := strconv.ParseUint(string(text), 10, 64)
	*n = Uint64(v)
	return err
}

// Value returns what p points to, or the zero value.
func Value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

var pacific = sync.OnceValue(func() *time.Location {
	location, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		panic("gce: the embedded time zones are broken: " + err.Error())
	}
	return location
})

// Timestamp spells the time of an event as Google does: with milliseconds and the
// Pacific offset. A time that is unset or Forever is empty.
func Timestamp(t timeline.Time) string {
	if t == 0 || t == timeline.Forever {
		return ""
	}
	return t.Std().In(pacific()).Format("2006-01-02T15:04:05.000-07:00")
}

// UTC spells the edge of a window. A time that is unset or Forever is empty.
func UTC(t timeline.Time) string {
	if t == 0 || t == timeline.Forever {
		return ""
	}
	return t.String()
}

// ParseTime reads RFC 3339, or a bare date as midnight UTC, which gcloud passes
// through unchecked. Empty text is the zero time.
func ParseTime(field, text string) (timeline.Time, error) {
	if text == "" {
		return 0, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return timeline.At(t), nil
		}
	}
	return 0, problem.Invalid(field, text, "Must be a time in RFC 3339 format, such as 2027-02-01T00:00:00Z.")
}

// Std returns the duration, which must be above zero. One that is absent or empty is zero.
func (d *Duration) Std(field string) (time.Duration, error) {
	if d == nil || d.Seconds == nil && d.Nanos == nil {
		return 0, nil
	}
	seconds, nanos := int64(Value(d.Seconds)), Value(d.Nanos)
	switch {
	case nanos < 0 || nanos >= int(time.Second):
		return 0, problem.Invalid(field+".nanos", nanos, "Must be from 0 to 999999999.")
	case seconds < 0 || seconds == 0 && nanos == 0:
		return 0, problem.Invalid(field+".seconds", seconds, "The duration must be above zero.")
	case seconds >= math.MaxInt64/int64(time.Second):
		return 0, problem.Invalid(field+".seconds", seconds, "The duration is too long.")
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanos), nil
}

// DurationOf is the reverse of Std.
func DurationOf(d time.Duration) *Duration {
	if d == 0 {
		return nil
	}
	return &Duration{Seconds: new(Int64(d / time.Second)), Nanos: new(int(d % time.Second))}
}
