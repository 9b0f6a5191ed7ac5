package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
)

// Slurm changes neither the nodes nor the cores of a reservation of cores, and deletes none that a job names. So the jobs
// are set aside in a reservation in the far future, where they run on or wait, until theirs has been made anew.
const asideSuffix = "_aside"

// findAsides takes over those that an earlier pass left, for bookings that go on.
func (p *pass) findAsides() {
	p.asides = map[string]string{}
	for name := range p.has {
		if strings.HasSuffix(name, asideSuffix) && p.goesOn(bookingKey(name)) {
			p.asides[bookingKey(name)] = name
			delete(p.has, name)
		}
	}
}

func (p *pass) goesOn(key string) bool {
	return slices.ContainsFunc(p.schedule.Reservations, func(r scheduler.Reservation) bool {
		return r.Key() == key && (r.End.IsZero() || r.End.After(p.now))
	})
}

// misshapen returns the reservations of cores that no update can turn into what their bookings need.
func (p *pass) misshapen() map[string]bool {
	found, sharers := map[string]bool{}, map[string][]string{}
	for name, old := range p.has {
		switch want, wanted := p.wants[name]; {
		case !old.holds(p.now):
		case !wanted && old.coreIDs != nil && old.active && p.goesOn(bookingKey(name)), wanted && !old.hasCores(want.cores):
			found[name] = true
		case wanted && !want.carrier && p.needsFreeCores(name):
			found[name] = true
		case wanted && !want.carrier:
			for node := range old.coreIDs {
				sharers[node] = append(sharers[node], name)
			}
		}
	}
	// Slurm lets a change of times run one reservation into another's cores. The one that starts later gives way.
	for node, names := range sharers {
		slices.SortFunc(names, func(a, b string) int { return cmp.Or(p.wants[a].start.Compare(p.wants[b].start), cmp.Compare(a, b)) })
		for i, later := range names {
			for _, before := range names[:i] {
				end := p.wants[before].end
				taken := func(id int) bool { return slices.Contains(p.has[before].coreIDs[node], id) }
				if end.After(p.wants[later].start) && end.After(p.now) && slices.ContainsFunc(p.has[later].coreIDs[node], taken) {
					found[later] = true
				}
			}
		}
	}
	return found
}

// resharedNodes returns those on which slices are about to be given cores.
func (p *pass) resharedNodes(misshapen map[string]bool) (nodes []string) {
	for name, want := range p.wants {
		if _, exists := p.has[name]; want.cores != nil && !want.carrier && (!exists || misshapen[name] || !p.keeps(name)) {
			nodes = append(nodes, want.nodes...)
		}
	}
	return sorted(nodes)
}

// unmake deletes the misshapen reservations, and the carriers of the reshared nodes, under which Slurm gives out no core.
func (p *pass) unmake(ctx context.Context, misshapen map[string]bool, reshared []string) {
	for _, node := range reshared {
		if _, exists := p.has[carrierPrefix+node]; exists {
			misshapen[carrierPrefix+node] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(misshapen)) {
		old := p.has[name]
		if p.change("delete", name, []string{"Nodes=" + hostlist.Compress(old.nodes)}, func() error { return p.vacate(ctx, name, old) }) {
			delete(p.has, name)
			continue
		}
		// It stays as it is, and its times still follow Berth's.
		want, wanted := p.wants[name]
		if !wanted {
			delete(p.has, name)
			continue
		}
		want.nodes = old.nodes
		p.wants[name] = want
	}
}

// vacate deletes a reservation, and stops none of its jobs.
func (p *pass) vacate(ctx context.Context, name string, old reservation) error {
	err, key := p.run(ctx, name, nil, "delete"), bookingKey(name)
	if key == "" || !inUse(err) {
		return err
	}
	if p.asides[key] == "" {
		aside := "berth_" + strings.Replace(key, "/", "_", 1) + asideSuffix
		parked := parkedAt(never, old.nodes)
		parked.members, parked.overlaps = p.admissible(old.members), true
		if err := p.run(ctx, aside, parked.creation(), "create", "reservation"); err != nil {
			return err
		}
		p.asides[key] = aside
	}
	// A job may be submitted meanwhile.
	for tries := 3; tries > 0 && inUse(err); tries-- {
		if err := p.moveJobs(ctx, name, func(*job) string { return p.asides[key] }); err != nil {
			return err
		}
		err = p.run(ctx, name, nil, "delete")
	}
	return err
}

// moveJobs gives each job that names a reservation another.
func (p *pass) moveJobs(ctx context.Context, from string, to func(*job) string) error {
	var failed error
	// An array's waiting tasks are moved by its number, which moves those that run too. So those come after.
	for _, states := range []string{pending, withNodes} {
		jobs, err := p.readJobs(ctx, states)
		if err != nil {
			return err
		}
		for i := range jobs {
			j := &jobs[i]
			if j.state == "COMPLETING" || !slices.Contains(split(j.reservation), from) {
				continue
			}
			id, _, _ := strings.Cut(j.id, "_[")
			if _, err := p.scontrol(ctx, "update", "JobId="+id, "Reservation="+to(j)); err != nil && !strings.Contains(err.Error(), "finished") {
				failed = cmp.Or(failed, fmt.Errorf("job %s cannot be moved while the reservation is made anew: %w", id, err))
			}
		}
	}
	return failed
}

// shortestStage leaves time to give a staged reservation its real end.
const shortestStage = 2 * time.Second

// stage returns a reservation with the times for which Slurm is asked to pick its cores: at most a minute, from a start on, and
// clear of the guards. Past its own end its nodes may be another's, whole, so it then takes the first seconds in which they are not.
func (p *pass) stage(r reservation, start time.Time) reservation {
	staged := r
	staged.start, staged.end = start, never
	others := p.guardWindows()
	if start.Before(r.end) {
		staged.end = r.end
	} else {
		others = append(others, p.wholeWindows(r.nodes)...)
	}
	slices.SortFunc(others, func(a, b scheduler.Window) int { return a.Start.Compare(b.Start) })
	for _, other := range others {
		if overlap(other, scheduler.Window{Start: staged.start, End: staged.start.Add(shortestStage)}) {
			staged.start = cmp.Or(other.End, never)
		} else if other.Start.After(staged.start) {
			staged.end = earlier(staged.end, other.Start)
		}
	}
	staged.end = later(staged.start.Add(time.Second), earlier(staged.end, staged.start.Add(time.Minute)))
	staged.active = r.active && !staged.start.After(time.Now())
	return staged
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// wholeWindows returns the times at which something has any of the nodes whole.
func (p *pass) wholeWindows(nodes []string) (all []scheduler.Window) {
	for name, other := range p.has {
		if p.wants[name].cores == nil && slices.ContainsFunc(nodes, other.hasNode) {
			all = append(all, other.window())
		}
	}
	for _, node := range nodes {
		for _, c := range p.claims[node] {
			all = append(all, c.windows...)
		}
	}
	return all
}

// makeSlices has Slurm pick cores for a time in which only the neighbours are in the way, and then gives them their real times.
func (p *pass) makeSlices(ctx context.Context, name string, r reservation) error {
	start := time.Now().UTC().Truncate(time.Second)
	if r.active = r.active || !r.start.After(start); !r.active {
		start = r.start
	}
	idle, vacated := p.jobsUnder(r, start)
	outsiders := !vacated.IsZero()
	// 22.05 picks the lowest cores, busy or not, unless it is made to heed jobs. The booking's own are best ignored.
	heed := !p.seen.sharesEvenly() && (outsiders || idle.Equal(start))
	tryNow := !heed || idle.Equal(start)
	// A booking is held even where others' work has its cores, and is then shown as occupied.
	idle = later(idle, vacated)
	if tryNow {
		if err := p.stageSlices(ctx, name, r, p.stage(r, start), heed); !overNodes(err) || idle.Equal(start) {
			return err
		}
	}
	// 26.05 always heeds them. So Slurm is asked for a time after those jobs, and the neighbours are made to last until then meanwhile.
	staged := p.stage(r, idle)
	for _, other := range slices.Sorted(maps.Keys(p.has)) {
		neighbour := p.has[other]
		beside := overlap(neighbour.window(), r.window()) && slices.ContainsFunc(r.nodes, neighbour.hasNode)
		if bookingKey(other) == "" || !beside || neighbour.end.After(staged.start) {
			continue
		}
		if err := p.amend(ctx, other, "EndTime="+staged.end.Format(timeLayout)); err != nil {
			return err
		}
		defer func() {
			if err := p.amend(context.WithoutCancel(ctx), other, "EndTime="+neighbour.end.Format(timeLayout)); err != nil {
				p.report.Warnf("%s was extended for a moment, and could not be given its own end again: %v", other, err)
			}
		}()
	}
	return p.stageSlices(ctx, name, r, staged, heed)
}

// jobsUnder returns when, from a start on, a booking's own jobs have left its nodes, and when those of no booking have, if there are any.
func (p *pass) jobsUnder(r reservation, start time.Time) (own, outsiders time.Time) {
	own = start
	for i := range p.seen.jobs {
		j := &p.seen.jobs[i]
		if !slices.ContainsFunc(j.nodes(), r.hasNode) {
			continue
		}
		gone := cmp.Or(p.seen.ownEnd(j), p.now.Add(unlimited)).Add(time.Minute).Truncate(time.Second)
		switch bookingKey(j.reservation) {
		case "":
			outsiders = later(outsiders, gone)
		case r.booking.Key():
			own = later(own, gone)
		}
	}
	return own, outsiders
}

// stageSlices settles for cores alone, and for busy ones, where it can have no better.
func (p *pass) stageSlices(ctx context.Context, name string, r, staged reservation, heedJobs bool) error {
	create := func(gpus int) error {
		asked := staged
		asked.gpus = gpus
		args := append(asked.creation(), p.seen.share(asked)...)
		if heedJobs {
			for i, arg := range args {
				args[i] = strings.Replace(arg, "Flags=IGNORE_JOBS,", "Flags=", 1)
			}
		}
		return p.run(ctx, name, args, "create", "reservation")
	}
	err := create(r.gpus)
	if err == nil && p.gotSpareCores(ctx, name, r) {
		if err = p.run(ctx, name, nil, "delete"); err != nil {
			return err
		}
		err = p.withOnlyItsShareFree(ctx, staged, func() error { return create(r.gpus) })
	}
	// Slices that start later may have all that is free now. The next pass gives them other cores.
	if next := p.nextNeighbour(staged); overNodes(err) && next.Before(staged.end) {
		staged.end = next
		return p.stageSlices(ctx, name, r, staged, heedJobs)
	}
	if err != nil && r.gpus > 0 {
		err = create(0)
	}
	if err != nil {
		return err
	}
	return p.run(ctx, name, append(r.placement(staged), "Flags+=IGNORE_JOBS"), "update")
}

// nextNeighbour returns when other slices first start on a staged reservation's nodes, or else its end.
func (p *pass) nextNeighbour(staged reservation) time.Time {
	next := staged.end
	for name, other := range p.has {
		startsLater := !other.start.Before(staged.start.Add(shortestStage))
		if startsLater && p.wants[name].cores != nil && slices.ContainsFunc(staged.nodes, other.hasNode) {
			next = earlier(next, other.start)
		}
	}
	return next
}

// gotSpareCores reports whether a new reservation has more cores than it asked for, which its neighbours would then lack.
// With GPUs, Slurm gives at least one core of each socket that is near them and has a core free.
func (p *pass) gotSpareCores(ctx context.Context, name string, r reservation) bool {
	fewerThanSockets := func(node string) bool { return r.cores[node] < p.seen.nodes[node].sockets }
	if r.gpus == 0 || !slices.ContainsFunc(r.nodes, fewerThanSockets) {
		return false
	}
	has, _, err := p.readReservations(ctx)
	return err == nil && !has[name].hasCores(r.cores) // the pass reads it back again at its end
}

// withOnlyItsShareFree calls create while fillers have every other free core of a reservation's nodes, for its times.
func (p *pass) withOnlyItsShareFree(ctx context.Context, r reservation, create func() error) error {
	fill := func(nodes []string, cores int) (release func(), err error) {
		name := fmt.Sprint(probePrefix, time.Now().UnixNano())
		filler := reservation{nodes: nodes, start: r.start, end: r.end, active: r.active, members: onlyRoot, cores: map[string]int{nodes[0]: cores}}
		err = p.run(ctx, name, append(filler.creation(), p.seen.share(filler)...), "create", "reservation")
		return func() { _ = p.run(ctx, name, nil, "delete") }, err // the next pass deletes one that is left
	}
	releaseShare, err := fill(r.nodes, r.cores[r.nodes[0]])
	if err != nil {
		return err
	}
	// Only Slurm knows how many cores are free then. Whichever of 8, 4, 2 and 1 it grants add up to that.
	for _, node := range r.nodes {
		for power := bits.Len(uint(p.seen.nodes[node].cores-r.cores[node])) - 1; power >= 0; power-- {
			if release, err := fill([]string{node}, 1<<power); err == nil {
				defer release()
			}
		}
	}
	releaseShare()
	return create()
}

// makeCarrier makes one in the far future and then gives it its real times, since 26.05 reserves no core that is busy at the start.
func (p *pass) makeCarrier(ctx context.Context, name string, r reservation) error {
	err := p.run(ctx, name, append(r.creation(), p.seen.share(r)...), "create", "reservation")
	if !overNodes(err) {
		return err
	}
	staged := r
	staged.active, staged.start, staged.end = false, never.Add(-time.Minute), never
	if err := p.run(ctx, name, append(staged.creation(), p.seen.share(staged)...), "create", "reservation"); err != nil {
		return err
	}
	return p.run(ctx, name, r.placement(staged), "update")
}

// bringBack returns the jobs that were set aside. One that waits may use any of its booking's reservations.
func (p *pass) bringBack(ctx context.Context) {
	for _, key := range slices.Sorted(maps.Keys(p.asides)) {
		parts := slices.DeleteFunc(slices.Sorted(maps.Keys(p.has)), func(name string) bool { return bookingKey(name) != key })
		if len(parts) == 0 || p.report.DryRun {
			continue
		}
		err := p.moveJobs(ctx, p.asides[key], func(j *job) string {
			if j.state == pending {
				return strings.Join(parts, ",")
			}
			hasJob := func(name string) bool { return slices.ContainsFunc(j.nodes(), p.wants[name].hasNode) }
			return parts[max(0, slices.IndexFunc(parts, hasJob))]
		})
		if err == nil {
			err = p.run(ctx, p.asides[key], nil, "delete")
		}
		if err != nil {
			p.report.Warnf("some jobs of %s are still in %s: %v", key, p.asides[key], err)
		}
	}
}

func inUse(err error) bool { return err != nil && strings.Contains(err.Error(), "in use") }
