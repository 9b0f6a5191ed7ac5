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

func requestURL(project, zone, name string) string {
	return "/projects/" + project + "/zones/" + zone + "/future-reservations/" + name
}

func listRequests(c *call) error {
	t := newTable("Future reservations", "This project has asked for no future capacity. "+either(c.Can("compute.futureReservations.create"), "Create a request to book hosts for a window ahead.", askAdministrator),
		"Name", "Zone", "Machine type", "Count", "Start", "End", "Status")
	for _, name := range c.World.ZoneNames() {
		for r := range c.World.Zone(name).Requests(c.Project.ID, "") {
			spec := r.Latest()
			t.add(linked(r.Name, requestURL(r.Project, name, r.Name)), text(name), text(spec.Full.MachineType), text(spec.Count), text(when(spec.Window.Start)), text(when(spec.Window.End)), badge(string(r.Status())))
		}
	}
	return c.show(page{
		Title: "Reservations", Tabs: c.listTabs(), Sections: []section{c.browse(t)},
		Actions: offered(c.offer("compute.futureReservations.create", "Create request", c.projectURL("future-reservations/new"))),
	})
}

func (c *call) request() (*model.Request, error) {
	return c.State.Request(c.Project.ID, c.r.PathValue("name"))
}

func showRequest(c *call) error {
	r, err := c.request()
	if err != nil {
		return err
	}
	here, spec := requestURL(r.Project, c.Zone, r.Name), r.Latest()
	offer := func(allowed bool, permission, text, page string) link {
		return either(allowed, c.offer(permission, text, here+"/"+page), link{})
	}
	var reservation, state cell
	if res := c.State.ReservationFor(r); res != nil {
		reservation = linked(res.Name, c.offer("compute.reservations.get", "", reservationURL(r.Project, c.Zone, res.Name)).URL)
	}
	if r.Amendment != nil {
		state = text(fmt.Sprintf("%d × %s, %s to %s", r.Count, r.Full.MachineType, when(r.Window.Start), when(r.DeleteTime(r.Window))))
	}
	return c.show(page{
		Title: r.Name, Badge: badge(string(r.Status())), Trail: []link{{"Future reservations", c.projectURL("future-reservations")}},
		Actions: offered(
			offer(r.Waiting(), "berth.requests.decide", "Approve", "approve"), offer(r.Waiting(), "berth.requests.decide", "Decline", "decline"),
			offer(r.Stage == model.Drafting, "compute.futureReservations.update", "Submit", "submit"),
			offer(r.Editable() && r.Amendment == nil, "compute.futureReservations.update", either(r.Reservation != "", "Amend", "Edit"), "edit"),
			offer(r.Cancellable(), "compute.futureReservations.cancel", "Cancel request", "cancel")),
		Sections: []section{
			{Title: "Properties", Facts: given([]fact{
				{Name: "Description", cell: text(r.Description)}, {Name: "Zone", cell: text(c.Zone)}, {Name: "Number of instances", cell: text(spec.Count)},
				{Name: "Start", cell: text(when(spec.Window.Start))}, {Name: "End", cell: text(when(spec.Window.End))}, {Name: "Promised until approval", cell: state},
				{Name: "Auto-delete time", cell: text(when(r.LatestOptions().DeleteTime(spec.Window)))}, {Name: "Reservation", cell: cmp.Or(reservation, text(r.ReservationName))},
				{Name: "Consumer projects", cell: consumers(spec.Sharing)},
			}, termFacts(spec.ReservationSpec), []fact{{Name: "Scheduling", cell: text(r.Maintenance.Scheduling)}, {Name: "Mode", cell: text(either(r.Calendar, "Calendar", ""))}, {Name: "ID", cell: text(r.ID)}})},
			{Title: "Life cycle", Steps: c.lifeCycle(r)},
		},
	})
}

// lifeCycle is what has happened to a request, then what its promise has ahead of it.
func (c *call) lifeCycle(r *model.Request) (steps []step) {
	for _, s := range r.History {
		steps = append(steps, step{Name: badge(string(s.Stage)).Text, When: when(s.At), Note: s.Note})
	}
	if r.Reservation == "" {
		return steps
	}
	if r.LockTime() > c.Now {
		steps = append(steps, step{"Locks", when(r.LockTime()), "It can be cancelled until then.", true})
	}
	if r.Window.Start > c.Now {
		steps = append(steps, step{"Starts", when(r.Window.Start), "", true})
	}
	return append(steps, step{either(r.Window.End > c.Now, "Ends", "Ended"), when(r.Window.End), "", r.Window.End > c.Now})
}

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
	t := newTable("Approval queue", "Nothing is waiting. Requests appear here when teams submit them.", "Request", "Project", "Zone", "Hosts", "Start", "Length", "Fit", "Effect", "Decide", "")
	from, to, pages := c.paged("page", len(queue), 20)
	for _, r := range queue[from:to] {
		url, spec := requestURL(r.Project, r.zone.Name, r.Name), r.Latest()
		fits, effect := c.effectOf(r.zone, r.Request)
		approve, decline := c.offer("berth.requests.decide", "Approve", url+"/approve"), c.offer("berth.requests.decide", "Decline", url+"/decline")
		t.add(linked(r.Name+either(r.Amendment != nil, " (amendment)", ""), url), text(r.Project), text(r.zone.Name), text(fmt.Sprint(spec.Count, " × ", spec.Full.MachineType)),
			text(when(spec.Window.Start)), text(timeline.FormatDuration(spec.Window.End.Sub(spec.Window.Start))), badge(either(fits, "FITS", "NO_ROOM")), text(effect), linked(approve.Text, approve.URL), linked(decline.Text, decline.URL))
	}
	return c.show(page{Title: "Approvals", Sections: []section{{Text: "Each request is judged as if it were approved next.", Table: t, Pager: pages}}})
}

func (c *call) effectOf(z *zone.State, r *model.Request) (fits bool, effect string) {
	tx := c.Scratch(z)
	approved, err := tx.Approve(r.Project, r.Name, false)
	if err != nil {
		return false, brief(problem.As(c.Explain(c.r.Context(), err)))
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

// brief puts a refusal for capacity in a line.
func brief(e *problem.Error) string {
	s := e.Shortfall
	if s == nil || e.Kind == problem.KindQuota {
		return gce.Message(e)
	}
	return fmt.Sprintf("%s: %d of %d hosts would fit. ", either(s.Fragmented, "Fragmented", "Sold out"), s.Fits, s.Requested) +
		either(s.Earliest == 0, "No later start has room.", "All would fit from "+when(s.Earliest)+".")
}

func few(names []string) string {
	const most = 4
	return strings.Join(names[:min(most, len(names))], ", ") + either(len(names) > most, fmt.Sprintf(" and %d more", len(names)-most), "")
}

func approveRequest(c *call) error {
	return c.decide("Approve", func(f *form, r *model.Request) func() any {
		if _, f.Intro = c.effectOf(c.State, r); r.Latest().Deployment == model.Dense {
			f.Fields = []*field{{Name: "loosen", Label: "Waive the promise of a dense shape", Kind: "checkbox", Flag: "--loosen-dense"}}
		}
		return func() any { return berthv1.Approval{LoosenDense: f.on("loosen")} }
	})
}

func declineRequest(c *call) error {
	return c.decide("Decline", func(f *form, _ *model.Request) func() any {
		f.Danger, f.Fields = true, []*field{{Name: "reason", Label: "Reason", Kind: "text", Flag: "--reason", apiNames: []string{"reason"}, Hint: "The team sees it in the request's life cycle."}}
		return func() any { return berthv1.Declination{Reason: f.text("reason")} }
	})
}

func (c *call) decide(title string, build func(*form, *model.Request) (body func() any)) error {
	r, err := c.request()
	if err != nil {
		return err
	}
	verb := strings.ToLower(title)
	f := &form{Title: title + " " + r.Name, Submit: title, Back: "/approvals", Base: c.command("requests "+verb, r.Name), Version: view.RequestVersion(r)}
	body := build(f, r)
	return c.run(f, func(do change) error {
		return do(http.MethodPost, client.Path("/berth/v1/projects", r.Project, "zones", c.Zone, "requests", r.Name, verb), body())
	})
}
