package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func listApprovals(c *call) error {
	var queue []asked
	for _, name := range c.World.ZoneNames() {
		for _, r := range c.World.Zone(name).Waiting() {
			queue = append(queue, asked{r, c.World.Zone(name)})
		}
	}
	slices.SortStableFunc(queue, func(a, b asked) int { return cmp.Compare(a.Created, b.Created) })
	t := newTable("Approval queue", "Nothing is waiting. Requests appear here when teams submit them.",
		"Request", "Project", "Zone", "Machines", "Start", "Length", "Fit", "Effect", "Decide")
	from, to, pages := c.paged("page", len(queue), 20)
	for _, r := range queue[from:to] {
		t.add(c.approvalRow(r.zone, r.Request)...)
	}
	return c.show(page{Title: "Approvals", Sections: []section{{Text: "Each request is judged as if it were approved next.", Table: t, Pager: pages}}})
}

func (c *call) approvalRow(z *zone.State, r *model.Request) []cell {
	url := requestURL(r.Project, z.Name, r.Name)
	spec := r.Latest()
	fits, effect := c.effectOf(z, r)
	return []cell{
		linked(r.Name+kindOfRequest(z, r), url),
		text(r.Project),
		text(z.Name),
		text(machines(spec.Count, spec.Full.MachineType)),
		text(when(spec.Window.Start)),
		text(timeline.FormatDuration(spec.Window.End.Sub(spec.Window.Start))),
		badge(either(fits, "FITS", "NO_ROOM")),
		text(effect),
		choices(c.offer(decidesRequests, "Approve", url+"/approve"), c.offer(decidesRequests, "Decline", url+"/decline")),
	}
}

func kindOfRequest(z *zone.State, r *model.Request) string {
	switch {
	case r.Extends != nil || r.HasStarted():
		return " (extension)"
	case r.Amendment != nil:
		return " (amendment)"
	case z.SeriesProposedBy(r) != nil:
		return " (series)"
	}
	return ""
}

func (c *call) effectOf(z *zone.State, r *model.Request) (fits bool, effect string) {
	tx := c.Scratch(z)
	approved, err := tx.Approve(r.Project, r.Name, false)
	if err != nil {
		refusal := cmp.Or(problem.As(c.Explain(c.r.Context(), err)), &problem.Error{Detail: "It could not be judged."})
		return false, shortRefusal(refusal)
	}
	res := tx.ReservationOfRequest(approved)
	if res == nil {
		return false, either(approved.Waitlisted, "It would join the waitlist.", approved.Note())
	}
	var racks, moved []string
	for _, share := range tx.BookingOf(res).Plan {
		racks = append(racks, share.SubBlock)
	}
	for _, m := range tx.Moves(res) {
		moved = append(moved, m.To.Holder.Key())
	}
	shift := either(approved.Window.Start == r.Latest().Window.Start, "", "Starts at "+when(approved.Window.Start)+". ")
	takes := either(r.Extends != nil || r.HasStarted(), "Keeps ", "Takes ") + few(racks)
	return true, shift + takes + ". Moves " + cmp.Or(few(moved), "nothing") + "." + overstay(approved)
}

// overstay says how long a request would keep its hosts beyond its window, if at all.
func overstay(r *model.Request) string {
	switch end := r.DeleteTime(r.Window); end {
	case r.Window.End:
		return ""
	case timeline.Forever:
		return " It has no auto-delete, so it is open-ended."
	default:
		return " It keeps its hosts until " + when(end) + "."
	}
}

// shortRefusal puts a refusal for capacity in a line.
func shortRefusal(e *problem.Error) string {
	s := e.Shortfall
	if s == nil || e.Kind == problem.KindQuota {
		return gce.Message(e)
	}
	cause := either(s.Occupied, "Occupied", either(s.Fragmented, "Fragmented", "Sold out"))
	return fmt.Sprintf("%s: %d of %d would fit. ", cause, s.Fits, s.Requested) +
		either(s.Earliest == 0, "No later start has room.", "All would fit from "+when(s.Earliest)+".")
}

func approveRequest(c *call) error {
	return c.decide("Approve", func(f *form, r *model.Request) func() any {
		_, f.Intro = c.effectOf(c.State, r)
		if c.State.SeriesProposedBy(r) != nil {
			f.Intro += " This is the first date of a series, and approving it approves every date."
		}
		f.Asks = true
		if r.Latest().Deployment == model.Dense {
			f.Fields = []*field{{Name: "loosen", Label: "Waive the promise of a dense shape", Kind: "checkbox", Flag: "--loosen-dense"}}
		}
		return func() any { return berthv1.Approval{LoosenDense: f.on("loosen")} }
	})
}

func declineRequest(c *call) error {
	return c.decide("Decline", func(f *form, _ *model.Request) func() any {
		f.Danger = true
		f.Fields = []*field{{
			Name: "reason", Label: "Reason", Kind: "text",
			Flag:     "--reason",
			apiNames: []string{"reason"},
			Hint:     "The team sees it in the request's life cycle.",
		}}
		return func() any { return berthv1.Declination{Reason: f.text("reason")} }
	})
}

func (c *call) decide(title string, build func(*form, *model.Request) (body func() any)) error {
	r, err := c.request()
	if err != nil {
		return err
	}
	verb := strings.ToLower(title)
	f := &form{
		Title:   title + " " + r.Name,
		Submit:  title,
		Back:    "/approvals",
		Base:    c.command("requests "+verb, r.Name),
		Version: view.RequestVersion(r),
		Context: []section{{Title: "What is asked for", Facts: slices.Concat([]fact{textFact("Project", r.Project)}, c.requestFacts(r), c.allowances(r))}},
	}
	if r.Amendment != nil {
		f.Context = append(c.standingSections(r), f.Context...)
	}
	body := build(f, r)
	return c.run(f, func(s *sender) error { return s.post(c.ownPath(c.Zone, "requests", r.Name, verb), body()) })
}

// allowances is what an approver weighs a request against.
func (c *call) allowances(r *model.Request) []fact {
	spec, limits := r.Latest(), c.Project.Limits
	gpuHours := float64(spec.Count*spec.Full.GPUs) * timeline.Hours(spec.Window.Milliseconds())
	facts := []fact{textFact("GPU-hours", hours(gpuHours)), textFact("Project's quota", quotaInWords(limits.Hosts))}
	if limits.MonthlyGPUHours != nil {
		b := c.State.BudgetIn(r.Project, max(c.Now, spec.Window.Start), *limits.MonthlyGPUHours, c.World.Global.Catalog)
		facts = append(facts, textFact("Project's budget", hours(timeline.Hours(b.Left()))+" GPU-hours left in "+b.Month.Start.MonthName()))
	}
	return facts
}
