package console

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/core/zone/model"
)

func requestURL(project, zone, name string) string {
	return "/projects/" + project + "/zones/" + zone + "/future-reservations/" + name
}

func listRequests(c *call) error {
	advice := either(c.Can("compute.futureReservations.create"), "Create a request to book hosts for a window ahead.", askAdministrator)
	t := newTable("Future reservations", "This project has asked for no future capacity. "+advice,
		"Name", "Zone", "Machine type", "Count", "Start", "End", "Status")
	for _, name := range c.World.ZoneNames() {
		for r := range c.World.Zone(name).Requests(c.Project.ID, "") {
			spec := r.Latest()
			request := linked(r.Name, requestURL(r.Project, name, r.Name))
			start, end := text(when(spec.Window.Start)), text(when(spec.Window.End))
			t.add(request, text(name), text(spec.Full.MachineType), text(spec.Count), start, end, badge(string(r.Status())))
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
	here := requestURL(r.Project, c.Zone, r.Name)
	offer := func(allowed bool, permission, text, page string) link {
		return either(allowed, c.offer(permission, text, here+"/"+page), link{})
	}
	return c.show(page{
		Title: r.Name, Badge: badge(string(r.Status())), Trail: []link{{"Future reservations", c.projectURL("future-reservations")}},
		Actions: offered(
			offer(r.Waiting(), "berth.requests.decide", "Approve", "approve"),
			offer(r.Waiting(), "berth.requests.decide", "Decline", "decline"),
			offer(r.Stage == model.Drafting, "compute.futureReservations.update", "Submit", "submit"),
			offer(r.Editable() && r.Amendment == nil, "compute.futureReservations.update", either(r.Reservation != "", "Amend", "Edit"), "edit"),
			offer(r.Cancellable(), "compute.futureReservations.cancel", "Cancel request", "cancel")),
		Sections: []section{
			{Title: "Properties", Facts: c.requestFacts(r)},
			{Title: "Life cycle", Steps: c.lifeCycle(r)},
		},
	})
}

func (c *call) requestFacts(r *model.Request) []fact {
	var reservation, promised cell
	if res := c.State.ReservationFor(r); res != nil {
		reservation = linked(res.Name, c.offer("compute.reservations.get", "", reservationURL(r.Project, c.Zone, res.Name)).URL)
	}
	if r.Amendment != nil {
		promised = text(fmt.Sprintf("%d × %s, %s to %s", r.Count, r.Full.MachineType, when(r.Window.Start), when(r.DeleteTime(r.Window))))
	}
	spec := r.Latest()
	return given([]fact{
		textFact("Description", r.Description),
		textFact("Zone", c.Zone),
		textFact("Number of instances", spec.Count),
		textFact("Start", when(spec.Window.Start)),
		textFact("End", when(spec.Window.End)),
		{Name: "Promised until approval", cell: promised},
		textFact("Auto-delete time", when(r.LatestOptions().DeleteTime(spec.Window))),
		{Name: "Reservation", cell: cmp.Or(reservation, text(r.ReservationName))},
		{Name: "Consumer projects", cell: consumers(spec.Sharing)},
	}, specFacts(spec.ReservationSpec), []fact{
		textFact("Scheduling", r.Maintenance.Scheduling),
		textFact("Mode", either(r.Calendar, "Calendar", "")),
		textFact("ID", r.ID),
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
