package store

import (
	"encoding/json"
	"math/rand"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"testing/quick"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// One library writes records and another reads them, so every field of every kind makes the trip.
func TestEveryFieldReadsBackAsEncodingJSONReadsIt(t *testing.T) {
	kinds, rng := slices.Concat(zone.Kinds(), global.Kinds), rand.New(rand.NewSource(1))
	for _, empty := range kinds {
		kind, _ := empty.Identity()
		for range 20 {
			written, want := reflect.New(reflect.TypeOf(empty).Elem()), reflect.New(reflect.TypeOf(empty).Elem()).Interface()
			fill(written.Elem(), rng)
			doc, err := json.Marshal(written.Interface())
			if err == nil {
				err = json.Unmarshal(doc, want)
			}
			if r, ok := want.(record.Upgrader); ok {
				r.Upgrade()
			}
			got, errGot := record.NewDecoder(kinds).Decode(kind, "key", string(doc))
			if diff := cmp.Diff(want, got.New, cmpopts.EquateComparable(netip.Addr{})); err != nil || errGot != nil || diff != "" {
				t.Fatalf("%s: %v, %v\n%s", doc, err, errGot, diff)
			}
		}
	}
}

func fill(v reflect.Value, rng *rand.Rand) {
	switch kind := v.Kind(); {
	case rng.Intn(8) == 0:
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"a":[1,"<b>"]}`))
	case v.Type() == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf(netip.AddrFrom4([4]byte{10, 0, 0, byte(rng.Intn(256))})))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), rng)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), rng)
	case kind == reflect.Slice:
		n := rng.Intn(4)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(v.Index(i), rng)
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, rng)
		fill(value, rng)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		v.SetString([]string{"plain", "<\"\\\x00\n\u2028é😀>"}[rng.Intn(2)])
	default:
		value, _ := quick.Value(v.Type(), rng)
		v.Set(value)
	}
}

// Room for ten in each list would be half as much memory again, and slow a start by a third.
func TestShortListsAreReadWithoutSpareRoom(t *testing.T) {
	read := func(kind, doc string) record.Record {
		c, err := record.NewDecoder(zone.Kinds()).Decode(kind, "key", doc)
		if err != nil {
			t.Fatal(err)
		}
		return c.New
	}
	if b, _ := read(model.BookingKind, `{"key":"reservations/p/r","plan":[{"count":1}]}`).(*model.Booking); cap(b.Plan) != 1 {
		t.Errorf("a plan of one share has room for %d", cap(b.Plan))
	}
	if r, _ := read(model.RequestKind, `{"history":[{"at":1},{"at":2}]}`).(*model.Request); cap(r.History) != 2 {
		t.Errorf("a history of two steps has room for %d", cap(r.History))
	}
}
