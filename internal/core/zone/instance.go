package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// CreateInstance starts a new instance.
func (tx *Tx) CreateInstance(project, name, description string, launch model.Launch) (*model.Instance, error) {
	if err := cmp.Or(
		problem.CheckName("resource.name", name), problem.CheckDescription("resource.description", description),
		problem.Within("resource", launch.Check()), tx.checkDormant(project, dormantInstances),
	); err != nil {
		return nil, err
	}
	if tx.instances.Get(project+"/"+name) != nil {
		return nil, problem.Exists(tx.Path(project, "instances", name))
	}
	in := model.Instance{Meta: tx.newMeta(project, name, description), Launch: launch}
	config, err := tx.detachGuest(&in)
	if err != nil {
		return nil, err
	}
	// The configuration is stored last: a bulk request goes on after a refusal, and
	// finding a host may preempt the only other instance that had it.
	running, err := tx.run(in, "")
	if err == nil && config != nil && tx.guestConfigs.Get(config.Key()) == nil {
		tx.put(config)
	}
	return running, err
}

func (tx *Tx) run(in model.Instance, service string) (*model.Instance, error) {
	in.Service = cmp.Or(service, in.Service)
	in.Status, in.LastStart, in.EndsAt = model.Running, tx.Now, in.Window(tx.Now).End
	if in.EndsAt <= tx.Now {
		return nil, problem.Invalid("resource.scheduling.terminationTime", in.RunUntil, "It must be in the future.")
	}
	if err := tx.place(&in); err != nil {
		return nil, err
	}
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
	return tx.run(*in, service)
}

// ResumeInstance is StartInstance for a suspended instance.
func (tx *Tx) ResumeInstance(project, name, service string) (*model.Instance, error) {
	in, err := tx.instanceIn(project, name, "resumed", model.Suspended)
	if err != nil {
		return nil, err
	}
	return tx.run(*in, service)
}

// StopInstance gives up an instance's host.
func (tx *Tx) StopInstance(project, name string) (*model.Instance, error) {
	in, err := tx.Instance(project, name)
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
	tx.stop(in, model.Stopped)
	tx.deleteInstance(in)
	return in, nil
}

// ProtectInstance turns deletion protection on or off.
func (tx *Tx) ProtectInstance(project, name string, protected bool) (*model.Instance, error) {
	old, err := tx.Instance(project, name)
	if err != nil {
		return nil, err
	}
	in := *old
	in.Protected = protected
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

func (tx *Tx) stop(old *model.Instance, status model.InstanceStatus) {
	in := *old
	in.Status, in.Host, in.SubBlock, in.Reservation, in.Lender, in.EndsAt = status, "", "", "", "", 0
	if status == model.Suspended {
		in.LastSuspend = tx.Now
	} else {
		in.LastStop = tx.Now
	}
	tx.put(&in)
	if b := tx.Booking(in.Holder()); b != nil {
		tx.release(b)
		tx.holdForTurnaround(b, b.Slots())
	}
}

// terminate applies the instance's termination action.
func (tx *Tx) terminate(in *model.Instance) {
	tx.stop(in, model.Stopped)
	if in.DeleteAtEnd {
		tx.deleteInstance(in)
	}
}

// preempt takes a host from any spot instances on it.
func (tx *Tx) preempt(host string) {
	for _, in := range tx.onHost.Get(host) {
		if in.Model == model.Spot {
			tx.terminate(in)
		}
	}
}
