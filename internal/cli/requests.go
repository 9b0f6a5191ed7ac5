package cli

import (
	"cmp"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func (a *app) requestsCommand() *cobra.Command {
	return group("requests", "Decide on teams' future reservations", cobras(
		a.requestsList(), a.requestsDescribe(), a.requestsApprove(), a.requestsDecline(), a.requestsDraft(), a.bookingsExtend("requests"), a.bookingsEnd("requests"),
	)...)
}

// fetchRequests gets every project's requests for an operator, and otherwise the caller's own project's.
func (a *app) fetchRequests(query berthv1.RequestQuery) ([]berthv1.Request, error) {
	var list berthv1.List[berthv1.Request]
	err := a.do(http.MethodGet, operator("requests"), query, &list)
	if project := a.optionalProject(); client.StatusOf(err) == http.StatusForbidden && project != "" && !query.Waiting {
		err = a.do(http.MethodGet, operator("projects", project, "requests"), berthv1.InZone{Zone: query.Zone}, &list)
	}
	return list.Items, err
}

func (a *app) requestsList() *command {
	var waiting bool
	cmd := a.command("list", "List requests, with whether each waiting one fits and what approving it would move", "requests list --waiting", func([]string) error {
		requests, err := a.fetchRequests(berthv1.RequestQuery{Zone: a.zoneFlag, Project: a.projectFlag, Waiting: waiting})
		if err != nil {
			return err
		}
		return a.printList(requests)
	}).narrows().lists("table(project, name, zone, machineType, count, dense.yesno(yes, ''), startTime, endTime, openEnded.yesno(yes, ''), status, fits, effect.moves[].name.list():label=MOVES)")
	cmd.Flags().BoolVar(&waiting, "waiting", false, "list only those that need a decision")
	return cmd
}

func (a *app) requestsDescribe() *command {
	return a.command("describe NAME", "Show a request with its history, the reason for a decision, and why it would not fit", "requests describe evals --project=example-project --zone=us-central1-a", func(args []string) error {
		project, errProject := a.project()
		zone, errZone := a.zone()
		if err := cmp.Or(errProject, errZone); err != nil {
			return err
		}
		requests, err := a.fetchRequests(berthv1.RequestQuery{Zone: zone, Project: project})
		for _, r := range requests {
			if r.Name == args[0] {
				return a.printOne(r)
			}
		}
		return cmp.Or(err, error(&client.Error{Message: "project " + project + " has no request " + args[0] + " in " + zone}))
	}).zonal().completes("name", a.namesIn("futureReservations"))
}

func (a *app) requestsApprove() *command {
	var approval berthv1.Approval
	cmd := a.command("approve NAME", "Approve a request or its amendment", "requests approve evals --project=example-project --zone=us-central1-a --dry-run", func(args []string) error {
		path, err := a.inProjectZone("requests", args[0], "approve")
		if err != nil {
			return err
		}
		var r berthv1.Request
		if err := a.do(http.MethodPost, path, approval, &r); err != nil {
			return err
		}
		a.notef("Approved %s/%s: %s from %s, as reservation %s.", r.Project, r.Name, plural(r.Count, "host"), r.StartTime, r.Reservation)
		if a.noteEffect(r.Effect); r.OpenEnded {
			a.notef("It has no auto-delete, so it is open-ended: its hosts stay booked after %s, until the reservation is deleted.", r.EndTime)
		}
		return a.printIfAsked(r)
	}).zonal().changes().completes("name", a.namesIn("futureReservations"))
	cmd.Flags().BoolVar(&approval.LoosenDense, "loosen-dense", false, "waive the promise of a dense shape")
	return cmd
}

func (a *app) noteEffect(e *berthv1.Effect) {
	a.notef("Plan: %s.", describePlan(e.Booking.Plan))
	for _, m := range e.Moves {
		a.notef("  moves %s/%s from %s to %s", m.Project, m.Name, describePlan(m.From), describePlan(m.To))
	}
}

func (a *app) requestsDecline() *command {
	var declination berthv1.Declination
	cmd := a.command("decline NAME", "Decline a request or its amendment", "requests decline load-test --project=inference --zone=us-central1-a --reason='Try March.'", func(args []string) error {
		path, err := a.inProjectZone("requests", args[0], "decline")
		if err != nil {
			return err
		}
		var r berthv1.Request
		if err := a.do(http.MethodPost, path, declination, &r); err != nil {
			return err
		}
		a.notef("Declined. %s/%s is now %s.", r.Project, r.Name, r.Status)
		return a.printIfAsked(r)
	}).zonal().changes().completes("name", a.namesIn("futureReservations"))
	cmd.Flags().StringVar(&declination.Reason, "reason", "", "why, for the team to read")
	return cmd
}

// requestsDraft is 'compute future-reservations create' with the defaults of a block of capacity.
func (a *app) requestsDraft() *command {
	cmd := (&compute{a, gce.V1}).requestCreate()
	cmd.Use, cmd.Short = "draft NAME", "Draft a request for a team to submit: dense, specific and deleted at its end, unless told otherwise"
	cmd.Example = "  berth requests draft spring --project=research --zone=us-central1-a --machine-type=a4x-highgpu-4g --total-count=36 --start-time=+60d --duration=14d"
	for name, value := range map[string]string{"deployment-type": "DENSE", "require-specific-reservation": "true", "auto-delete-auto-created-reservations": "true"} {
		flag := cmd.Flags().Lookup(name)
		flag.DefValue = value
		_ = flag.Value.Set(value) // each is of the flag's type
	}
	return cmd
}

func (a *app) bookingsCommand() *cobra.Command {
	var atRisk bool
	list := a.command("list", "List everything that holds capacity", "bookings list --at-risk", func([]string) error {
		return a.listFrom(operator("bookings"), berthv1.BookingQuery{Zone: a.zoneFlag, Project: a.projectFlag, AtRisk: atRisk})
	}).narrows().lists("table(project, name, kind, zone, machineType, count, short, stage, startTime, endTime, plan[].subBlock.list():label=SUB_BLOCKS)")
	list.Flags().BoolVar(&atRisk, "at-risk", false, "list only those that failures have left short, or may")
	return group("bookings", "See, extend and end what holds capacity", cobras(list, a.bookingsExtend("bookings"), a.bookingsEnd("bookings"))...)
}

func (a *app) bookingsExtend(parent string) *command {
	var extension berthv1.Extension
	cmd := a.command("extend NAME", "Extend a running reservation, named by itself or by its request", parent+" extend example-res1 --project=example-project --zone=us-central1-a --end=+200d", func(args []string) error {
		path, err := a.inProjectZone("bookings", args[0], "extend")
		if err := cmp.Or(err, a.readTimes("end")); err != nil {
			return err
		}
		var effect berthv1.Effect
		if err := a.do(http.MethodPost, path, extension, &effect); err != nil {
			return err
		}
		a.notef("Extended %s to %s.", effect.Booking.Name, extension.EndTime)
		a.noteEffect(&effect)
		return a.printIfAsked(effect)
	}).zonal().changes().completes("name", a.namesIn("reservations"))
	cmd.Flags().StringVar(&extension.EndTime, "end", "", "the new end: "+timeHelp)
	return cmd.requires("end")
}

func (a *app) bookingsEnd(parent string) *command {
	return a.command("end NAME", "End a running reservation now, as if its time had come", parent+" end example-res1 --project=example-project --zone=us-central1-a --dry-run", func(args []string) error {
		path, err := a.inProjectZone("bookings", args[0], "end")
		if err != nil {
			return err
		}
		if err := a.confirmf("Reservation %s will be deleted, and its instances may be stopped or deleted.", args[0]); err != nil {
			return err
		}
		return a.tell(http.MethodPost, path, nil, "Ended %s.", args[0])
	}).zonal().changes().completes("name", a.namesIn("reservations"))
}
