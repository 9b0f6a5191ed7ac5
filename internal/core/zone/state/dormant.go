package state

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// maxDormant bounds a project's requests that hold no hosts, and again its stopped instances, since the fleet's size
// does not. Stopping or cancelling is never refused, so it is what is new that is held to the limit.
const maxDormant = 25_000

// What is counted as dormant, in the words of a refusal.
const (
	DormantRequests  = "future reservations that are drafts, waiting, declined or cancelled"
	DormantInstances = "stopped or suspended instances"
)

func (s *State) indexDormantRequest(r *model.Request, present bool) {
	if r.InStage(model.Drafting, model.PendingApproval, model.Declined, model.Cancelled) {
		tally(&s.Index.Dormant, r.Project+Sep+DormantRequests, present)
	}
}

func (s *State) indexDormantInstance(in *model.Instance, present bool) {
	if in.Status == model.Stopped || in.Status == model.Suspended {
		tally(&s.Index.Dormant, in.Project+Sep+DormantInstances, present)
	}
}

// CheckDormant refuses one more of what a project already has the limit of.
func (s *State) CheckDormant(project, what string) error {
	if s.Index.Dormant.Get(project+Sep+what) < maxDormant {
		return nil
	}
	return problem.New(problem.KindQuota, "Project %s has %d %s in zone %s, which is the limit. Delete some first.", project, maxDormant, what, s.Name)
}
