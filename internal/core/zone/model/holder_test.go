package model_test

import (
	"encoding/json"
	"testing"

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
