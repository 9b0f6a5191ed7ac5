package zone_test

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/launch"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// placed returns a launch that is under one of a few policies, or none.
func (d dice) placed(reservation string) model.Launch {
	l := d.launch(reservation)
	l.Placement = oneOf(d, nil, nil, &model.Placement{Policy: "near"},
		&model.Placement{Policy: "rack", Within: model.OneSubBlock}, &model.Placement{Policy: "block", Within: model.OneBlock, PerGroup: true})
	l.SetGuest(json.RawMessage(fmt.Sprintf(`{"n":%d}`, d.IntN(3))))
	return l
}

// launchCommands are those for groups, waiting instances and changes to instances.
func (d dice) launchCommands() map[string]func(*state.Tx) error {
	project, vm, request := d.project(), "vm-"+d.name(), oneOf(d, "x", "y")
	like, count := instance.Spec{Launch: d.placed(d.name())}, d.count()
	fresh := model.Group{
		Meta: record.Meta{Project: project, Name: oneOf(d, "g", "h")}, Scope: "zones/" + d.z.Name, Zones: []string{d.z.Name},
		BaseName: "member", NoRepair: d.IntN(4) == 0, Document: json.RawMessage("{}"),
	}
	onGroup := func(decide func(launch.Region, *model.Group) error) func(*state.Tx) error {
		return func(tx *state.Tx) (err error) {
			g := tx.GroupByKey(fresh.Key())
			if g == nil {
				if g, err = (launch.Region{tx}).CreateGroup(fresh); err != nil {
					return err
				}
			}
			return decide(launch.Region{tx}, g)
		}
	}
	if members := slices.Collect(d.z.Members(&fresh)); len(members) > 0 && d.IntN(2) == 0 {
		vm = oneOf(d, members...).Name
	}
	patience := launch.WaitLimit{For: d.hours(), Operation: "op"}
	return map[string]func(*state.Tx) error{
		"resize group": onGroup(func(r launch.Region, g *model.Group) error { return only(r.ResizeGroup(g, count, like)) }),
		"delete group": onGroup(func(r launch.Region, g *model.Group) error { r.DeleteGroup(g); return nil }),
		"request resize": onGroup(func(r launch.Region, g *model.Group) error {
			asked := &model.ResizeRequest{Meta: record.Meta{Name: request}}
			return only(r.RequestResize(g, asked, slices.Repeat([]instance.Spec{like}, count)))
		}),
		"end resize": onGroup(func(r launch.Region, g *model.Group) error {
			switch asked := r[0].ResizeRequest(g, request); {
			case asked == nil:
				return r.DeleteMembers(g, []string{vm}, false)
			case asked.State == model.ResizeAccepted:
				return launch.CancelResize(r[0], asked)
			default:
				return launch.DeleteResize(r[0], asked)
			}
		}),
		"wait for a host": func(tx *state.Tx) error {
			return only(launch.Region{tx}.CreateOrQueue(tx.Name, project, instance.Spec{Name: vm, Launch: like.Launch}, patience))
		},
		"stop a member": func(tx *state.Tx) error {
			for in := range tx.Members(&fresh) {
				return only(instance.Stop(tx, project, in.Name))
			}
			return problem.NotFound("member")
		},
		"simulate": func(tx *state.Tx) error { return only(instance.SimulateMaintenance(tx, project, vm, false)) },
		"update": func(tx *state.Tx) error {
			name := vm
			if all := slices.Collect(tx.Instances(project, "")); len(all) > 0 {
				name = all[count%len(all)].Name
			}
			in, err := tx.Instance(project, name)
			if err != nil {
				return err
			}
			return only(instance.Update(tx, in, instance.Change{Launch: like.Launch, MayRestart: true}))
		},
	}
}
