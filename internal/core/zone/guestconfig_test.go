package zone_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/launch"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const script = `{"script":"echo hello"}`

func withGuest(l model.Launch, document string) model.Launch {
	l.Guest = json.RawMessage(document)
	return l
}

func deleteInstanceNamed(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(instance.Delete(tx, owner, name)) }
}

func TestGuestConfigLastsAsLongAsItsLastInstance(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(runInstance(owner, "a", withGuest(anywhere(), script)))
	z.must(runInstance(owner, "b", withGuest(anywhere(), script)))
	z.must(runInstance(owner, "c", withGuest(anywhere(), `{}`)))
	want(z, "configurations", z.GuestConfigCount(), 2)

	z.State = reload(z)
	a, b := z.GuestOf(z.InstanceByKey(owner+"/a")), z.GuestOf(z.InstanceByKey(owner+"/b"))
	want(z, "one copy after a restart", &a[0] == &b[0], true)
	z.must(deleteInstanceNamed("a"))
	want(z, "b's guest", string(z.GuestOf(z.InstanceByKey(owner+"/b"))), script)
	z.must(deleteInstanceNamed("b"))
	z.must(deleteInstanceNamed("c"))
	want(z, "what is left", z.GuestConfigCount()+z.GuestIndexSize(), 0)
}

func TestGuestConfigSurvivesPreemptingItsOnlyInstance(t *testing.T) {
	z := newZone(t, racks(1))
	spot := withGuest(anywhere(), script)
	spot.Model, spot.DeleteAtEnd = model.Spot, true
	z.must(runInstance(owner, "spot", spot))
	z.must(runInstance(owner, "firm", withGuest(anywhere(), script)))
	z.wantInstance(owner+"/spot", "gone")
	want(z, "firm's guest", string(z.GuestOf(z.InstanceByKey(owner+"/firm"))), script)
}

func TestInstanceThatDoesNotFitLeavesNoGuestConfig(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(func(tx *state.Tx) error {
		return only(launch.CreateInstances([]*state.Tx{tx}, launch.Bulk{Project: owner, Least: 1, Instances: []instance.Spec{
			{Name: "a", Launch: withGuest(anywhere(), `{}`)}, {Name: "b", Launch: withGuest(anywhere(), script)},
		}}))
	})
	want(z, "configurations", z.GuestConfigCount(), 1)
}

func TestProjectsGuestConfigsAreBounded(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(runInstance(owner, "a", withGuest(anywhere(), script)))
	z.SetGuestBytes(owner, instance.MaxGuestBytes-1)
	want(z, "a new one is refused", problem.Is(z.try(runInstance(owner, "b", withGuest(anywhere(), `{}`))), problem.KindQuota), true)
	z.must(runInstance(owner, "same", withGuest(anywhere(), script)))
	z.must(runInstance("team-b", "other", withGuest(anywhere(), `{}`)))
}

func TestCheckAuditsGuestConfigs(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(runInstance(owner, "a", withGuest(anywhere(), script)))
	stored := z.GuestConfigOf(z.InstanceByKey(owner + "/a"))
	for words, damage := range map[string]record.Change{
		"has lost":       record.Delete(stored),
		"no instance":    record.Put(&model.GuestConfig{Project: "team-b", Digest: stored.Digest, Document: stored.Document}),
		"does not match": record.Put(&model.GuestConfig{Project: owner, Digest: stored.Digest, Document: json.RawMessage(`{}`)}),
	} {
		if breaches := audit.Check(z.Apply(z.Now, []record.Change{damage})); len(breaches) != 1 || !strings.Contains(breaches[0], words) {
			t.Errorf("breaches = %q, want one with %q", breaches, words)
		}
	}
}
