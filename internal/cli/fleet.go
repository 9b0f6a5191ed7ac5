package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/wire/berthv1"
)

// narrows adds a --zone that only narrows a list. The default zone does not, so that a list never hides part of the fleet unasked.
func (c *command) narrows() *command {
	c.zonal().Flags().Lookup("zone").Usage = "list only this zone"
	return c
}

// zoneList returns a command that prints a list from /berth/v1.
func (a *app) zoneList(use, short, example, path, usual string) *command {
	return a.command(use, short, example, func([]string) error { return a.listFrom(operator(path), berthv1.InZone{Zone: a.zoneFlag}) }).narrows().lists(usual)
}

func (a *app) fleetCommand() *cobra.Command {
	return group("fleet", "Import hosts, and tell Berth of their health", cobras(
		a.fleetImport(),
		a.command("add-types FILE", "Add machine types to the catalog, from YAML or JSON", "fleet add-types examples/machine-types.yaml", a.addTypes).changes(),
		a.zoneList("list", "List hosts", "fleet list --filter=health=DEGRADED", "hosts", "table(name, zone, cluster, block, subBlock, machineType, health, reservation, instance, standing)"),
		a.serviceStateCommand("drain", "Stop handing hosts out; whoever holds one keeps it", "Drained"),
		a.serviceStateCommand("retire", "Take hosts out of use, and from whoever holds them", "Retired"),
		a.serviceStateCommand("resume", "Return drained or retired hosts to service", "Resumed"),
		a.healthCommand("fail", "Mark hosts, or a sub-block's interconnect, as failed", "fleet fail gb100 'gb[101-102]' --zone=us-central1-a --reason='Xid 79'"),
		a.healthCommand("repair", "Mark hosts, or a sub-block's interconnect, as healthy", "fleet repair --sub-block=rack6 --zone=us-central1-a"),
		a.zoneList("alerts", "List what has failed, is settling or flapping, or is held by the failure cap", "fleet alerts", "alerts", "table(zone, host.default(interconnect), subBlock, state, since, source, reason)"),
	)...)
}

func (a *app) addTypes(args []string) error {
	data, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var result berthv1.Imported
	types, err := catalog.Parse(data)
	if err == nil {
		err = a.do(http.MethodPost, operator("machineTypes"), berthv1.MachineTypes{MachineTypes: types}, &result)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	a.notef("Added %s; %d were already in the catalog.", plural(result.Added, "machine type"), result.Unchanged)
	return a.printIfAsked(result)
}

func (a *app) healthCommand(verb, short, example string) *command {
	var change berthv1.HealthChange
	cmd := a.command(verb+" [HOST...]", short, example, func(args []string) error {
		if change.Hosts = args; len(args)+len(change.SubBlocks) == 0 {
			return usagef("name a HOST, or give --sub-block")
		}
		path, err := a.inZone(verb)
		if err != nil {
			return err
		}
		var outcome berthv1.HealthOutcome
		if err := a.do(http.MethodPost, path, change, &outcome); err != nil {
			return err
		}
		a.notef("Recorded. %s moved, and %d in the zone are short or at risk.", plural(len(outcome.Mended), "booking"), len(outcome.AtRisk))
		for _, b := range outcome.Mended {
			a.notef("  moved    %s/%s: %s", b.Project, b.Name, describePlan(b.Plan))
		}
		for _, b := range outcome.AtRisk {
			a.notef("  at risk  %s/%s: short of %d of %s, from %s", b.Project, b.Name, b.Short, plural(b.Count, "host"), b.StartTime)
		}
		return a.printIfAsked(outcome)
	}).zonal().changes().completes("name", fixed("/berth/v1/hosts"))
	cmd.Flags().StringArrayVar(&change.SubBlocks, "sub-block", nil, "a sub-block whose interconnect is meant")
	if verb == "fail" {
		cmd.Flags().StringVar(&change.Reason, "reason", "", "what is wrong")
	}
	return cmd
}

func describePlan(plan []berthv1.Share) string {
	parts := make([]string, len(plan))
	for i, share := range plan {
		parts[i] = fmt.Sprintf("%d in %s", share.Count, share.SubBlock)
	}
	return strings.Join(parts, ", ")
}

func (a *app) poolsCommand() *cobra.Command {
	const usual = "table(zone, machineType, hosts, failed, forSale, settings.turnaround, settings.leadTime, settings.sparesPerSubBlock:label=RACK_SPARES, " +
		"settings.sparesPerPool:label=POOL_SPARES, settings.settleTime, settings.failureCapPercent:label=FAILURE_CAP)"
	var s berthv1.PoolSettings
	var perSubBlock, perPool, failureCap int
	update := a.command("update MACHINE_TYPE", "Change how a pool is run", "pools update a4x-highgpu-4g --zone=us-central1-a --turnaround=30m --spares-per-pool=4", func(args []string) error {
		s.SparesPerSubBlock, s.SparesPerPool = ifChanged(a, "spares-per-sub-block", &perSubBlock), ifChanged(a, "spares-per-pool", &perPool)
		s.FailureCapPercent = ifChanged(a, "failure-cap", &failureCap)
		path, err := a.inZone("pools", args[0])
		if err := cmp.Or(err, a.readDurations("turnaround", "lead-time", "settle-time", "end-notice", "idle-notice")); err != nil {
			return err
		}
		return a.show(http.MethodPatch, path, s)
	}).zonal().changes().shows(usual).completes("machineType", fixed("/berth/v1/pools"))
	f := update.Flags()
	f.StringVar(&s.Turnaround, "turnaround", "", "how long hosts rest after each booking granted from now on")
	f.StringVar(&s.LeadTime, "lead-time", "", "how long before its start a booking's hosts get names")
	f.IntVar(&perSubBlock, "spares-per-sub-block", 0, "hosts in each sub-block kept from sale, for healing")
	f.IntVar(&perPool, "spares-per-pool", 0, "hosts anywhere in the pool kept from sale, for healing")
	f.StringVar(&s.SettleTime, "settle-time", "", "how long a feed's report must stand before it counts")
	f.StringVar(&s.EndNotice, "end-notice", "", "how long before a reservation's end webhooks are told")
	f.StringVar(&s.IdleNotice, "idle-notice", "", "how long a reservation must be unused before webhooks are told")
	f.IntVar(&failureCap, "failure-cap", 0, "the percentage of the pool that feeds and tenants may fail without an operator")
	return group("pools", "Show and tune pools: a zone's hosts of one machine type", cobras(a.zoneList("list", "List pools", "pools list", "pools", usual), update)...)
}

func (a *app) maintenanceCommand() *cobra.Command {
	const usual = "table(id, zone, status, type, startTime, endTime, pendingHosts:label=PENDING, ongoingHosts:label=ONGOING, hosts, touches[].name.list():label=TOUCHES)"
	var plan berthv1.MaintenancePlan
	schedule := a.command("schedule", "Plan maintenance, and show the bookings it touches", "maintenance schedule --zone=us-central1-a --sub-block=rack9 --start=+7d --end=+7d4h", func([]string) error {
		path, err := a.inZone("maintenance")
		if err := cmp.Or(err, a.readTimes("start", "end")); err != nil {
			return err
		}
		plan.Type = enum(plan.Type)
		for i, reason := range plan.Reasons {
			plan.Reasons[i] = enum(reason)
		}
		var m berthv1.Maintenance
		if err := a.do(http.MethodPost, path, plan, &m); err != nil {
			return err
		}
		a.notef("It touches %s.", plural(len(m.Touches), "booking"))
		for _, b := range m.Touches {
			a.notef("  %s/%s: %d of %s", b.Project, b.Name, b.Touched, plural(b.Count, "host"))
		}
		return a.printOne(m)
	}).zonal().changes().shows(usual)
	f := schedule.Flags()
	f.StringArrayVar(&plan.Hosts, "hosts", nil, "a list of hosts, such as gpu[001-004],gpu018")
	f.StringVar(&plan.SubBlock, "sub-block", "", "a sub-block, with its interconnect")
	f.StringVar(&plan.Block, "block", "", "a block, with its interconnects")
	f.StringVar(&plan.StartTime, "start", "", "when it starts: "+timeHelp)
	f.StringVar(&plan.EndTime, "end", "", "when it ends")
	f.StringVar(&plan.Type, "type", "SCHEDULED", "SCHEDULED or UNSCHEDULED")
	f.StringSliceVar(&plan.Reasons, "reasons", nil, "Google's reasons, such as PLANNED_UPDATE or FAILURE_GPU")
	schedule.requires("start", "end").MarkFlagsOneRequired("hosts", "sub-block", "block")
	schedule.MarkFlagsMutuallyExclusive("hosts", "sub-block", "block")
	cancel := a.command("cancel ID", "Cancel maintenance, or end it early", "maintenance cancel m-1a2b3c4d --zone=us-central1-a", func(args []string) error {
		path, err := a.inZone("maintenance", args[0])
		if err != nil {
			return err
		}
		return a.tell(http.MethodDelete, path, nil, "Cancelled maintenance %s.", args[0])
	}).zonal().changes().completes("id", fixed("/berth/v1/maintenance"))
	return group("maintenance", "Plan maintenance", cobras(schedule, a.zoneList("list", "List pending and ongoing maintenance", "maintenance list", "maintenance", usual), cancel)...)
}

// enum spells a flag's value as the API does: reservation-bound becomes RESERVATION_BOUND.
func enum(value string) string { return strings.ToUpper(strings.ReplaceAll(value, "-", "_")) }
