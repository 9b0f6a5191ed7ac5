package operator

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// projectID returns the id of the project that a query names by id or number, or "" if it names none.
func (c *call) projectID(ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	if err := c.EnsureProjects(c.r.Context(), ref); err != nil {
		return "", err
	}
	if p := c.World.Global.Project(ref); p != nil {
		return p.ID, nil
	}
	return "", problem.NotFound("projects/" + ref)
}

func findWindows(c *call, in *berthv1.WindowQuery) (out iter.Seq[berthv1.Window], err error) {
	q := calendar.Search{MachineType: in.MachineType, Count: in.Count, Dense: in.Dense, Limit: cmp.Or(in.Limit, 3)}
	notBefore, err := gce.ParseTime("notBefore", in.NotBefore)
	if err := cmp.Or(err, readDuration(&q.Duration, "duration", in.Duration)); err != nil {
		return out, err
	}
	q.Starts.Start = max(notBefore, c.World.Global.Soonest(c.Now))
	// A search that names a project keeps to its quota.
	if in.Project != "" {
		p, err := c.RequireOn(c.Permission, in.Project, "projects/"+in.Project)
		if err != nil {
			return out, err
		}
		q.Project = p.ID
	}
	var windows []timeline.Window
	err = c.Search(c.r.Context(), func() (err error) {
		windows, err = calendar.FindWindows(c.r.Context(), c.Scratch(c.State), q)
		return err
	})
	return listOf(windows, func(w timeline.Window) berthv1.Window {
		return berthv1.Window{StartTime: gce.UTC(w.Start), EndTime: gce.UTC(w.End)}
	}), err
}

func showOutlook(c *call, in *berthv1.OutlookQuery) (iter.Seq[berthv1.Outlook], error) {
	days, today := cmp.Or(in.Days, 56), timeline.At(c.Now.Std().Truncate(timeline.Day))
	if err := problem.CheckRange("days", days, 1, 732); err != nil {
		return nil, err
	}
	project := ""
	if in.Project != "" {
		p, err := c.RequireOn(c.Permission, in.Project, "projects/"+in.Project)
		if err != nil {
			return nil, err
		}
		project = p.ID
	}
	windows := make([]timeline.Window, days)
	for i := range windows {
		day := today.Add(time.Duration(i) * timeline.Day)
		windows[i] = timeline.Window{Start: max(day, c.Now), End: day.Add(timeline.Day)}
	}
	return listByZone(c, in.Zone, func(z *state.State) iter.Seq[berthv1.Outlook] {
		tx := c.Scratch(z)
		wanted := cmp.Or(tx.SliceFor(in.MachineType).Pool, model.PoolFor(in.MachineType))
		pools := only(slices.Values(z.Pools()), func(pool model.PoolID) bool { return cmp.Or(wanted, pool) == pool })
		return convertEach(pools, func(pool model.PoolID) berthv1.Outlook { return outlook(tx, pool, project, windows) })
	})
}

func outlook(tx *state.Tx, pool model.PoolID, project string, days []timeline.Window) berthv1.Outlook {
	o := berthv1.Outlook{Zone: tx.Name, MachineType: pool.MachineType(), FirstDay: days[0].Start.Std().Format(time.DateOnly)}
	o.GPU = tx.Env.Catalog.Type(o.MachineType).GPU
	o.Hosts, _ = tx.PoolSize(pool)
	o.PricePerGPUHour = tx.Settings(pool).Prices.Current()
	o.Free = calendar.Bookable(tx, pool, project, days...)
	o.Slices = convert(tx.SlicesOf(pool), func(s model.Slice) berthv1.SliceOutlook {
		free := calendar.BookableSlices(tx, s, project, days...)
		return berthv1.SliceOutlook{MachineType: s.MachineType, GPUs: s.GPUs, Total: o.Hosts * s.PerHost, Free: free}
	})
	return o
}
