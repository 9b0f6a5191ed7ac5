package zone

import (
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Limits on what one project has waiting in a zone, since the line is gone through whenever a host comes free.
const (
	MaxPending  = 1000
	MaxCreating = 10_000
	LongestWait = 7 * timeline.Day
)

// Patience is how long an instance may wait for a host, and the operation that runs meanwhile.
type Patience struct {
	For       time.Duration
	Operation string
}

// CreateOrQueue creates an instance in one of the zones. If it has patience and lacks only room, it is pending, and waits in line.
func (r Region) CreateOrQueue(zone, project string, spec BulkInstance, patience Patience) (*model.Instance, error) {
	const field = "resource.params.requestValidForDuration"
	if patience.For > LongestWait {
		return nil, problem.Invalid(field, patience.For, "It must be at most %s.", timeline.FormatDuration(LongestWait))
	}
	if _, err := r.zonesFor(spec.instance(project), []string{zone}); err != nil {
		return nil, err
	}
	tx := r.Zone(zone)
	in, err := tx.CreateInstance(project, spec.Name, spec.Description, spec.Launch)
	if patience.For == 0 || !problem.Is(err, problem.KindCapacity) && !problem.Is(err, problem.KindTargetFull) {
		return in, err
	}
	refusal := problem.As(err)
	return tx.create(project, spec, func(in model.Instance) (*model.Instance, error) {
		in.Status, in.EndsAt, in.Wait = model.Pending, lastMoment(tx.Now.Add(patience.For)), tx.newWait(&in)
		in.Wait.Refusal, in.Wait.Operation = refusal, patience.Operation
		tx.put(&in)
		return &in, tx.checkHostless(project, model.Pending, MaxPending)
	})
}

func (s *State) checkHostless(project string, status model.InstanceStatus, most int) error {
	if s.index.Launches.Hostless.Get(project+sep+string(status)) > most {
		return problem.New(problem.KindQuota, "Project %s would have more than the limit of %d such instances waiting in zone %s.", project, most, s.Name)
	}
	return nil
}

// EndedWait returns the operation of a pending instance that a change has started or removed, with its failure if it has one.
func (s *State) EndedWait(c record.Change) (operation string, failure *problem.Error) {
	old, _ := c.Old.(*model.Instance)
	if old == nil || old.Status != model.Pending {
		return "", nil
	}
	switch next, _ := c.New.(*model.Instance); {
	case next != nil && next.Status == model.Pending:
		return "", nil
	case next != nil:
	case s.Now < old.EndsAt:
		failure = &problem.Error{Kind: problem.KindState, Detail: "The instance was deleted while it waited for capacity."}
	default:
		late := *old.Wait.Refusal
		late.Detail += " No room came free within requestValidForDuration."
		failure = &late
	}
	return old.Wait.Operation, failure
}
