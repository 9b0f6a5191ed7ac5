package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func bookingPath(h berthv1.Holding, action string) string {
	return operator("projects", h.Project, "zones", h.Zone, "bookings", h.Name, action)
}

func (a *app) extendCommand() *command {
	var extension berthv1.Extension
	about := help{Use: "extend NAME", Short: "Keep a booking longer", Example: "extend example-res1 --by=2h --dry-run"}
	run := func(args []string) error {
		h, err := a.granted(args[0])
		if err != nil {
			return err
		}
		a.projectFlag = h.Project // the wait for the scheduler reads its bookings
		var effect berthv1.Effect
		if err := a.do(http.MethodPost, bookingPath(h, "extend"), extension, &effect); err != nil {
			return a.explainExtension(h, err)
		}
		if effect.WaitingRequest != "" {
			a.notef("There is room, but %s still ends at %s until an operator approves the extension.", h.Name, plain(h.EndTime))
		} else {
			a.noteExtension(effect, effect.Booking.EndTime, time.Minute, plain)
		}
		a.warnPlainly(effect.Warnings)
		a.noteCost(effect.Cost)
		return a.printIfAsked(effect)
	}
	cmd := a.command(about, run).zonal().changes().completes("name", fixed(operator("status")))
	cmd.checking(func() error { return a.checkUnits("by") }).durations("by").times("end")
	cmd.Flags().StringVar(&extension.By, "by", "", "how much longer: 2h, 1d, or as in Slurm, 2:00:00")
	cmd.Flags().StringVar(&extension.EndTime, "end", "", "the new end: "+timeHelp)
	cmd.MarkFlagsOneRequired("end", "by")
	cmd.MarkFlagsMutuallyExclusive("end", "by")
	return cmd
}

// explainExtension gives the latest end that would work, as a command to copy.
func (a *app) explainExtension(h berthv1.Holding, err error) error {
	refusal := client.AsError(err)
	if refusal == nil || refusal.Kind != problem.KindCapacity || refusal.Shortfall == nil {
		return refusedChange(h, err)
	}
	latest := gce.UTC(refusal.Shortfall.LatestEnd)
	if latest <= h.EndTime {
		return fmt.Errorf("%s cannot be extended: there is no room for %s after %s; 'berth book' finds another time", h.Name, h.Size, plain(h.EndTime))
	}
	line := shell.Join(slices.Concat([]string{"berth", "extend", h.Name, "--end=" + typedTime(latest)}, a.placeFlags())...)
	return fmt.Errorf("%s cannot be extended beyond %s, since there is no room after that. This would work:\n  %s", h.Name, plain(latest), line)
}

func (a *app) endCommand() *command {
	about := help{Use: "end NAME", Short: "Give back what is left of a booking, or stop waiting for one", Example: "end example-res1 --dry-run"}
	run := func(args []string) error {
		h, err := a.holding(args[0])
		if err != nil {
			return err
		}
		if isOver(h) {
			return fmt.Errorf("%s is over already", h.Name)
		}
		whose := ""
		if person := iam.NameOf(h.BookedBy); !h.Own && person != "" {
			whose = ", which " + person + " booked"
		}
		if err := a.confirmf("This gives back %s%s, and any job that runs on %s is stopped.", h.Size, whose, h.Name); err != nil {
			return err
		}
		var outcome berthv1.Warnings
		if err := a.do(http.MethodPost, bookingPath(h, "end"), a.ending(), &outcome); err != nil {
			return refusedChange(h, err)
		}
		a.warnPlainly(outcome.Warnings)
		a.notef("Ended %s, which had %s.", h.Name, h.Size)
		if h.Run != nil && h.Run.Slurm != nil {
			a.notef("A job that waits for it stays in the queue until you cancel it with scancel.")
		}
		a.noteCost(outcome.Cost)
		return nil
	}
	return a.command(about, run).zonal().changes().takesReason().completes("name", fixed(operator("status")))
}

// refusedChange is plainError for a change to a booking, which may be a colleague's.
func refusedChange(h berthv1.Holding, err error) error {
	if person := iam.NameOf(h.BookedBy); !h.Own && client.StatusOf(err) == http.StatusForbidden && client.AsError(err).Kind == problem.KindDenied {
		return fmt.Errorf("%s booked %s, so only they or an owner of project %s can change it", cmp.Or(person, "an operator"), h.Name, h.Project)
	}
	return plainError(err, h.Project)
}
