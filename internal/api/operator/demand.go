package operator

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/demand"
	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// maxAddedHosts bounds a replay's.
const maxAddedHosts = 100_000

func listDemand(c *call, in *berthv1.DemandQuery) (iter.Seq[berthv1.PoolDemand], error) {
	from, errFrom := requiredTime("from", in.From)
	to, errTo := gce.ParseTime("to", in.To)
	zones, errZones := c.zones(in.Zone)
	added, errAdded := readAddedHosts(in.AddHosts, zones)
	if err := cmp.Or(errFrom, errTo, errZones, errAdded); err != nil {
		return nil, err
	}
	period := timeline.Window{Start: from, End: min(cmp.Or(to, c.Now), c.Now)}
	if period.End < from {
		return nil, problem.Invalid("from", in.From, "It must be before the period's end, %s.", period.End.Roughly())
	}
	use, err := c.useByPool(usage.Query{Window: period, Zone: in.Zone, By: []string{"pool"}})
	if err != nil {
		return nil, err
	}
	var rows []berthv1.PoolDemand
	for _, z := range slices.DeleteFunc(zones, func(z *state.State) bool { return !z.HasHosts() }) {
		entries, err := c.Asks(c.r.Context(), z.Name, period)
		if err != nil {
			return nil, err
		}
		for _, pool := range z.Pools() {
			row, err := c.poolDemand(z, demand.NewHistory(pool, period, entries, c.World.Global.Catalog), added[pool])
			if err != nil {
				return nil, err
			}
			gpus := use[usage.Key{Zone: z.Name, Pool: pool.MachineType()}]
			row.BookedGPUHours, row.UsedGPUHours = hours(gpus.Reserved), hours(gpus.Used)
			rows = append(rows, row)
		}
	}
	return slices.Values(rows), nil
}

func readAddedHosts(list string, zones []*state.State) (map[model.PoolID]int, error) {
	added := map[model.PoolID]int{}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		machineType, text, _ := strings.Cut(item, "=")
		pool := model.PoolFor(strings.TrimSpace(machineType))
		count, err := strconv.Atoi(strings.TrimSpace(text))
		switch added[pool] += count; {
		case err != nil || count < 0 || added[pool] > maxAddedHosts:
			return nil, problem.Invalid("addHosts", item, "Write TYPE=N, with up to %d hosts.", maxAddedHosts)
		case !slices.ContainsFunc(zones, func(z *state.State) bool { return z.Calendars[pool] != nil }):
			return nil, problem.Invalid("addHosts", item, "No pool has hosts of that type. 'berth pools list' shows the types.")
		}
	}
	return added, nil
}

func (c *call) useByPool(q usage.Query) (map[usage.Key]usage.Amounts, error) {
	rows, err := c.Usage(c.r.Context(), q)
	if err != nil {
		return nil, err
	}
	all := map[usage.Key]usage.Amounts{}
	for row := range rows {
		all[usage.Key{Zone: row.Zone, Pool: row.Pool}] = row.GPUs
	}
	return all, nil
}

// poolDemand counts as gained only what the added hosts change in the replay, so that the replay's own errors cancel out.
func (c *call) poolDemand(z *state.State, h *demand.History, added int) (row berthv1.PoolDemand, err error) {
	ctx, types := c.r.Context(), c.World.Global.Catalog
	loads, err := c.Loads(ctx, z.Name, h.Pool, h.Period)
	if err != nil {
		return row, err
	}
	var replayed, withAdded float64
	err = c.Search(ctx, func() (err error) {
		if replayed, err = h.Replay(ctx, z, types, 0); err == nil && added > 0 {
			withAdded, err = h.Replay(ctx, z, types, added)
		}
		return err
	})
	t := h.Totals()
	gained := t.Gain(withAdded - replayed)
	round := func(hours float64) float64 { return math.Round(hours*100) / 100 }
	wait := func(share float64) string { return timeline.FormatDuration(t.Wait(share).Round(time.Second)) }
	row = berthv1.PoolDemand{
		Zone: z.Name, MachineType: h.Pool.MachineType(), Asks: t.Asks, AskedGPUHours: round(t.Asked()), GrantedGPUHours: round(t.Granted),
		RefusedGPUHours: round(t.Refused), BarredGPUHours: round(t.Barred), WaitingGPUHours: round(t.Waiting),
		MedianWait: wait(0.5), P90Wait: wait(0.9), LongestWait: wait(1),
		ReplayedGPUHours: round(replayed), AddedHosts: added, GainedGPUHours: round(gained),
	}
	all, batch := demand.Hours(loads, h.Period)
	row.PoolGPUHours, row.BatchGPUHours = round(all), round(batch)
	row.Hosts, _ = z.PoolSize(h.Pool)
	return row, err
}
