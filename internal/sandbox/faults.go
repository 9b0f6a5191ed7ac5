package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// Limits on faults.
const (
	maxFaults = 1000
	maxCount  = 1_000_000
	maxDelay  = 10 * time.Minute
)

// operationErrors holds the codes that an operation can be made to fail with.
var operationErrors = map[string]problem.Kind{
	"ZONE_RESOURCE_POOL_EXHAUSTED": problem.KindCapacity, "QUOTA_EXCEEDED": problem.KindQuota, "CONDITION_NOT_MET": problem.KindTargetFull,
}

// reasons holds the reason that Google usually gives with a status.
var reasons = map[int]string{
	400: "invalid", 401: "authError", 403: "forbidden", 404: "notFound", 409: "alreadyExists", 412: "conditionNotMet", 429: "rateLimitExceeded",
}

type fault struct {
	berthv1.Fault
	delay time.Duration
}

// Effect is what a fault does to one call. The zero value is nothing.
type Effect struct {
	Delay time.Duration
	// Refusal is answered in place of the call or, if After, in place of its answer.
	Refusal error
	After   bool
	// Failure goes into the operation, and nothing is changed.
	Failure *problem.Error
	Polls   int
}

func (f *fault) matches(method string) bool {
	ok, _ := path.Match(f.Method, strings.TrimPrefix(method, "compute.")) // a bad pattern matches nothing, so Inject refuses it
	return ok
}

// Inject arms a fault, and returns it with its id. methods tells, for each that is served, whether it answers with a new operation.
func (t *Tools) Inject(in berthv1.Fault, methods map[string]bool, dryRun bool) (berthv1.Fault, error) {
	f := &fault{Fault: in}
	f.Method, f.Count = strings.TrimPrefix(cmp.Or(in.Method, "*"), "compute."), cmp.Or(in.Count, 1)
	if err := f.check(methods); err != nil || dryRun {
		return f.Fault, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.faults) == maxFaults {
		return in, problem.New(problem.KindState, "%d faults are armed already, which is the limit.", maxFaults)
	}
	t.issued++
	f.ID, t.faults = fmt.Sprint("f-", t.issued), append(t.faults, f)
	return f.Fault, nil
}

func (f *fault) needsOperation() bool { return f.OperationError != "" || f.Polls > 0 }

func (f *fault) check(methods map[string]bool) (err error) {
	if err := cmp.Or(
		gce.CheckText("method", f.Method), gce.CheckText("path", f.Path), gce.CheckText("reason", f.Reason), gce.CheckText("delay", f.Delay),
	); err != nil {
		return err
	}
	if f.Delay != "" {
		if f.delay, err = timeline.ParseDuration(f.Delay); err != nil || f.delay > maxDelay {
			return problem.Invalid("delay", f.Delay, "Must be a duration of at most 10m, such as 500ms or 2s.")
		}
	}
	served, operates := false, false
	for method, operation := range methods {
		served, operates = served || f.matches(method), operates || operation && f.matches(method)
	}
	switch {
	case !served:
		return problem.Invalid("method", f.Method, "It matches no method that Berth serves. Write it like reservations.insert or instances.*.")
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		return problem.Invalid("status", f.Status, "Must be an HTTP error, from 400 to 599.")
	case f.OperationError != "" && operationErrors[f.OperationError] == "":
		return problem.Invalid("operationError", f.OperationError, "Must be one of %v.", slices.Sorted(maps.Keys(operationErrors)))
	case f.needsOperation() && f.Status != 0:
		return problem.Invalid("status", f.Status, "A call that gets an HTTP error has no operation to fail or to poll.")
	case f.needsOperation() && !operates:
		return problem.Invalid("method", f.Method, "It starts no operation. Name the method that makes the change, such as reservations.insert.")
	case f.Status == 0 && (f.After || f.Reason != ""):
		return problem.Invalid("status", "", "A reason, and failing after the change, need an HTTP status.")
	case f.Status == 0 && f.delay == 0 && f.Polls == 0 && f.OperationError == "":
		return problem.Invalid("status", "", "Give a status, an operationError, a delay or polls.")
	}
	return cmp.Or(
		problem.CheckRange("count", f.Count, 1, maxCount),
		problem.CheckRange("polls", f.Polls, 0, maxCount),
		problem.CheckDescription("message", f.Message),
	)
}

// Faults returns the faults that are armed, oldest first, each with the count that it has left.
func (t *Tools) Faults() []berthv1.Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make([]berthv1.Fault, len(t.faults))
	for i, f := range t.faults {
		all[i] = f.Fault
	}
	return all
}

// ClearFaults disarms every fault.
func (t *Tools) ClearFaults() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = nil
}

// Strike uses up one count of the oldest fault that matches a call. t may be nil.
func (t *Tools) Strike(method, urlPath string, operates bool) Effect {
	if t == nil {
		return Effect{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, f := range t.faults {
		if f.matches(method) && strings.Contains(urlPath, f.Path) && (operates || !f.needsOperation()) {
			if f.Count--; f.Count == 0 {
				t.faults = slices.Delete(t.faults, i, i+1)
			}
			return f.effect()
		}
	}
	return Effect{}
}

func (f *fault) effect() Effect {
	e, message := Effect{Delay: f.delay, After: f.After, Polls: f.Polls}, cmp.Or(f.Message, "This error was injected into the sandbox.")
	if f.Status != 0 {
		e.Refusal = &gce.StatusError{Status: f.Status, Reason: cmp.Or(f.Reason, reasons[f.Status], "backendError"), Message: message}
	}
	if f.OperationError != "" {
		e.Failure = &problem.Error{Kind: operationErrors[f.OperationError], Detail: message}
	}
	return e
}
