package cli

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) checkCommand() *cobra.Command {
	var repair bool
	const example = "check\ncheck --repair --dry-run"
	cmd := a.command("check", "Audit the guarantees, in memory and in the database", example, func([]string) error {
		switch {
		case repair:
			return a.repairLedger()
		case a.dryRun:
			return usagef("--dry-run goes with --repair; a check changes nothing")
		}
		result, err := a.check()
		if err == nil {
			err = a.printIfAsked(result)
		}
		if err != nil {
			return err
		}
		return a.verdict(result)
	})
	cmd.Flags().BoolVar(&repair, "repair", false, "first close, reopen or correct the ledger's accounts that disagree with the records")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show what --repair would do, and change nothing")
	return cmd.Command
}

func (a *app) check() (result berthv1.CheckResult, err error) {
	err = a.do(http.MethodGet, operator("check"), nil, &result)
	return result, err
}

func (a *app) verdict(result berthv1.CheckResult) error {
	if len(result.Breaches) > 0 {
		return fmt.Errorf("the guarantees do not hold:\n%s", strings.Join(result.Breaches, "\n"))
	}
	a.notef("The guarantees hold.")
	return nil
}

func (a *app) repairLedger() error {
	var repaired berthv1.RepairResult
	if err := a.do(http.MethodPost, operator("check", "repair"), nil, &repaired); err != nil {
		return err
	}
	for _, r := range repaired.Repairs {
		a.notef("%s: %s as of %s.", r.Problem, strings.ToLower(r.Action), r.From)
	}
	if len(repaired.Repairs) == 0 {
		a.notef("The ledger needs no repair.")
	}
	if err := a.printIfAsked(repaired); err != nil || a.dryRun {
		return err
	}
	result, err := a.check()
	if err != nil {
		return err
	}
	return a.verdict(result)
}

func (a *app) clockCommand() *cobra.Command {
	const usual = "value(time)"
	return group("clock", "Read the server's clock, or move a sandbox's", cobras(
		a.command("show", "Print the time", "clock show", func([]string) error { return a.show(http.MethodGet, operator("clock"), nil) }).shows(usual),
		a.command("set TIME", "Move the clock forward to a time, and run all that falls due", "clock set 2027-02-01T00:00:00Z", func(args []string) error {
			t, err := parseTime(args[0], a.serverNow)
			if err != nil {
				return err
			}
			return a.show(http.MethodPost, operator("clock"), berthv1.ClockMove{Time: t.Format(time.RFC3339Nano)})
		}).shows(usual),
		a.command("advance DURATION", "Move the clock forward, and run all that falls due", "clock advance 1d12h", func(args []string) error {
			d, err := parseDuration(args[0])
			if err != nil {
				return err
			}
			return a.show(http.MethodPost, operator("clock"), berthv1.ClockMove{Advance: timeline.FormatDuration(d)})
		}).shows(usual),
	)...)
}
