package operator

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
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

func listRequests(c *call, in *berthv1.RequestQuery) (berthv1.List[berthv1.Request], error) {
	project, err := c.projectID(in.Project)
	if err != nil {
		return berthv1.List[berthv1.Request]{}, err
	}
	return listByZone(c, in.Zone, func(z *zone.State) (all []berthv1.Request) {
		for r := range z.Requests(project, "") {
			switch {
			case r.Waiting() && c.r.Context().Err() == nil:
				all = append(all, c.preview(z, r))
			case !in.Waiting:
				all = append(all, request(z, r))
			}
		}
		return all
	})
}

// preview returns a waiting request with what would happen if it were approved next.
func (c *call) preview(z *zone.State, r *model.Request) berthv1.Request {
	out, tx := request(z, r), c.Scratch(z)
	approved, err := tx.Approve(r.Project, r.Name, false)
	if out.Fits = new(err == nil); err != nil {
		out.Refusal = gce.Message(problem.As(c.Explain(c.r.Context(), err)))
	} else {
		out.Effect = effect(tx, tx.ReservationFor(approved))
	}
	return out
}

func listOwnRequests(c *call, in *berthv1.InZone) (berthv1.List[berthv1.Request], error) {
	return listByZone(c, in.Zone, func(z *zone.State) []berthv1.Request {
		return convert(slices.Collect(z.Requests(c.Project.ID, "")), func(r *model.Request) berthv1.Request { return request(z, r) })
	})
}

func approveRequest(c *call, in *berthv1.Approval) (out berthv1.Request, err error) {
	err = c.changeIfMatch(func(tx *zone.Tx) error {
		r, err := tx.Approve(c.Project.ID, c.r.PathValue("name"), in.LoosenDense)
		if err == nil {
			out = request(tx.State, r)
			out.Effect = effect(tx, tx.ReservationFor(r))
		}
		return err
	})
	return out, err
}

func declineRequest(c *call, in *berthv1.Declination) (out berthv1.Request, err error) {
	err = c.changeIfMatch(func(tx *zone.Tx) error {
		r, err := tx.Decline(c.Project.ID, c.r.PathValue("name"), in.Reason)
		if err == nil {
			out = request(tx.State, r)
		}
		return err
	})
	return out, err
}

func request(z *zone.State, r *model.Request) berthv1.Request {
	spec := r.Latest()
	return berthv1.Request{
		Project: r.Project, Zone: z.Name, Name: r.Name, Status: string(r.Status()), MachineType: spec.Full.MachineType, Count: spec.Count,
		Dense: spec.Deployment == model.Dense && !r.Loosened, StartTime: gce.UTC(spec.Window.Start), EndTime: gce.UTC(spec.Window.End),
		DeleteTime: gce.UTC(r.LatestOptions().DeleteTime(spec.Window)), OpenEnded: !r.LatestOptions().AutoDelete,
		Reservation: r.Reservation, Reason: r.Note(),
		History: convert(r.History, func(s model.Step) berthv1.Step {
			return berthv1.Step{Time: gce.UTC(s.At), Status: string(s.Stage), Note: s.Note}
		}),
	}
}

func effect(tx *zone.Tx, res *model.Reservation) *berthv1.Effect {
	return &berthv1.Effect{
		Booking:  booking(tx.State, tx.BookingOf(res)),
		Warnings: tx.Warnings(),
		Moves: convert(tx.Moves(res), func(m zone.Move) berthv1.Move {
			project, name := m.To.Holder.Project, m.To.Holder.Name
			return berthv1.Move{Project: project, Name: name, From: convert(m.From.Plan, share), To: convert(m.To.Plan, share)}
		}),
	}
}

func listBookings(c *call, in *berthv1.BookingQuery) (berthv1.List[berthv1.Booking], error) {
	wanted, err := c.projectID(in.Project)
	if err != nil {
		return berthv1.List[berthv1.Booking]{}, err
	}
	return listByZone(c, in.Zone, func(z *zone.State) (all []berthv1.Booking) {
		source := z.Bookings
		if in.AtRisk {
			source = z.Risks
		}
		for _, b := range source() {
			if project := b.Holder.Project; b.Holder.IsTenant() && cmp.Or(wanted, project) == project {
				all = append(all, booking(z, b))
			}
		}
		return all
	})
}

func extendBooking(c *call, in *berthv1.Extension) (out *berthv1.Effect, err error) {
	end, err := requiredTime("endTime", in.EndTime)
	if err != nil {
		return nil, err
	}
	err = c.changeIfMatch(func(tx *zone.Tx) error {
		res, err := tx.Extend(c.Project.ID, c.Target.Reservation, end)
		if err == nil {
			out = effect(tx, res)
		}
		return err
	})
	return out, err
}

func endBooking(c *call, _ *berthv1.Empty) (out berthv1.Warnings, err error) {
	err = c.changeIfMatch(func(tx *zone.Tx) error {
		_, err := tx.End(c.Project.ID, c.Target.Reservation)
		out.Warnings = tx.Warnings()
		return err
	})
	return out, err
}

func booking(z *zone.State, b *model.Booking) berthv1.Booking {
	delivery := view.DeliveryOf(z, b)
	return berthv1.Booking{
		Project: b.Holder.Project, Zone: z.Name, Name: b.Holder.Name, Kind: string(b.Holder.Kind),
		MachineType: b.Pool.MachineType(), Count: b.Count(),
		Stage: string(b.Stage), Dense: b.Shape.Blocks > 0, StartTime: gce.UTC(b.Window.Start), EndTime: gce.UTC(b.Window.End),
		Plan: convert(b.Plan, share), Short: z.Shortfall(b),
		Delivery: delivery.State, DeliveryCause: delivery.Cause,
	}
}

func share(s model.Share) berthv1.Share {
	return berthv1.Share{SubBlock: s.SubBlock, Count: s.Count, Hosts: hostlist.Compress(s.Hosts)}
}

func findWindows(c *call, in *berthv1.WindowQuery) (out berthv1.List[berthv1.Window], err error) {
	q := zone.Search{MachineType: in.MachineType, Count: in.Count, Dense: in.Dense, Limit: cmp.Or(in.Limit, 3)}
	notBefore, err := gce.ParseTime("notBefore", in.NotBefore)
	if err := cmp.Or(err, readDuration(&q.Duration, "duration", in.Duration)); err != nil {
		return out, err
	}
	q.Starts.Start = max(notBefore, c.World.Global.Soonest(c.Now))
	if q.Project, err = c.quotaHolder(in.Project); err != nil {
		return out, err
	}
	var windows []timeline.Window
	err = c.Search(c.r.Context(), func() (err error) {
		windows, err = c.Scratch(c.State).FindWindows(c.r.Context(), q)
		return err
	})
	return listOf(windows, func(w timeline.Window) berthv1.Window {
		return berthv1.Window{StartTime: gce.UTC(w.Start), EndTime: gce.UTC(w.End)}
	}), err
}

// quotaHolder returns the id of the project whose quota a search keeps to, or "" if the query names none.
func (c *call) quotaHolder(ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	p, err := c.RequireOn(c.Permission, ref, "projects/"+ref)
	if err != nil {
		return "", err
	}
	return p.ID, nil
}

func showOutlook(c *call, in *berthv1.OutlookQuery) (berthv1.List[berthv1.Outlook], error) {
	days, today := cmp.Or(in.Days, 56), timeline.At(c.Now.Std().Truncate(timeline.Day))
	if err := problem.CheckRange("days", days, 1, 732); err != nil {
		return berthv1.List[berthv1.Outlook]{}, err
	}
	return listByZone(c, in.Zone, func(z *zone.State) (all []berthv1.Outlook) {
		for _, pool := range z.Pools() {
			if in.MachineType != "" && model.PoolFor(in.MachineType) != pool {
				continue
			}
			o := berthv1.Outlook{Zone: z.Name, MachineType: pool.MachineType(), FirstDay: today.Std().Format(time.DateOnly)}
			o.Hosts, _ = z.PoolSize(pool)
			for day := today; len(o.Free) < days; day = day.Add(timeline.Day) {
				o.Free = append(o.Free, z.ForSale(pool, timeline.Window{Start: max(day, c.Now), End: day.Add(timeline.Day)}))
			}
			all = append(all, o)
		}
		return all
	})
}
