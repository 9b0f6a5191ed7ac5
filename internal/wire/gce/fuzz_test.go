package gce

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/berth/berth/internal/base/problem"
)

func encode(t *testing.T, v any) []byte {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

const sample = `{"name":"r","id":7,"specific_reservation":{"count":"2",
	"instanceProperties":{"machineType":"m","localSsds":[{"diskSizeGb":375.0},null]}},
	"shareSetting":{"shareType":"SPECIFIC_PROJECTS","projectMap":{"p":{"projectId":"p"},"q":null}},
	"specificReservationRequired":"true","deploymentType":""}`

// A body is refused as the caller's fault, or means the same when it is sent as Berth would write it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{sample, `{"timeWindow":{"duration":{"seconds":1e3}}}`, `{"labels":{"a":1},"disks":[{"boot":true}]}`, `[]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		pairs := [][2]any{
			{new(Reservation), new(Reservation)},
			{new(FutureReservation), new(FutureReservation)},
			{new(Instance), new(Instance)},
		}
		for _, pair := range pairs {
			if err := Beta.DecodeLimited(body, "resource", nil, pair[0]); err != nil {
				if problem.As(err) == nil {
					t.Errorf("%q gives an error that is no refusal: %v", body, err)
				}
				continue
			}
			first := encode(t, pair[0])
			if err := Beta.Decode(first, "resource", pair[1]); err != nil || !bytes.Equal(first, encode(t, pair[1])) {
				t.Errorf("%s reads back as %s, %v", first, encode(t, pair[1]), err)
			}
		}
	})
}

// Selecting twice is selecting once, and asking for everything besides gives everything.
func FuzzSelection(f *testing.F) {
	seeds := []string{
		"name", "name,specificReservation(count,instanceProperties/machineType)",
		"shareSettings.projectMap.*.projectId", "*", "name(",
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	var r Reservation
	if err := Beta.Decode([]byte(sample), "", &r); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		apply := func(text string, to any) any {
			s, err := ParseSelection(text, reflect.TypeFor[Reservation]())
			if err != nil {
				t.Skip(err)
			}
			part, err := s.Apply(to)
			if err != nil {
				t.Fatal(err)
			}
			return part
		}
		if once := apply(text, r); !reflect.DeepEqual(once, apply(text, once)) || !reflect.DeepEqual(apply(text+",*", r), apply("*", r)) {
			t.Errorf("%q selects %s", text, encode(t, once))
		}
	})
}
