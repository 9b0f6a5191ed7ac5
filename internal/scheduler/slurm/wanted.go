package slurm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
)

// ownName matches berth_PROJECT_NAME, and berth__ID_START for maintenance. No project or reservation has '_' in its name.
var ownName = regexp.MustCompile(`^berth_(?:[a-z][-a-z0-9]*_[a-z][-a-z0-9]*|_m-[0-9a-f]+_\d+)$`)

// never stands in for the end of an open-ended booking. Slurm's own "unlimited" is a year.
var never = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)

// reservation is one of Slurm's.
type reservation struct {
	// nodes is sorted.
	nodes           []string
	start, end      time.Time
	active          bool
	users, accounts string
	flags           string
}

// wanted returns the reservations that Slurm should have, on those of the hosts that it knows.
func (c *Cluster) wanted(schedule *scheduler.Schedule, now time.Time, report *scheduler.Report) map[string]reservation {
	all := map[string]reservation{}
	add := func(name string, r reservation, hosts iter.Seq[string], w scheduler.Window) {
		r.nodes = slices.DeleteFunc(slices.Sorted(hosts), func(host string) bool {
			meaning := hostlist.Reserved(host)
			if meaning != "" {
				report.Warnf("host %q is left out of %s, since scontrol would take it for %s; rename or remove it", host, name, meaning)
			}
			_, known := c.nodes[host]
			return meaning != "" || !known
		})
		r.start, r.end = w.Start.Truncate(time.Second), cmp.Or(w.End, never).Truncate(time.Second)
		r.active = r.active || !r.start.After(now)
		if !r.end.After(now) && now.Sub(r.end) > time.Minute {
			report.Warnf("%s ends at %s, which has passed by this machine's clock", name, r.end.Format(time.RFC3339))
		}
		if len(r.nodes) > 0 && r.end.After(now) && r.end.After(r.start) {
			all[name] = r
		}
	}
	for _, r := range schedule.Reservations {
		// Slurm must neither swap a node itself, nor refuse because of a job that was there first.
		want := reservation{active: r.Started, flags: "IGNORE_JOBS,STATIC_ALLOC"}
		want.users, want.accounts = c.Access.of(&r, report)
		add("berth_"+r.Project+"_"+r.Name, want, maps.Keys(r.Hosts), r.Window)
	}
	for _, o := range schedule.Maintenance {
		name := fmt.Sprintf("berth__%s_%d", o.ID, o.Start.Unix())
		want := reservation{active: o.Ongoing, users: "root", flags: "MAINT,IGNORE_JOBS"}
		add(name, want, slices.Values(o.Hosts), o.Window)
	}
	return all
}

// settings returns scontrol's arguments for what differs from the reservation that Slurm has, which is zero for a new one.
func (r reservation) settings(old reservation) (args []string) {
	add := func(differs bool, key, value string) {
		if differs {
			args = append(args, key+"="+value)
		}
	}
	add(r.active && !old.active, "StartTime", "now")
	add(!r.active && !r.start.Equal(old.start), "StartTime", r.start.Format(timeLayout))
	// A new start would otherwise move the end with it.
	add(len(args) > 0 || !r.end.Equal(old.end), "EndTime", r.end.Format(timeLayout))
	add(!slices.Equal(r.nodes, old.nodes), "Nodes", hostlist.Compress(r.nodes))
	add(r.users != old.users, "Users", r.users)
	add(r.accounts != old.accounts, "Accounts", r.accounts)
	return args
}

// within returns the part of a reservation that is still wanted, in nodes and in time.
func (r reservation) within(want reservation) reservation {
	r.nodes = slices.DeleteFunc(slices.Clone(r.nodes), func(node string) bool {
		_, kept := slices.BinarySearch(want.nodes, node)
		return !kept
	})
	if want.end.Before(r.end) {
		r.end = want.end
	}
	if !r.active && !want.active && want.start.After(r.start) {
		r.start = want.start
	}
	return r
}
