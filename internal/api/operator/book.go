package operator

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func bookRoutes() []Route {
	return []Route{
		{
			post, inProject + "/" + inZone + "/bookings", "bookings.create", createsRequests,
			"Book GPUs or nodes for a time. It files a request that is submitted, decided at once where it may be, and ends when it says.", serve(book),
		},
		{
			get, inProject + "/" + inZone + "/alternatives", "bookings.alternatives", createsRequests,
			"Find what would be granted in place of a need that is refused.", serveList(listAlternatives),
		},
		{
			get, "status", "status.list", control.SignedIn,
			"List what the caller has and waits for, with what is wrong with it and how to run on it.", serveList(listHoldings),
		},
	}
}

func readNeed(in *berthv1.Need) (n request.Need, err error) {
	n = request.Need{Name: in.Name, GPUs: in.GPUs, Hosts: in.Nodes, Type: in.Type, Dense: in.Dense}
	n.Waitlist = in.Waitlist
	var errStart, errLatest error
	n.Start, errStart = gce.ParseTime("startTime", in.StartTime)
	n.LatestStart, errLatest = gce.ParseTime("latestStartTime", in.LatestStartTime)
	return n, cmp.Or(errStart, errLatest, readDuration(&n.Length, "duration", in.Duration))
}

func book(c *call, in *berthv1.Need) (out berthv1.Booked, err error) {
	need, err := readNeed(in)
	if err := cmp.Or(c.Require("compute.reservations.create"), err); err != nil {
		return out, err
	}
	err = c.Change(c.r.Context(), func(tx *state.Tx) error {
		r, err := request.Book(tx, c.Project.ID, need)
		if err != nil {
			return err
		}
		out = berthv1.Booked{Warnings: limits.Warnings(tx, r.Project), Cost: money(limits.QuoteFor(tx, r.Project).Cost)}
		if res := tx.ReservationFor(r); res != nil {
			out.Holding = c.reservationHolding(tx.State, res)
			out.Warnings = slices.DeleteFunc(out.Warnings, func(w string) bool { return strings.Contains(strings.Join(out.Notes, " "), w) })
		} else {
			out.Holding = c.requestHolding(tx.State, r, r.Waiting() && request.LacksRoom(tx, r))
		}
		return nil
	})
	return out, err
}

func listAlternatives(c *call, in *berthv1.Need) (iter.Seq[berthv1.Alternative], error) {
	need, err := readNeed(in)
	if err != nil {
		return nil, err
	}
	var all []request.Alternative
	err = c.Search(c.r.Context(), func() error {
		all = request.Alternatives(c.r.Context(), c.Scratch(c.State), c.Project.ID, need, c.World.Global.Soonest(c.Now))
		return c.r.Context().Err()
	})
	return listOf(all, func(a request.Alternative) berthv1.Alternative {
		return berthv1.Alternative{Change: a.Change, Need: berthv1.Need{
			Name: a.Name, GPUs: a.GPUs, Nodes: a.Hosts, Type: a.Type, Duration: timeline.FormatDuration(a.Length),
			StartTime: gce.UTC(a.Start), LatestStartTime: gce.UTC(a.LatestStart), Waitlist: a.Waitlist, Dense: a.Dense,
		}}
	}), err
}
