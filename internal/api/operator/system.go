package operator

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func systemRoutes() []Route {
	return []Route{
		{get, "audit", "audit.list", "berth.audit.list", "List audit events, newest first.", servePage(listAudit)},
		{get, "check", "check", "berth.system.check", "Audit the guarantees, in memory and in the database.", serve(check)},
		{post, "check/repair", "check.repair", "berth.system.repair", "Make the ledger's accounts agree with the records.", serve(repairLedger)},
		{get, "backup", "backup", "berth.system.backup", "Download the database as it is at one moment.", serve(backUp)},
		{get, "clock", "clock.get", control.SignedIn, "Read the time that the rules see.", serve(getClock)},
		{post, "clock", "clock.move", "berth.system.setClock", "Move a sandbox's clock, and run all that falls due.", serve(moveClock)},
	}
}

func listAudit(c *call, in *berthv1.AuditQuery) (out page[berthv1.AuditEvent], err error) {
	from, errFrom := gce.ParseTime("from", in.From)
	to, errTo := gce.ParseTime("to", in.To)
	q := store.AuditQuery{
		Actor: in.Actor, Project: in.Project, Method: in.Method, Target: in.Target, Window: timeline.Window{Start: from, End: to},
		RefusedOnly: in.Refused, Before: in.PageToken, Limit: cmp.Or(in.Limit, 100),
	}
	if err := cmp.Or(errFrom, errTo, problem.CheckRange("limit", q.Limit, 1, 1000)); err != nil {
		return out, err
	}
	events, err := c.Audit(c.r.Context(), q)
	out.items = listOf(events, auditEvent)
	if len(events) == q.Limit {
		out.next = events[len(events)-1].ID
	}
	return out, err
}

func auditEvent(e store.AuditEvent) berthv1.AuditEvent {
	out := berthv1.AuditEvent{
		ID: e.ID, Time: gce.UTC(e.At), Actor: e.Actor, Method: e.Method, Project: e.Project, Target: e.Target, Outcome: "DONE", Refusal: e.Refusal,
		Changes:        convert(e.Diff.Changes, func(c store.AuditChange) berthv1.AuditChange { return berthv1.AuditChange(c) }),
		OmittedChanges: e.Diff.Omitted, Reason: e.Diff.Reason,
	}
	if e.Refusal != "" {
		out.Outcome = "REFUSED"
	}
	return out
}

func check(c *call, _ *berthv1.Empty) (berthv1.CheckResult, error) {
	breaches, err := c.Check(c.r.Context())
	return berthv1.CheckResult{Breaches: append([]string{}, breaches...)}, err
}

func repairLedger(c *call, _ *berthv1.Empty) (berthv1.RepairResult, error) {
	repairs, err := c.RepairLedger(c.r.Context())
	return berthv1.RepairResult{Repairs: convert(repairs, accountRepair)}, err
}

func accountRepair(r control.Repair) berthv1.AccountRepair {
	out := berthv1.AccountRepair{
		Account: strconv.FormatUint(r.Account.ID, 10), Zone: r.Account.Zone, Project: r.Account.Project, Reservation: r.Account.Name,
		Problem: r.Problem, Action: "CLOSED", From: gce.UTC(r.From),
	}
	switch {
	case r.Accepted:
		out.Action, out.Account = "ACCEPTED", ""
	case r.Account.Closed == timeline.Forever:
		out.Action = "CORRECTED"
	}
	return out
}

func getClock(c *call, _ *berthv1.Empty) (berthv1.Clock, error) { return c.clock(c.Now), nil }

func moveClock(c *call, in *berthv1.ClockMove) (berthv1.Clock, error) {
	var advance time.Duration
	to, err := gce.ParseTime("time", in.Time)
	if err := cmp.Or(err, readDuration(&advance, "advance", in.Advance)); err != nil {
		return berthv1.Clock{}, err
	}
	if (in.Time == "") == (in.Advance == "") {
		return berthv1.Clock{}, problem.Invalid("time", in.Time, "Give either time or advance.")
	}
	walked, err := c.walkClock(cmp.Or(to, c.Now.Add(advance)))
	if err != nil {
		return berthv1.Clock{}, err
	}
	now, err := c.MoveClock(c.r.Context(), func(now timeline.Time) timeline.Time { return cmp.Or(to, now.Add(advance-walked)) })
	return c.clock(now), err
}

// walkClock takes the clock most of the way to a time, a day at a step, so that a pretend scheduler makes its passes meanwhile.
// It returns how far it went. With no such scheduler, or for a move that will be refused, that is nowhere.
func (c *call) walkClock(to timeline.Time) (walked time.Duration, err error) {
	const longestWalk = 366 * timeline.Day
	if c.cfg.Tools == nil || c.cfg.Tools.Sync == nil || c.DryRun || to > timeline.Last {
		return 0, nil
	}
	for now := c.Now; to.Sub(now) > timeline.Day+time.Hour && walked < longestWalk; walked += timeline.Day {
		if now, err = c.MoveClock(c.r.Context(), func(now timeline.Time) timeline.Time { return now.Add(timeline.Day) }); err != nil {
			return 0, err
		}
		c.cfg.Tools.Sync(c.r.Context())
	}
	return walked, nil
}

func (c *call) clock(now timeline.Time) berthv1.Clock {
	i := c.World.Global.Installation()
	return berthv1.Clock{Time: gce.UTC(now), Sandbox: i.Sandbox, Stopped: i.Clock.StoppedAt != 0}
}

// Download is a response that is a file, rather than JSON. It is closed once it has been sent.
type Download struct{ *os.File }

func backUp(c *call, _ *berthv1.Empty) (Download, error) {
	dir, err := os.MkdirTemp(c.cfg.Data, "backup-")
	if err != nil {
		return Download{}, err
	}
	defer os.RemoveAll(dir) // the open file outlives its name
	path := filepath.Join(dir, "berth.db")
	if err := c.Backup(c.r.Context(), path); err != nil {
		return Download{}, err
	}
	file, err := os.Open(path)
	return Download{file}, err
}
