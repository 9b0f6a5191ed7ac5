package view

import (
	"reflect"
	"strconv"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// ReservationVersion returns text that changes whenever someone edits the reservation.
// What is derived from its hosts, such as use and health, does not change it.
func ReservationVersion(s *state.State, r *model.Reservation) string {
	end := s.BookingOf(r).Window.End
	return emptyDigest.value(reflect.ValueOf(r)).number(uint64(end)).String()
}

// RequestVersion returns text that changes whenever the request is edited, or its status changes.
func RequestVersion(r *model.Request) string {
	return emptyDigest.value(reflect.ValueOf(r.Draft())).number(r.ID).text(string(r.Status())).String()
}

// digest is a running hash in the manner of FNV-1a. Every GET takes one, so it walks a record without encoding it.
// Replicas must agree on it, so it has no seed, and cannot tell a nil slice or map from an empty one: storage cannot.
type digest uint64

const (
	emptyDigest digest = 14695981039346656037
	digestPrime digest = 1099511628211
)

func (d digest) String() string { return strconv.FormatUint(uint64(d), 36) }

func (d digest) number(n uint64) digest {
	d = (d ^ digest(n)) * digestPrime
	return d ^ d>>32 // a product alone never carries high bits down
}

func (d digest) text(s string) digest {
	for i := range len(s) {
		d = d.number(uint64(s[i]))
	}
	return d.number(uint64(len(s)))
}

func (d digest) value(v reflect.Value) digest {
	switch v.Kind() {
	case reflect.String:
		return d.text(v.String())
	case reflect.Bool:
		return d.number(uint64(bit.Of(v.Bool())))
	case reflect.Int, reflect.Int64:
		return d.number(uint64(v.Int()))
	case reflect.Uint64:
		return d.number(v.Uint())
	case reflect.Pointer:
		if v.IsNil() {
			return d.number(0)
		}
		return d.number(1).value(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			d = d.value(v.Field(i))
		}
		return d
	case reflect.Slice:
		for i := range v.Len() {
			d = d.value(v.Index(i))
		}
		return d.number(uint64(v.Len()))
	case reflect.Map:
		var sum digest // the same in any order
		for entry := v.MapRange(); entry.Next(); {
			sum += emptyDigest.value(entry.Key()).value(entry.Value())
		}
		return d.number(uint64(sum))
	}
	panic("view: a version cannot cover a field of type " + v.Type().String())
}
