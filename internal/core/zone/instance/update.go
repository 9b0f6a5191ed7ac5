package instance

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Change is what an instance is to become.
type Change struct {
	Description string
	Launch      model.Launch
	Edits       model.Edits
	// MayRestart allows a running instance to be stopped and placed anew if the change needs that, and Restart has it done anyway.
	MayRestart, Restart bool
}

// Update changes an instance. What decides its host can change only while it has none, or with a
// restart, which fails if there is no room for what it has become.
func Update(tx *state.Tx, old *model.Instance, update Change) (*model.Instance, error) {
	if err := problem.Within("resource", update.Launch.Check()); err != nil {
		return nil, err
	}
	moves := !old.PlacedLike(&update.Launch)
	restart := old.Status == model.Running && (update.Restart || moves && update.MayRestart)
	switch {
	case old.Member != nil && (moves || restart):
		const why = "Instance '%s' belongs to a group, whose template decides its machine, scheduling, reservation and policy."
		return nil, problem.New(problem.KindState, why, old.Name)
	case restart:
		TakeOffHost(tx, old, model.Stopped)
	case moves && old.Status != model.Stopped:
		const why = "Instance '%s' is %s. Its machine, provisioning model, run limit, reservation affinity and policy can change only while it is stopped."
		return nil, problem.New(problem.KindState, why, old.Name, old.Status)
	}
	in := *state.Instances.In(tx).Get(old.Key())
	in.Description, in.Launch, in.Edits = update.Description, update.Launch, update.Edits
	config, err := detachGuest(tx.State, &in)
	if err != nil {
		return nil, err
	}
	tx.Put(&in)
	keepGuest(tx, config)
	dropUnusedGuest(tx, old)
	if restart {
		return NewBatch(tx, 1).run(in, "")
	}
	return &in, nil
}

// Reset restarts a running instance where it is. Berth boots nothing, so nothing changes.
func Reset(tx *state.Tx, project, name string) (*model.Instance, error) {
	return FindIn(tx, project, name, "reset", model.Running)
}

// SimulateMaintenance does to one running instance what maintenance of its host would. The host is not touched.
func SimulateMaintenance(tx *state.Tx, project, name string, migrates bool) (*model.Instance, error) {
	old, err := FindIn(tx, project, name, "maintained", model.Running)
	switch {
	case err != nil:
		return nil, err
	case old.Model == model.Spot:
		Terminate(tx, old)
	case migrates:
	case old.NoRestart:
		TakeOffHost(tx, old, model.Stopped)
	default:
		in := *old
		in.LastStop, in.LastStart = tx.Now, tx.Now
		tx.Put(&in)
	}
	return old, nil
}
