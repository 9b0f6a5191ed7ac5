package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) checkCommand() *command {
	var repair bool
	about := help{
		Use:     "check",
		Short:   "Audit the guarantees, in memory and in the database",
		Example: "check\ncheck --repair --dry-run",
	}
	run := func([]string) error {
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
	}
	cmd := a.command(about, run)
	cmd.Flags().BoolVar(&repair, "repair", false, "first close, reopen or correct the ledger's accounts that disagree with the records")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show what --repair would do, and change nothing")
	return cmd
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
