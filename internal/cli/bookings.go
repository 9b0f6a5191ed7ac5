package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) bookingsCommand() *command {
	return group("bookings", "See, extend, shrink, end, lend and give what holds capacity", append(a.givingCommands(),
		a.bookingsList(),
		a.bookingsExtend("bookings"),
		a.bookingsShrink(),
		a.bookingsEnd(),
		a.bookingsLend(),
		a.bookingsKeep(),
		a.bookingsReportHost(),
		a.endpoint(endpoint{
			Use:     "shared",
			Short:   "List the reservations that other projects share with yours",
			Example: "bookings shared --project=inference",
			Call:    "GET projects/{project}/sharedReservations",
			Table:   "table(owner, name, zone, machineType, count, available, startTime, endTime)",
		}),
	)...)
}

func (a *app) bookingsReportHost() *command {
	var report berthv1.HostReport
	about := help{
		Use:     "report-host NAME",
		Short:   "Report one of a running reservation's hosts as faulty",
		Example: "bookings report-host example-res1 --zone=us-central1-a --host=gb018 --reason='GPU 2 has ECC errors.' --dry-run",
	}
	run := func(args []string) error {
		return a.tell(http.MethodPost, a.inProjectZone("bookings", args[0], "reportHost"), report, "Reported the host. It counts as failed until it is repaired.")
	}
	cmd := a.command(about, run).changesNamed("reservations")
	cmd.Flags().StringVar(&report.Host, "host", "", "its id, or its name in the scheduler")
	cmd.Flags().StringVar(&report.Reason, "reason", "", "what you saw")
	return cmd.requires("host")
}

const bookingTable = "table(project, name, kind, zone, machineType, count, short, stage, " +
	"startTime, endTime, plan[].subBlock.list():label=SUB_BLOCKS, delivery, deliveryCause:label=CAUSE)"

var bookingColumns = []column[berthv1.Booking]{
	{"loosened.yesno(yes, '')", func(b berthv1.Booking) bool { return b.Loosened }},
	{"lendNotice, lentGpus", func(b berthv1.Booking) bool { return b.LendNotice != "" }},
	{"bookedBy", func(b berthv1.Booking) bool { return strings.Contains(b.BookedBy, ":") }},
	{"risk", func(b berthv1.Booking) bool { return b.Risk != "" }},
	{"releaseTime", func(b berthv1.Booking) bool { return b.ReleaseTime != "" }},
}

func (a *app) bookingsList() *command {
	var atRisk bool
	about := help{
		Use:     "list",
		Short:   "List what holds capacity: everyone's for an operator, and otherwise your project's",
		Example: "bookings list --at-risk",
	}
	run := func([]string) error {
		query := berthv1.BookingQuery{Zone: a.zoneFlag, Project: a.projectFlag, AtRisk: atRisk}
		bookings, err := fetchOwnOrAll[berthv1.Booking](a, "bookings", query, berthv1.InZone{Zone: query.Zone})
		if err != nil {
			return err
		}
		bookings = slices.DeleteFunc(bookings, func(b berthv1.Booking) bool { return atRisk && b.Short == 0 && b.Risk == "" })
		return printWithColumns(a, bookings, bookingTable, bookingColumns...)
	}
	cmd := a.command(about, run).narrows().lists(bookingTable)
	cmd.Flags().BoolVar(&atRisk, "at-risk", false, "list only those that are short of hosts, or may be")
	return cmd
}

// changesNamed marks a command that changes one of the project's reservations or futureReservations, which its argument names.
func (c *command) changesNamed(collection string) *command {
	return c.needsProjectZone().changes().completes("name", c.app.namesIn(collection))
}

// changeBooking is post for a change whose effect on the calendar follows what describe says.
func (a *app) changeBooking(path string, in any, describe func(berthv1.Effect)) error {
	return post(a, path, in, func(effect berthv1.Effect) {
		describe(effect)
		a.noteEffect(&effect)
	})
}

func (a *app) bookingsExtend(parent string) *command {
	var extension berthv1.Extension
	var wait time.Duration
	about := help{
		Use:     "extend NAME",
		Short:   "Extend a reservation, named by itself or by its request",
		Example: "bookings extend example-res1 --project=example-project --zone=us-central1-a --end=+200d",
	}
	names := "reservations"
	if parent == "requests" {
		about.Short, names = "Move the end of an approved request later", "futureReservations"
		about.Example = "requests extend fine-tune --project=example-project --zone=us-central1-a --by=1d"
	}
	run := func(args []string) error {
		return a.changeBooking(a.inProjectZone(parent, args[0], "extend"), extension, func(effect berthv1.Effect) {
			if effect.WaitingRequest != "" {
				a.notef("There is room. The extension waits for an operator's approval, as request %s.", effect.WaitingRequest)
				a.notef("To take it back: berth requests withdraw %s", effect.WaitingRequest)
			} else {
				a.noteExtension(effect, cmp.Or(extension.EndTime, effect.Booking.EndTime), wait, func(sentence string) string { return sentence })
			}
		})
	}
	cmd := a.command(about, run).changesNamed(names).times("end").durations("by")
	cmd.Flags().StringVar(&extension.EndTime, "end", "", "the new end: "+timeHelp)
	cmd.Flags().StringVar(&extension.By, "by", "", "how much later than now planned it ends, such as 12h or 2d")
	cmd.Flags().DurationVar(&wait, "wait", time.Minute, "the longest to wait for the scheduler to have the new end")
	cmd.MarkFlagsOneRequired("end", "by")
	cmd.MarkFlagsMutuallyExclusive("end", "by")
	return cmd
}

// noteExtension says that a booking is extended only once its scheduler, which stops its jobs at the end that it has, knows that.
func (a *app) noteExtension(effect berthv1.Effect, end string, wait time.Duration, reword func(string) string) {
	b, end := effect.Booking, reword(end)
	interval, _ := timeline.ParseDuration(cmp.Or(effect.SyncInterval, "0s")) // the server wrote it
	if a.dryRun || b.HeldUntil == "" {
		a.notef("Extended %s to %s.", b.Name, end)
		return
	}
	if 0 < interval && interval <= wait {
		// The pass that is under way may have read the old end.
		b = a.awaitHeld(b, min(wait, 2*interval+5*time.Second))
	} else if wait > 0 {
		b = a.awaitHeld(b, min(wait, 500*time.Millisecond)) // no pass is due in time, but one may just have come
	}
	if b.HeldUntil == b.EndTime {
		a.notef("Extended %s to %s.", b.Name, end)
		return
	}
	a.notef("Berth has booked %s until %s, but the scheduler does not have that yet.", b.Name, end)
	a.warn(reword("Unless its sync passes that on in time, the scheduler gives up the hosts at " + b.HeldUntil + ", and may then stop their jobs."))
	a.notef("To see the end that it has: berth bookings list --project=%s --filter=name=%s --format='value(heldUntil)'", b.Project, b.Name)
}

// awaitHeld returns a booking as it is once its scheduler has its end, or as it was last seen when the time is up.
func (a *app) awaitHeld(b berthv1.Booking, wait time.Duration) berthv1.Booking {
	ctx, cancel := context.WithTimeout(a.cmd.Context(), wait)
	defer cancel()
	for pause := 100 * time.Millisecond; b.HeldUntil != b.EndTime; pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return b
		case <-time.After(pause):
		}
		all, err := fetchOwnOrAll[berthv1.Booking](a, "bookings", berthv1.BookingQuery{Zone: b.Zone, Project: b.Project}, berthv1.InZone{Zone: b.Zone})
		i := slices.IndexFunc(all, func(o berthv1.Booking) bool { return o.Name == b.Name && o.Kind == b.Kind && o.HeldUntil != "" })
		if err != nil || i < 0 {
			return b
		}
		b = all[i]
	}
	return b
}

func (a *app) bookingsShrink() *command {
	var shrinking berthv1.Shrinking
	about := help{
		Use:     "shrink NAME",
		Short:   "Give back some of a reservation's hosts, idle ones first",
		Example: "bookings shrink example-res1 --project=example-project --zone=us-central1-a --count=16 --dry-run",
	}
	run := func(args []string) error {
		return a.changeBooking(a.inProjectZone("bookings", args[0], "shrink"), shrinking, func(effect berthv1.Effect) {
			a.notef("Shrunk %s to %s.", effect.Booking.Name, plural(effect.Booking.Count, unitOf(effect.Booking)))
		})
	}
	cmd := a.command(about, run).changesNamed("reservations")
	cmd.Flags().IntVar(&shrinking.Count, "count", 0, "how many hosts or slices to keep")
	cmd.Flags().StringVar(&shrinking.Reason, "reason", "", reasonHelp)
	return cmd.requires("count")
}

func (a *app) bookingsEnd() *command {
	about := help{
		Use:     "end NAME",
		Short:   "Give back all that is left of a reservation, started or not",
		Example: "bookings end example-res1 --project=example-project --zone=us-central1-a --dry-run",
	}
	run := func(args []string) error {
		return a.end("bookings", args[0], "Reservation %s will be deleted, and its instances, jobs and pods may be stopped or deleted.", "Ended %s.")
	}
	return a.command(about, run).changesNamed("reservations").takesReason()
}

const reasonHelp = "why; it is audited, and told to whoever booked it"

// takesReason adds the flag that end reads.
func (c *command) takesReason() *command {
	c.Flags().String("reason", "", reasonHelp)
	return c
}

func (a *app) ending() berthv1.Ending {
	reason, _ := a.cmd.Flags().GetString("reason") // a command without the flag gives none
	return berthv1.Ending{Reason: reason}
}

// end ends a booking or a request, once the user has agreed to the loss.
func (a *app) end(collection, name, loss, done string) error {
	if err := a.confirmf(loss, name); err != nil {
		return err
	}
	var outcome berthv1.Warnings
	if err := a.do(http.MethodPost, a.inProjectZone(collection, name, "end"), a.ending(), &outcome); err != nil {
		return err
	}
	a.warn(outcome.Warnings...)
	a.notef(done, name)
	a.noteCost(outcome.Cost)
	return nil
}

func unitOf(b berthv1.Booking) string {
	if b.SlicesPerHost > 0 {
		return "slice"
	}
	return "host"
}
