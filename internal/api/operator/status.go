package operator

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/howto"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// newsLasts is how long a request that was declined, or ended by someone else, is still listed.
const newsLasts = 3 * timeline.Day

func listHoldings(c *call, in *berthv1.StatusQuery) (iter.Seq[berthv1.Holding], error) {
	zones, err := c.zones(in.Zone)
	if err != nil {
		return nil, err
	}
	projects := c.World.Global.VisibleProjects(c.Caller)
	if in.Project != "" {
		p, err := c.RequireOn("resourcemanager.projects.get", in.Project, "projects/"+in.Project)
		if err != nil {
			return nil, err
		}
		projects = []*global.Project{p}
	}
	var all []berthv1.Holding
	for _, p := range projects {
		for _, z := range zones {
			all = append(all, c.holdingsOf(z, p, in)...)
		}
	}
	for i := 0; in.Name == "" && i < len(zones); i++ {
		all = append(all, c.offerHoldings(zones[i], projects)...)
	}
	slices.SortStableFunc(all, func(a, b berthv1.Holding) int { return cmp.Compare(a.StartTime, b.StartTime) })
	return slices.Values(all), nil
}

func (c *call) holdingsOf(z *state.State, p *global.Project, q *berthv1.StatusQuery) (all []berthv1.Holding) {
	wanted := func(booker string, names ...string) bool {
		if q.Name != "" {
			return slices.Contains(names, q.Name)
		}
		return q.All || c.isOwn(booker)
	}
	may := func(permission string) bool { return c.World.Global.Allows(c.Caller, permission, p) }
	for res := range z.Reservations(p.ID, "") {
		origin := cmp.Or(res.Origin, &model.Origin{})
		if wanted(z.BookingOf(res).Booker, res.Name, origin.Request) && (may("compute.reservations.list") || res.Origin != nil && may(listsRequests)) {
			all = append(all, c.reservationHolding(z, res))
		}
	}
	for r := range z.Requests(p.ID, "") {
		if !wanted(r.Booker, r.Name) || r.Extends != nil || z.ReservationFor(r) != nil || !may(listsRequests) {
			continue
		}
		isNews := r.Note() != "" && !request.EndedByOwner(r) && c.Now.Sub(r.History[len(r.History)-1].At) < newsLasts
		if r.InStage(model.Drafting, model.PendingApproval) || isNews || q.Name != "" {
			all = append(all, c.requestHolding(z, r, r.Waiting() && c.lacksRoom(z, r)))
		}
	}
	return all
}

// isOwn reports whether what a member has booked is the caller's. What nobody has is every member's, and not an operator's.
func (c *call) isOwn(booker string) bool {
	return booker == c.Caller.Member || booker == "" && !c.IsOperator()
}

// offerHoldings returns what other projects offer to some, which their members may accept.
func (c *call) offerHoldings(z *state.State, to []*global.Project) (all []berthv1.Holding) {
	for res := range z.Reservations("", "") {
		if res.Offer == nil || !slices.ContainsFunc(to, func(p *global.Project) bool { return p.ID == res.Offer.To }) {
			continue
		}
		o, spec := c.offer(z, res), res.ReservationSpec
		spec.Count = o.Count
		h := c.holding(z, &record.Meta{Project: o.To, Name: o.From}, &spec, timeline.Window{}, "")
		h.State, h.StartTime, h.EndTime = berthv1.HoldingOffered, o.StartTime, o.EndTime
		h.Notes = []string{strings.TrimSpace(fmt.Sprintf("%s To take it: berth bookings accept %s --project=%s --zone=%s", o.Reason, o.From, o.To, o.Zone))}
		all = append(all, h)
	}
	return all
}

const listsRequests = "compute.futureReservations.list"

func (c *call) holding(z *state.State, meta *record.Meta, spec *model.ReservationSpec, w timeline.Window, booker string) berthv1.Holding {
	return berthv1.Holding{
		Name: meta.Name, Project: meta.Project, Zone: z.Name, BookedBy: booker, Own: c.isOwn(booker),
		Size: c.World.Global.Catalog.Describe(spec.Machine.MachineType, spec.Count, spec.Slice.IsSet()),
		GPUs: spec.Count * spec.Machine.GPUs, MachineType: spec.Machine.MachineType, StartTime: gce.UTC(w.Start), EndTime: gce.UTC(w.End),
	}
}

func (c *call) reservationHolding(z *state.State, res *model.Reservation) berthv1.Holding {
	b := z.BookingOf(res)
	h, delivered := c.holding(z, &res.Meta, &res.ReservationSpec, b.Window, b.Booker), delivery.Of(z, b)
	switch h.Run = new(howto.Run(z, res, c.Now)); {
	case b.Stage != model.Started:
		h.State = berthv1.HoldingBooked
	case delivered.Cause == "":
		h.State = berthv1.HoldingReady
	case delivered.Expected && !cmp.Or(z.EnforcementOf(res), &model.Enforcement{}).Started:
		h.State = berthv1.HoldingStarting
	default:
		h.State, h.Notes = berthv1.HoldingNotDelivered, []string{delivered.ForHolder}
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			h.Notes = append(h.Notes, fmt.Sprintf(format, args...))
		}
	}
	if h.State == berthv1.HoldingReady && res.SpecificOnly {
		outside := delivery.OwnWorkOutside(z, b)
		note(outside != "", "%s A job in the booking that needs them waits for that.", outside)
	}
	risk := delivery.Risk(z, b)
	note(risk != "", "%s", risk)
	note(risk == "" && z.Shortfall(b) > 0, "It lacks %d of its %d %ss. Berth keeps looking for others.", z.Shortfall(b), b.Count(), b.Unit())
	maintenance := delivery.MaintenanceAhead(z, b)
	note(maintenance != "" && h.State != berthv1.HoldingNotDelivered, "%s A job that runs on them must end before then.", maintenance)
	note(z.ReleaseTime(res) != 0, "It is idle, and is ended at %s unless it is used.", z.ReleaseTime(res).WholeSecond())
	if res.Offer != nil {
		note(true, "Project %s has yet to accept %d of its %ss.", res.Offer.To, res.Offer.Count, b.Unit())
	}
	r := z.RequestFor(res)
	// A holder that reads no email learns here what somebody else has done.
	if r != nil && request.ChangedByOther(r) {
		note(c.Now.Sub(r.History[len(r.History)-1].At) < newsLasts, "%s", r.Note())
	}
	note(r != nil && r.Amendment != nil || view.WaitingExtension(z, res) != nil, "A change to it waits for an operator's approval.")
	return h
}

func (c *call) requestHolding(z *state.State, r *model.Request, lacksRoom bool) berthv1.Holding {
	h := c.holding(z, &r.Meta, &r.ReservationSpec, r.Window, r.Booker)
	note := r.Note()
	switch {
	case r.Waitlisted:
		h.State, note = berthv1.HoldingWaitlisted, fmt.Sprintf("It is number %d on the waitlist, until %s.", z.WaitlistPlace(r), r.LastStart())
	case r.Stage == model.PendingApproval:
		h.State, note = berthv1.HoldingInReview, "It holds nothing until an operator approves it."
		if lacksRoom {
			note += " As things stand, there is no room for it."
		}
	case r.Stage == model.Drafting:
		h.State, note = berthv1.HoldingDraft, "It holds nothing until it is submitted."
	case r.Stage == model.Declined:
		h.State = berthv1.HoldingDeclined
	default:
		h.State = berthv1.HoldingEnded
	}
	if note != "" {
		h.Notes = []string{note}
	}
	return h
}

// lacksRoom looks at only the first few requests of a list, since each is a search of the calendar.
func (c *call) lacksRoom(z *state.State, r *model.Request) (lacks bool) {
	if c.likelyStarts++; c.likelyStarts <= mostLikelyStarts {
		_ = c.Search(c.r.Context(), func() error { // it fails only if the caller has hung up
			lacks = request.LacksRoom(c.Scratch(z), r)
			return nil
		})
	}
	return lacks
}
