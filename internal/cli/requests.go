package cli

import (
	"cmp"

	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func (a *app) requestsCommand() *command {
	const fineTune = " fine-tune --project=example-project --zone=us-central1-a"
	return group("requests", "Follow future reservations, and decide on them",
		a.requestsList(),
		a.requestsDescribe(),
		a.requestsApprove(),
		a.requestsDecline(),
		a.endpoint(endpoint{
			Use:     "withdraw NAME",
			Short:   "Take back an amendment or an extension that is in review, and keep what was approved",
			Example: "compute future-reservations update" + fineTune + " --total-count=72\nrequests withdraw" + fineTune,
			Call:    "POST projects/{project}/zones/{zone}/requests/{name}/withdraw",
			Done:    "Withdrew the amendment or extension of {name}.",
		}).completes("name", a.namesIn("futureReservations")),
		a.requestsDraft(),
		a.bookingsExtend("requests"),
		a.requestsEnd(),
	)
}

// fetchRequests gets every project's requests for an operator, and otherwise the caller's own project's.
func (a *app) fetchRequests(query berthv1.RequestQuery) ([]berthv1.Request, error) {
	if query.Waiting {
		return fetchOwnOrAll[berthv1.Request](a, "requests", query, nil)
	}
	return fetchOwnOrAll[berthv1.Request](a, "requests", query, berthv1.OwnRequestQuery{Zone: query.Zone, Name: query.Name})
}

const requestTable = "table(project, name, zone, machineType, count, dense.yesno(yes, ''), startTime, endTime, " +
	"openEnded.yesno(yes, ''), status, fits, effect.moves[].name.list():label=MOVES)"

func (a *app) requestsList() *command {
	var waiting bool
	about := help{
		Use:     "list",
		Short:   "List requests, with whether each waiting one fits and what approving it would move",
		Example: "requests list --waiting",
	}
	run := func([]string) error {
		requests, err := a.fetchRequests(berthv1.RequestQuery{Zone: a.zoneFlag, Project: a.projectFlag, Waiting: waiting})
		if err != nil {
			return err
		}
		return printWithColumns(a, requests, requestTable,
			column[berthv1.Request]{"waitlistPlace:label=PLACE, likelyStartTime", func(r berthv1.Request) bool { return r.WaitlistPlace > 0 }},
			column[berthv1.Request]{"extends", func(r berthv1.Request) bool { return r.Extends != "" }},
			column[berthv1.Request]{"seriesRule", func(r berthv1.Request) bool { return r.SeriesRule != "" }},
		)
	}
	cmd := a.command(about, run).narrows().lists(requestTable)
	cmd.Flags().BoolVar(&waiting, "waiting", false, "list only those that need a decision")
	return cmd
}

func (a *app) requestsDescribe() *command {
	about := help{
		Use:     "describe NAME",
		Short:   "Show a request with its history, the reason for a decision, and why it would not fit",
		Example: "requests describe evals --project=example-project --zone=us-central1-a",
	}
	run := func(args []string) error {
		project, zoneName := a.optionalProject(), a.optionalZone()
		requests, err := a.fetchRequests(berthv1.RequestQuery{Zone: zoneName, Project: project, Name: args[0]})
		for _, r := range requests {
			if r.Name == args[0] {
				return a.printOne(r)
			}
		}
		return cmp.Or(err, error(&client.Error{Message: "project " + project + " has no request " + args[0] + " in " + zoneName}))
	}
	return a.command(about, run).needsProjectZone().completes("name", a.namesIn("futureReservations"))
}

func (a *app) requestsApprove() *command {
	var approval berthv1.Approval
	about := help{
		Use:     "approve NAME",
		Short:   "Approve a request or its amendment",
		Example: "requests approve evals --project=example-project --zone=us-central1-a --dry-run",
	}
	run := func(args []string) error {
		return post(a, a.inProjectZone("requests", args[0], "approve"), approval, a.noteApproval)
	}
	cmd := a.command(about, run).changesNamed("futureReservations")
	cmd.Flags().BoolVar(&approval.LoosenDense, "loosen-dense", false, "waive the promise of a dense shape")
	return cmd
}

func (a *app) noteApproval(r berthv1.Request) {
	switch {
	case r.WaitlistPlace > 0:
		a.notef("Approved %s/%s. There is no room yet, so it is number %d on the waitlist.", r.Project, r.Name, r.WaitlistPlace)
	case r.Effect == nil:
		a.notef("Approved series %s/%s, but its date %s is %s. %s", r.Project, r.Series, r.Name, r.Status, r.Reason)
	case r.Extends != "":
		a.notef("Approved %s/%s: reservation %s is extended to %s.", r.Project, r.Name, r.Extends, r.EndTime)
	default:
		a.notef("Approved %s/%s: %s from %s, as reservation %s.", r.Project, r.Name, plural(r.Count, "host"), r.StartTime, r.Reservation)
	}
	if r.Effect != nil {
		a.noteEffect(r.Effect)
	}
	if r.OpenEnded {
		a.notef("It has no auto-delete, so it is open-ended: its hosts stay booked after %s, until the reservation is deleted.", r.EndTime)
	}
}

func (a *app) noteEffect(e *berthv1.Effect) {
	if len(e.Booking.Plan) > 0 {
		a.notef("Plan: %s.", describePlan(e.Booking.Plan))
	}
	for _, m := range e.Moves {
		a.notef("  moves %s/%s from %s to %s", m.Project, m.Name, describePlan(m.From), describePlan(m.To))
	}
	a.noteCost(e.Cost)
	a.warn(e.Warnings...)
}

func (a *app) noteCost(cost float64) {
	if sentence := (limits.Quote{Cost: cost}).String(); sentence != "" {
		a.notef("%s", sentence)
	}
}

func (a *app) requestsDecline() *command {
	var declination berthv1.Declination
	about := help{
		Use:     "decline NAME",
		Short:   "Decline a request or its amendment",
		Example: "requests decline load-test --project=inference --zone=us-central1-a --reason='Try March.'",
	}
	run := func(args []string) error {
		return post(a, a.inProjectZone("requests", args[0], "decline"), declination, func(r berthv1.Request) {
			a.notef("Declined. %s/%s is now %s.", r.Project, r.Name, r.Status)
		})
	}
	cmd := a.command(about, run).changesNamed("futureReservations")
	cmd.Flags().StringVar(&declination.Reason, "reason", "", "why, for the team to read")
	return cmd
}

func (a *app) requestsEnd() *command {
	about := help{
		Use:     "end NAME",
		Short:   "Cancel a request that has not started, even a locked one",
		Example: "requests end evals --project=example-project --zone=us-central1-a --dry-run",
	}
	run := func(args []string) error {
		return a.end("requests", args[0], "Request %s will be cancelled, and any hosts that are booked for it given back.", "Cancelled request %s.")
	}
	return a.command(about, run).changesNamed("futureReservations").takesReason()
}

// requestsDraft is 'compute future-reservations create' with the defaults of a block of capacity.
func (a *app) requestsDraft() *command {
	cmd := (&compute{a, gce.V1}).requestCreate()
	cmd.Use = "draft NAME"
	cmd.Short = "Draft a request for a team to submit: dense, specific and deleted at its end, unless told otherwise"
	cmd.Example = "  berth requests draft spring --project=research --zone=us-central1-a --machine-type=a4x-highgpu-4g " +
		"--total-count=36 --start-time=+60d --duration=14d"
	defaults := map[string]string{
		"deployment-type":                       "DENSE",
		"require-specific-reservation":          "true",
		"auto-delete-auto-created-reservations": "true",
	}
	for name, value := range defaults {
		flag := cmd.Flags().Lookup(name)
		flag.DefValue = value
		_ = flag.Value.Set(value) // each is of the flag's type
	}
	return cmd
}
