package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// CreateInstance starts a new instance.
func (tx *Tx) CreateInstance(project, name, description string, launch model.Launch) (*model.Instance, error) {
	return tx.together(1).createNext(project, BulkInstance{name, description, launch})
}

// createNext starts a new instance as the next of the batch.
func (batch *Batch) createNext(project string, spec BulkInstance) (*model.Instance, error) {
	return batch.tx.create(project, spec, func(in model.Instance) (*model.Instance, error) { return batch.run(in, "") })
}

// create checks a new instance, and has store put it in its first state.
func (tx *Tx) create(project string, spec BulkInstance, store func(model.Instance) (*model.Instance, error)) (*model.Instance, error) {
	if err := cmp.Or(
		problem.CheckName("resource.name", spec.Name), problem.CheckDescription("resource.description", spec.Description),
		problem.Within("resource", spec.Launch.Check()), tx.checkDormant(project, dormantInstances),
	); err != nil {
		return nil, err
	}
	if Instances.In(tx).Get(project+"/"+spec.Name) != nil {
		return nil, problem.Exists(tx.Path(project, "instances", spec.Name))
	}
	in := model.Instance{Meta: tx.newMeta(project, spec.Name, spec.Description), Launch: spec.Launch}
	config, err := tx.detachGuest(&in)
	if err != nil {
		return nil, err
	}
	// The configuration is stored last: a bulk request goes on after a refusal, and
	// finding a host may preempt the only other instance that had it.
	stored, err := store(in)
	if err == nil {
		tx.keepGuest(config)
	}
	return stored, err
}

func (batch *Batch) run(in model.Instance, service string) (*model.Instance, error) {
	tx := batch.tx
	in.Service, in.Wait = cmp.Or(service, in.Service), nil
	in.Status, in.LastStart, in.EndsAt = model.Running, tx.Now, in.Window(tx.Now).End
	if in.EndsAt <= tx.Now {
		return nil, problem.Invalid("resource.scheduling.terminationTime", in.RunUntil, "It must be in the future.")
	}
	if err := batch.place(&in); err != nil {
		return nil, err
	}
	batch.left--
	tx.put(&in)
	return &in, nil
}

// StartInstance runs a stopped instance again, if there is room for it. If a managed
// service starts it, it is that service's from then on.
func (tx *Tx) StartInstance(project, name, service string) (*model.Instance, error) {
	in, err := tx.instanceIn(project, name, "started", model.Stopped, model.Running)
	if err != nil || in.Status == model.Running {
		return in, err
	}
	return tx.together(1).run(*in, service)
}

// ResumeInstance is StartInstance for a suspended instance.
func (tx *Tx) ResumeInstance(project, name, service string) (*model.Instance, error) {
	in, err := tx.instanceIn(project, name, "resumed", model.Suspended)
	if err != nil {
		return nil, err
	}
	return tx.together(1).run(*in, service)
}

// StopInstance gives up an instance's host.
func (tx *Tx) StopInstance(project, name string) (*model.Instance, error) {
	in, err := tx.instanceIn(project, name, "stopped", model.Running, model.Suspended, model.Stopped)
	if err == nil && in.Status != model.Stopped {
		tx.stop(in, model.Stopped)
	}
	return in, err
}

// SuspendInstance gives up a running instance's host.
func (tx *Tx) SuspendInstance(project, name string) (*model.Instance, error) {
	in, err := tx.instanceIn(project, name, "suspended", model.Running)
	if err == nil {
		tx.stop(in, model.Suspended)
	}
	return in, err
}

// DeleteInstance removes an instance, unless it is protected.
func (tx *Tx) DeleteInstance(project, name string) (*model.Instance, error) {
	in, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	if in.Protected {
		return nil, problem.Invalid("resource.deletionProtection", true, "Resource cannot be deleted if it's protected against deletion.")
	}
	if tx.isRepaired(in) {
		tx.stop(in, model.Stopped)
	} else {
		tx.discard(in)
	}
	return in, nil
}

// discard deletes an instance for good: its group, if it has one, does not replace it.
func (tx *Tx) discard(old *model.Instance) {
	in := *old
	in.Member = nil
	tx.stop(&in, model.Stopped)
	tx.deleteInstance(&in)
}

// ProtectInstance turns deletion protection on or off.
func (tx *Tx) ProtectInstance(project, name string, protected bool) (*model.Instance, error) {
	old, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	in := *old
	in.Protected = protected
	in.Edits.All += bit.Of(protected != old.Protected)
	tx.put(&in)
	return &in, nil
}

func (tx *Tx) instanceIn(project, name, verb string, statuses ...model.InstanceStatus) (*model.Instance, error) {
	in, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	for _, status := range statuses {
		if in.Status == status {
			return in, nil
		}
	}
	return nil, problem.New(problem.KindState, "Instance '%s' cannot be %s: it is %s, not %s.", in.Name, verb, in.Status, statuses[0])
}

// stop takes an instance off its host. If its group replaces it, it joins the line.
func (tx *Tx) stop(old *model.Instance, status model.InstanceStatus) {
	in := *old
	in.Status, in.Host, in.SubBlock, in.Reservation, in.Lender, in.EndsAt = status, "", "", "", "", 0
	if status == model.Suspended {
		in.LastSuspend = tx.Now
	} else {
		in.LastStop = tx.Now
	}
	if in.Wait = nil; tx.isRepaired(old) {
		in.Status, in.Wait = model.Creating, tx.newWait(old)
	}
	tx.put(&in)
	if b := tx.Booking(in.Holder()); b != nil {
		tx.delete(b)
		tx.holdForTurnaround(b, b.Slots())
	}
}

// terminate applies the instance's termination action. One that is pending, or in a group, is deleted once its time is up.
func (tx *Tx) terminate(in *model.Instance) {
	timeIsUp := in.EndsAt <= tx.Now && (in.Member != nil || in.Status == model.Pending)
	if timeIsUp || in.DeleteAtEnd && !tx.isRepaired(in) {
		tx.discard(in)
	} else {
		tx.stop(in, model.Stopped)
	}
}

// preempt takes a host from any spot instances on it.
func (tx *Tx) preempt(host string) {
	for _, in := range tx.index.OnHost.Get(host) {
		if in.Model == model.Spot {
			tx.terminate(in)
		}
	}
}
