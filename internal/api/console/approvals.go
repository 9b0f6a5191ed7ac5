package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func listApprovals(c *call) error {
	type waiting struct {
		*model.Request
		zone *zone.State
	}
	var queue []waiting
	for _, name := range c.World.ZoneNames() {
		for _, r := range c.World.Zone(name).Waiting() {
			queue = append(queue, waiting{r, c.World.Zone(name)})
		}
	}
	slices.SortStableFunc(queue, func(a, b waiting) int { return cmp.Compare(a.Created, b.Created) })
	t := newTable("Approval queue", "Nothing is waiting. Requests appear here when teams submit them.",
		"Request", "Project", "Zone", "Hosts", "Start", "Length", "Fit", "Effect", "Decide", "")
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
		linked(r.Name+either(r.Amendment != nil, " (amendment)", ""), url),
		text(r.Project),
		text(z.Name),
		text(fmt.Sprint(spec.Count, " × ", spec.Full.MachineType)),
		text(when(spec.Window.Start)),
		text(timeline.FormatDuration(spec.Window.End.Sub(spec.Window.Start))),
		badge(either(fits, "FITS", "NO_ROOM")),
		text(effect),
		c.offer("berth.requests.decide", "Approve", url+"/approve").cell(),
		c.offer("berth.requests.decide", "Decline", url+"/decline").cell(),
	}
}

func (c *call) effectOf(z *zone.State, r *model.Request) (fits bool, effect string) {
	tx := c.Scratch(z)
	approved, err := tx.Approve(r.Project, r.Name, false)
	if err != nil {
		return false, shortRefusal(problem.As(c.Explain(c.r.Context(), err)))
	}
	res := tx.ReservationFor(approved)
	var racks, moved []string
	for _, share := range tx.BookingOf(res).Plan {
		racks = append(racks, share.SubBlock)
	}
	for _, m := range tx.Moves(res) {
		moved = append(moved, m.To.Holder.Key())
	}
	return true, "Takes " + few(racks) + ". Moves " + cmp.Or(few(moved), "nothing") + "." + overstay(approved)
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
	return fmt.Sprintf("%s: %d of %d hosts would fit. ", cause, s.Fits, s.Requested) +
		either(s.Earliest == 0, "No later start has room.", "All would fit from "+when(s.Earliest)+".")
}

func few(names []string) string {
	const most = 4
	return strings.Join(names[:min(most, len(names))], ", ") + either(len(names) > most, fmt.Sprintf(" and %d more", len(names)-most), "")
}

func approveRequest(c *call) error {
	return c.decide("Approve", func(f *form, r *model.Request) func() any {
		_, f.Intro = c.effectOf(c.State, r)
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
	}
	body := build(f, r)
	return c.run(f, func(do change) error {
		return do(http.MethodPost, client.Path("/berth/v1/projects", r.Project, "zones", c.Zone, "requests", r.Name, verb), body())
	})
}
