package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/wire/gce"
)

// level is a reservation, a block or a sub-block, each of which the flags name within the one before.
type level int

const (
	reservationLevel level = iota
	blockLevel
	subBlockLevel
)

var levels = [...]struct{ command, collection, flag, example, fullView string }{
	{"compute reservations", "reservations", "", " example-res2 --zone=us-central1-a", ""},
	{"compute reservations blocks", "reservationBlocks", "block-name", " example-res2 --zone=us-central1-a --block-name=example-res2-block-0001", "FULL"},
	{"compute reservations sub-blocks", "reservationSubBlocks", "sub-block-name",
		" example-res2 --zone=us-central1-a --block-name=example-res2-block-0001 --sub-block-name=example-res2-block-0001-subblock-0001", "SUB_BLOCK_VIEW_FULL"},
}

// at adds the flags that name something at a level.
func (c *compute) at(l level, cmd *command) *command {
	cmd.zonal().completes("name", c.namesIn("reservations"))
	for above := blockLevel; above <= l; above++ {
		flag := levels[above].flag
		cmd.Flags().String(flag, "", "the "+strings.TrimSuffix(flag, "-name")+"'s name")
		_ = cmd.requires(flag).RegisterFlagCompletionFunc(flag, c.completeFrom("name", func() (string, error) {
			return c.levelPath(above-1, c.cmd.Flags().Arg(0), levels[above].collection)
		}))
	}
	return cmd
}

// levelPath returns a path under what the argument and the flags name.
func (c *compute) levelPath(l level, reservation string, below ...string) (string, error) {
	var parts []string
	for above := blockLevel; above <= l; above++ {
		name, _ := c.cmd.Flags().GetString(levels[above].flag) // at has added it
		parts = append(parts, levels[above].collection, name)
	}
	return c.resource("reservations", reservation, append(parts, below...)...)
}

// partCommands returns list and describe for blocks or sub-blocks.
func (c *compute) partCommands(l level) []*command {
	this := levels[l]
	list := c.command("list RESERVATION", "List them", this.command+" list"+levels[l-1].example, func(args []string) error {
		return c.listAt(c.levelPath(l-1, args[0], this.collection))
	}).lists("yaml").paged()
	var view string
	describe := c.command("describe RESERVATION", "Show one", this.command+" describe"+this.example+" --full-view=BLOCK_VIEW_FULL", func(args []string) error {
		path, err := c.levelPath(l, args[0])
		switch strings.TrimPrefix(strings.TrimPrefix(enum(view), "SUB_"), "BLOCK_VIEW_") {
		case "FULL":
			path = withQuery(path, "view", this.fullView)
		case "", "BASIC", "UNSPECIFIED":
		default:
			return usagef("--full-view must be BLOCK_VIEW_FULL or BLOCK_VIEW_BASIC")
		}
		return c.showAt(path, err)
	})
	describe.Flags().StringVar(&view, "full-view", "", "BLOCK_VIEW_FULL adds a block's instances, with their topology")
	return []*command{c.at(l-1, list), c.at(l, describe)}
}

// levelCommands returns the commands that all three levels have.
func (c *compute) levelCommands(l level) []*command {
	var scope string
	maintain := c.command("perform-maintenance RESERVATION", "Start pending maintenance now", levels[l].command+" perform-maintenance"+levels[l].example+" --dry-run", func(args []string) error {
		path, err := c.levelPath(l, args[0], "performMaintenance")
		if err != nil {
			return err
		}
		wire := cmp.Or(map[string]string{"RUNNING": "RUNNING_VMS", "UNUSED": "UNUSED_CAPACITY"}[enum(scope)], enum(scope))
		return c.apply("Updated", step{http.MethodPost, path, gce.ReservationsPerformMaintenanceRequest{MaintenanceScope: wire}})
	}).changes().shows("none")
	if l != subBlockLevel {
		maintain.Flags().StringVar(&scope, "scope", "all", "all, running or unused hosts")
	}
	commands := append(c.policyCommands(levels[l].command, " RESERVATION", levels[l].example, func(a *app, args []string, replacement *policy) (p policy, err error) {
		method, verb, body := http.MethodGet, "getIamPolicy", any(nil)
		if replacement != nil {
			method, verb, body = http.MethodPost, "setIamPolicy", map[string]*policy{"policy": replacement}
		}
		path, err := c.levelPath(l, args[0], verb)
		if err == nil {
			err = a.do(method, path, body, &p)
		}
		return p, err
	}), maintain)
	for _, cmd := range commands {
		c.at(l, cmd)
	}
	return commands
}

func (c *compute) reportSubBlock() *command {
	var body gce.ReservationSubBlocksReportFaultyRequest
	var reasons []string
	example := levels[subBlockLevel].command + " report-subblock-as-faulty" + levels[subBlockLevel].example + " --failure-component=NVLINK_SWITCH --fault-reasons=behavior=SWITCH_FAILURE --dry-run"
	cmd := c.command("report-subblock-as-faulty RESERVATION", "Report a sub-block's interconnect, or its hosts, as faulty", example, func(args []string) (err error) {
		path, errPath := c.levelPath(subBlockLevel, args[0], "reportFaulty")
		body.FaultReasons, err = faultReasons(reasons, func(behavior, description string) gce.ReservationSubBlocksReportFaultyRequestFaultReason {
			return gce.ReservationSubBlocksReportFaultyRequestFaultReason{Behavior: behavior, Description: description}
		})
		if err := cmp.Or(errPath, err); err != nil {
			return err
		}
		body.DisruptionSchedule, body.FailureComponent = enum(body.DisruptionSchedule), enum(body.FailureComponent)
		return c.apply("Updated", step{http.MethodPost, path, body})
	}).changes().shows("none")
	cmd.Flags().StringVar(&body.FailureComponent, "failure-component", "", "NVLINK_SWITCH or MULTIPLE_FAULTY_HOSTS")
	addFaultFlags(cmd, &body.DisruptionSchedule, &reasons)
	return c.at(subBlockLevel, cmd.requires("failure-component"))
}

func addFaultFlags(cmd *command, schedule *string, reasons *[]string) {
	cmd.Flags().StringVar(schedule, "disruption-schedule", "IMMEDIATE", "when instances may be disrupted: only IMMEDIATE")
	cmd.Flags().StringArrayVar(reasons, "fault-reasons", nil, "what was seen: behavior=PERFORMANCE,description=TEXT")
}
