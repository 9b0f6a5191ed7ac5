package launch

import (
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Limits on what one project has waiting in a zone, since the line is gone through whenever a host comes free.
const (
	MaxPending  = 1000
	MaxCreating = 10_000
	LongestWait = 7 * timeline.Day
)

// WaitLimit is how long an instance may wait for a host, and the operation that runs meanwhile.
type WaitLimit struct {
	For       time.Duration
	Operation string
}

// CreateOrQueue creates an instance in one of the zones. If it may wait and lacks only room, it is pending, and waits in line.
func (r Region) CreateOrQueue(zone, project string, spec instance.Spec, limit WaitLimit) (*model.Instance, error) {
	const field = "resource.params.requestValidForDuration"
	if limit.For > LongestWait {
		return nil, problem.Invalid(field, limit.For, "It must be at most %s.", timeline.FormatDuration(LongestWait))
	}
	if _, err := r.zonesFor(spec.Instance(project), []string{zone}); err != nil {
		return nil, err
	}
	tx := r.Zone(zone)
	in, err := instance.Create(tx, project, spec.Name, spec.Description, spec.Launch)
	if limit.For == 0 || !problem.Is(err, problem.KindCapacity) && !problem.Is(err, problem.KindTargetFull) {
		return in, err
	}
	refusal := problem.As(err)
	return instance.CreateWith(tx, project, spec, func(in model.Instance) (*model.Instance, error) {
		in.Status, in.EndsAt, in.Wait = model.Pending, state.LastMoment(tx.Now.Add(limit.For)), tx.NewWait(&in)
		in.Wait.Refusal, in.Wait.Operation = refusal, limit.Operation
		tx.Put(&in)
		return &in, checkHostless(tx.State, project, model.Pending, MaxPending)
	})
}

func checkHostless(s *state.State, project string, status model.InstanceStatus, most int) error {
	if s.Index.Launches.Hostless.Get(project+state.Sep+string(status)) > most {
		return problem.New(problem.KindQuota, "Project %s would have more than the limit of %d such instances waiting in zone %s.", project, most, s.Name)
	}
	return nil
}
