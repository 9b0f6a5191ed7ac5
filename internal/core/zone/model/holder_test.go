package model_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

func TestEveryKindOfHolderReadsBackFromItsText(t *testing.T) {
	for text, holder := range map[string]model.Holder{
		"reservations/team-a/train": {Kind: model.ReservationHolder, Project: "team-a", Name: "train"},
		"reservations/labs/runs":    {Kind: model.ReservationHolder, Project: "labs", Name: "runs"},
		"instances/team-a/vm":       {Kind: model.InstanceHolder, Project: "team-a", Name: "vm"},
		"turnarounds/42":            {Kind: model.TurnaroundHolder, Name: "42"},
	} {
		doc, err := json.Marshal(holder)
		if err != nil || string(doc) != `"`+text+`"` {
			t.Errorf("%s is stored as %s, %v", text, doc, err)
		}
		read := model.Holder{Project: "left-over"}
		if err := json.Unmarshal(doc, &read); err != nil || read != holder {
			t.Errorf("%s reads back as %#v, %v", text, read, err)
		}
	}
}

func TestTextWithNoKindIsNoHolder(t *testing.T) {
	for _, text := range []string{"", "train", "team-a/train"} {
		if err := new(model.Holder).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestABookingStoredWithNoIDGetsAStableOne(t *testing.T) {
	decoder := record.NewDecoder([]record.Record{&model.Booking{}})
	idOf := func(key, fields string) model.BookingID {
		t.Helper()
		change, err := decoder.Decode(model.BookingKind, key, fmt.Sprintf(`{"key":%q,%s}`, key, fields))
		if err != nil {
			t.Fatal(err)
		}
		return change.New.(*model.Booking).ID
	}
	const train, planned = "reservations/team-a/train", `"stage":"planned"`
	id := idOf(train, planned)
	if id == 0 {
		t.Fatal("the booking has no id")
	}
	if again := idOf(train, `"stage":"started"`); again != id {
		t.Errorf("id = %d once it has started, and was %d", again, id)
	}
	if idOf("reservations/team-a/serve", planned) == id {
		t.Error("two bookings have one id")
	}
	if stored := idOf(train, `"id":"7",`+planned); stored != 7 {
		t.Errorf("id = %d, want the stored 7", stored)
	}
}
