package cli

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/berthv1"
	"github.com/berth/berth/internal/timeline"
)

func (a *app) checkCommand() *cobra.Command {
	return a.command("check", "Audit the guarantees, in memory and in the database", "check", func([]string) error {
		var result berthv1.CheckResult
		if err := a.do(http.MethodGet, operator("check"), nil, &result); err != nil {
			return err
		}
		if err := a.printIfAsked(result); err != nil {
			return err
		}
		if len(result.Breaches) > 0 {
			return fmt.Errorf("the guarantees do not hold:\n%s", strings.Join(result.Breaches, "\n"))
		}
		a.notef("The guarantees hold.")
		return nil
	}).Command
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
