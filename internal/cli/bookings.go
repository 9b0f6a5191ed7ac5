package cli

import (
	"cmp"
	"net/http"

	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) bookingsCommand() *command {
	return group("bookings", "See, extend and end what holds capacity",
		a.bookingsList(),
		a.bookingsExtend("bookings"),
		a.bookingsEnd("bookings"),
	)
}

func (a *app) bookingsList() *command {
	var atRisk bool
	about := help{
		Use:     "list",
		Short:   "List everything that holds capacity",
		Example: "bookings list --at-risk",
	}
	run := func([]string) error {
		return a.listFrom(operator("bookings"), berthv1.BookingQuery{Zone: a.zoneFlag, Project: a.projectFlag, AtRisk: atRisk})
	}
	const usual = "table(project, name, kind, zone, machineType, count, short, stage, " +
		"startTime, endTime, plan[].subBlock.list():label=SUB_BLOCKS, delivery, deliveryCause:label=CAUSE)"
	cmd := a.command(about, run).narrows().lists(usual)
	cmd.Flags().BoolVar(&atRisk, "at-risk", false, "list only those that failures have left short, or may")
	return cmd
}

func (a *app) bookingsExtend(parent string) *command {
	var extension berthv1.Extension
	about := help{
		Use:     "extend NAME",
		Short:   "Extend a running reservation, named by itself or by its request",
		Example: parent + " extend example-res1 --project=example-project --zone=us-central1-a --end=+200d",
	}
	run := func(args []string) error {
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
	}
	cmd := a.command(about, run).zonal().changes().completes("name", a.namesIn("reservations"))
	cmd.Flags().StringVar(&extension.EndTime, "end", "", "the new end: "+timeHelp)
	return cmd.requires("end")
}

func (a *app) bookingsEnd(parent string) *command {
	about := help{
		Use:     "end NAME",
		Short:   "End a running reservation now, as if its time had come",
		Example: parent + " end example-res1 --project=example-project --zone=us-central1-a --dry-run",
	}
	run := func(args []string) error {
		path, err := a.inProjectZone("bookings", args[0], "end")
		if err != nil {
			return err
		}
		const loss = "Reservation %s will be deleted, and its instances, jobs and pods may be stopped or deleted."
		if err := a.confirmf(loss, args[0]); err != nil {
			return err
		}
		var outcome berthv1.Warnings
		if err := a.do(http.MethodPost, path, nil, &outcome); err != nil {
			return err
		}
		a.warn(outcome.Warnings...)
		a.notef("Ended %s.", args[0])
		return nil
	}
	return a.command(about, run).zonal().changes().completes("name", a.namesIn("reservations"))
}
