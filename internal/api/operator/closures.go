package operator

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/core/zone/work"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

const (
	// maxClosures bounds those of one report.
	maxClosures = 10_000
	// maxClosedWindows bounds their windows, each counted once for every host.
	maxClosedWindows = 20_000_000
	// maxOpenTo bounds the projects that one is open to.
	maxOpenTo = 10_000
)

func readClosures(in []berthv1.ReportedClosure) (closures []model.Closure, err error) {
	if err := problem.CheckRange("closures", len(in), 0, maxClosures); err != nil {
		return nil, err
	}
	hosts, windows := 0, 0
	for i := range in {
		c, err := readClosure(&in[i])
		hosts, windows = hosts+len(c.Hosts), windows+len(c.Hosts)*len(c.Windows)
		if err := cmp.Or(err, problem.CheckRange("hosts", hosts, 0, maxWork), problem.CheckRange("windows", windows, 0, maxClosedWindows)); err != nil {
			return nil, problem.Within(fmt.Sprintf("closures[%d]", i), err)
		}
		closures = append(closures, c)
	}
	return closures, nil
}

func readClosure(in *berthv1.ReportedClosure) (c model.Closure, err error) {
	c = model.Closure{Kind: model.ClosureKind(in.Kind), Name: problem.Clip(in.Name), Reason: problem.Clip(in.Reason)}
	switch {
	case in.Kind == "":
		return c, problem.Invalid("kind", "", "A kind is required.")
	case len(in.OpenTo) > 0 && c.Kind != model.Restricted && c.Kind != model.Unknown:
		return c, problem.Invalid("openTo", in.OpenTo[0], "Only a closure of the kind %s or %s is open to some.", model.Restricted, model.Unknown)
	}
	c.OpenTo = convert(in.OpenTo, problem.Clip)
	c.Hosts, err = expandHosts(in.Hosts)
	err = cmp.Or(err, problem.CheckRange("windows", len(in.Windows), 0, berthv1.MaxClosureWindows), problem.CheckRange("openTo", len(in.OpenTo), 0, maxOpenTo))
	for i := 0; i < len(in.Windows) && err == nil; i++ {
		start, errStart := requiredTime("startTime", in.Windows[i].StartTime)
		end, errEnd := gce.ParseTime("endTime", in.Windows[i].EndTime)
		w := timeline.Window{Start: start, End: cmp.Or(end, timeline.Forever)}
		if err = cmp.Or(errStart, errEnd); err == nil && w.End <= w.Start {
			err = problem.Invalid("endTime", w.End, "The window must end after its start, %s.", w.Start)
		}
		c.Windows = append(c.Windows, w)
	}
	return c, err
}

func listClosures(c *call, in *berthv1.InZone) (iter.Seq[berthv1.Closure], error) {
	return listByZone(c, in.Zone, func(z *state.State) iter.Seq[berthv1.Closure] {
		return listOf(view.Closures(z), func(c model.Closure) berthv1.Closure {
			out := berthv1.Closure{
				Zone: z.Name, Kind: string(c.Kind), Name: c.Name, Reason: c.Reason, Source: c.Scheduler, Hosts: hostlist.Compress(c.Hosts),
				StartTime: gce.UTC(c.Windows[0].Start), LaterWindows: len(c.Windows) - 1, OpenTo: c.OpenTo,
			}
			if c.Kind != model.Paused {
				out.EndTime = gce.UTC(c.Windows[0].End)
			}
			return out
		})
	})
}

func dropClosure(c *call, in *berthv1.ClosureDrop) (out berthv1.Warnings, err error) {
	err = c.Change(c.r.Context(), func(tx *state.Tx) error {
		err := work.DropClosure(tx, in.Name)
		out.Warnings = tx.Warnings
		return err
	})
	return out, err
}
