package scheduler

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// Query says which schedule is wanted.
type Query struct {
	Zone string
	// Planned adds the reservations whose hosts have no names yet.
	Planned bool
}

// Schedule is a zone's reservations and maintenance, with its lists expanded and its times read.
type Schedule struct {
	Zone string
	// Racks holds where each of the zone's hosts stands.
	Racks        map[string]*berthv1.Rack
	Reservations []Reservation
	Maintenance  []Outage
	Reported     map[string]string
	// Out holds the hosts of which a feed can say nothing new.
	Out        map[string]bool
	NoLeadTime []string
}

// Window is a span of time. End is zero if there is none.
type Window struct{ Start, End time.Time }

// Reservation is one with its hosts.
type Reservation struct {
	berthv1.Assignment
	Window
	Hosts map[string]berthv1.AssignmentPart
}

// Projects returns those that may use the reservation.
func (r *Reservation) Projects() []string { return append([]string{r.Project}, r.Consumers...) }

// Outage is hosts under maintenance, now or later.
type Outage struct {
	ID      string
	Ongoing bool
	Window
	Hosts []string
}

// Maintained returns the hosts whose maintenance is ongoing.
func (s *Schedule) Maintained() map[string]bool {
	hosts := map[string]bool{}
	for _, o := range s.Maintenance {
		for _, host := range o.Hosts {
			hosts[host] = hosts[host] || o.Ongoing
		}
	}
	return hosts
}

// Fetch reads a schedule.
func Fetch(ctx context.Context, berth *client.Client, q Query) (*Schedule, error) {
	var in berthv1.Schedule
	path := client.Path("/berth/v1/zones", q.Zone, "roster")
	if err := berth.Do(ctx, http.MethodGet, path, berthv1.ScheduleQuery{Planned: q.Planned}, &in); err != nil {
		return nil, err
	}
	var errs []error
	expand := func(list string) []string {
		hosts, err := hostlist.Expand(list)
		errs = append(errs, err)
		return hosts
	}
	window := func(start, end string) Window {
		from, errFrom := time.Parse(time.RFC3339, start)
		to, errTo := time.Parse(time.RFC3339, cmp.Or(end, time.Time{}.Format(time.RFC3339)))
		errs = append(errs, errFrom, errTo)
		return Window{from, to}
	}
	r := &Schedule{Zone: q.Zone, Racks: map[string]*berthv1.Rack{}, Reported: in.Reported, Out: map[string]bool{}, NoLeadTime: in.NoLeadTime}
	for i, rack := range in.SubBlocks {
		for _, host := range expand(rack.Hosts) {
			r.Racks[host] = &in.SubBlocks[i]
		}
	}
	for _, host := range expand(in.Out) {
		r.Out[host] = true
	}
	for _, a := range in.Reservations {
		hosts := map[string]berthv1.AssignmentPart{}
		for _, part := range a.Parts {
			for _, host := range expand(part.Hosts) {
				hosts[host] = part
			}
		}
		r.Reservations = append(r.Reservations, Reservation{a, window(a.StartTime, a.EndTime), hosts})
	}
	for _, o := range in.Maintenance {
		r.Maintenance = append(r.Maintenance, Outage{o.ID, o.Ongoing, window(o.StartTime, o.EndTime), expand(o.Hosts)})
	}
	return r, errors.Join(errs...)
}
