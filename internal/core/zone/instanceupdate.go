package zone

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// InstanceUpdate is what an instance is to become.
type InstanceUpdate struct {
	Description string
	Launch      model.Launch
	Edits       model.Edits
	// MayRestart allows a running instance to be stopped and placed anew if the change needs that, and Restart has it done anyway.
	MayRestart, Restart bool
}

// UpdateInstance changes an instance. What decides its host can change only while it has none, or with a
// restart, which fails if there is no room for what it has become.
func (tx *Tx) UpdateInstance(old *model.Instance, update InstanceUpdate) (*model.Instance, error) {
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
		tx.stop(old, model.Stopped)
	case moves && old.Status != model.Stopped:
		const why = "Instance '%s' is %s. Its machine, provisioning model, run limit, reservation affinity and policy can change only while it is stopped."
		return nil, problem.New(problem.KindState, why, old.Name, old.Status)
	}
	in := *Instances.In(tx).Get(old.Key())
	in.Description, in.Launch, in.Edits = update.Description, update.Launch, update.Edits
	config, err := tx.detachGuest(&in)
	if err != nil {
		return nil, err
	}
	tx.put(&in)
	tx.keepGuest(config)
	tx.dropUnusedGuest(old)
	if restart {
		return tx.together(1).run(in, "")
	}
	return &in, nil
}

// ResetInstance restarts a running instance where it is. Berth boots nothing, so nothing changes.
func (tx *Tx) ResetInstance(project, name string) (*model.Instance, error) {
	return tx.instanceIn(project, name, "reset", model.Running)
}

// SimulateMaintenance does to one running instance what maintenance of its host would. The host is not touched.
func (tx *Tx) SimulateMaintenance(project, name string, migrates bool) (*model.Instance, error) {
	old, err := tx.instanceIn(project, name, "maintained", model.Running)
	switch {
	case err != nil:
		return nil, err
	case old.Model == model.Spot:
		tx.terminate(old)
	case migrates:
	case old.NoRestart:
		tx.stop(old, model.Stopped)
	default:
		in := *old
		in.LastStop, in.LastStart = tx.Now, tx.Now
		tx.put(&in)
	}
	return old, nil
}
