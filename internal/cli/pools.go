package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/wire/berthv1"
)

const poolTable = "table(zone, machineType, hosts, failed, forSale, settings.turnaround, settings.leadTime, " +
	"settings.sparesPerSubBlock:label=RACK_SPARES, settings.sparesPerPool:label=POOL_SPARES, " +
	"settings.settleTime, settings.failureCapPercent:label=FAILURE_CAP, settings.clearAfter)"

func (a *app) poolsCommand() *command {
	return group("pools", "Show and tune pools: a zone's hosts of one machine type",
		a.zoneList("pools", "List pools", "pools list", poolTable),
		a.poolsUpdate(),
	)
}

func (a *app) poolsUpdate() *command {
	var s berthv1.PoolSettings
	var perSubBlock, perPool, failureCap int
	about := help{
		Use:     "update MACHINE_TYPE",
		Short:   "Change how a pool is run",
		Example: "pools update a4x-highgpu-4g --zone=us-central1-a --turnaround=30m --spares-per-pool=4",
	}
	run := func(args []string) error {
		s.SparesPerSubBlock = ifChanged(a, "spares-per-sub-block", &perSubBlock)
		s.SparesPerPool = ifChanged(a, "spares-per-pool", &perPool)
		s.FailureCapPercent = ifChanged(a, "failure-cap", &failureCap)
		durations := []string{"turnaround", "lead-time", "settle-time", "end-notice", "idle-notice"}
		if strings.EqualFold(s.ClearAfter, berthv1.Off) {
			s.ClearAfter = berthv1.Off
		} else {
			durations = append(durations, "clear-after")
		}
		path, err := a.inZone("pools", args[0])
		if err := cmp.Or(err, a.readDurations(durations...)); err != nil {
			return err
		}
		return a.show(http.MethodPatch, path, s)
	}
	cmd := a.command(about, run).zonal().changes().shows(poolTable).completes("machineType", fixed("/berth/v1/pools"))
	f := cmd.Flags()
	f.StringVar(&s.Turnaround, "turnaround", "", "how long hosts rest after each booking granted from now on")
	f.StringVar(&s.LeadTime, "lead-time", "", "how long before its start a booking's hosts get names")
	f.IntVar(&perSubBlock, "spares-per-sub-block", 0, "hosts in each sub-block kept from sale, for healing")
	f.IntVar(&perPool, "spares-per-pool", 0, "hosts anywhere in the pool kept from sale, for healing")
	f.StringVar(&s.SettleTime, "settle-time", "", "how long a feed's report must stand before it counts")
	f.StringVar(&s.EndNotice, "end-notice", "", "how long before a reservation's end webhooks, and its jobs and pods, are told")
	f.StringVar(&s.ClearAfter, "clear-after", "",
		"the notice that others' jobs and pods on a booking's hosts get before they are requeued or evicted, or off")
	f.StringVar(&s.IdleNotice, "idle-notice", "", "how long a reservation must be unused before webhooks are told")
	f.IntVar(&failureCap, "failure-cap", 0, "the percentage of the pool that feeds and tenants may fail without an operator")
	return cmd
}
