package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
)

// keepReservations brings Slurm's reservations in line with those that are wanted.
func (p *pass) keepReservations(ctx context.Context) error {
	for name, old := range p.has {
		// It may have started since it was read.
		old.active = old.active || !old.start.After(p.now)
		p.has[name] = old
		if len(old.nodes) == 0 || old.inZone(p.schedule) {
			continue
		}
		if _, wanted := p.wants[name]; wanted {
			taken := fmt.Errorf("%s is taken by a reservation on nodes outside zone %s, which is left alone", name, p.schedule.Zone)
			p.report.Warnf("%v", taken)
			p.unenforced(name, taken)
		}
		delete(p.has, name)
		delete(p.wants, name)
	}
	before := len(p.report.Changes)
	p.closeLoans(ctx)
	p.findAsides()
	misshapen := p.misshapen()
	reshared := p.resharedNodes(misshapen)
	guards := p.guard(ctx, reshared)
	p.unmake(ctx, misshapen, reshared)
	p.remove(ctx)
	p.move(ctx)
	p.create(ctx)
	p.lift(ctx, guards)
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		p.admit(ctx, name)
		p.attract(ctx, name)
	}
	p.bringBack(ctx)
	if p.report.DryRun || len(p.report.Changes) == before {
		p.adviseOnSlices(p.has)
		return nil
	}
	return p.readBack(ctx)
}

func (p *pass) run(ctx context.Context, name string, args []string, verb ...string) error {
	_, err := p.scontrol(ctx, slices.Concat(verb, []string{"ReservationName=" + name}, args)...)
	return err
}

// change makes a change to a reservation, and reports whether it was made.
func (p *pass) change(action, name string, args []string, do func() error) bool {
	err := p.report.Make(scheduler.Change{Action: action, Object: name, Detail: strings.Join(args, " ")}, do)
	if err != nil {
		p.unenforced(name, err)
	}
	return err == nil
}

func (p *pass) update(ctx context.Context, name string, args ...string) bool {
	return p.change("update", name, args, func() error { return p.run(ctx, name, args, "update") })
}

// keeps reports whether a reservation that Slurm has is wanted, and can be changed into what is.
func (p *pass) keeps(name string) bool {
	old := p.has[name]
	want, wanted := p.wants[name]
	// One that has just ended is taken up again while jobs still run in it, which saves them.
	return wanted && (old.end.After(p.now) || p.seen.runsIn(name)) && (want.active || !old.active)
}

// remove deletes what is not wanted, and what cannot be changed into what is.
func (p *pass) remove(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		if p.keeps(name) {
			continue
		}
		old := p.has[name]
		_, wanted := p.wants[name]
		delete(p.has, name)
		switch {
		case !old.end.After(p.now) && !wanted: // it holds nothing, and Slurm drops it once no job names it
		case old.start.Equal(never):
			p.deleteParked(ctx, name)
		default:
			p.change("delete", name, []string{"Nodes=" + hostlist.Compress(old.nodes)}, func() error { return p.release(ctx, name, old) })
		}
	}
}

// release frees a reservation's nodes. Slurm deletes none that a job names, so then one that has started is ended,
// and one that has not is parked: put off until after all bookings.
func (p *pass) release(ctx context.Context, name string, old reservation) error {
	err := p.run(ctx, name, nil, "delete")
	switch {
	case !inUse(err) || !old.end.After(p.now):
		return err
	case old.active:
		return p.run(ctx, name, []string{"EndTime=now"}, "update")
	}
	p.refused[refusal{"delete", name}] = p.now
	parked := reservation{nodes: old.nodes, start: never, end: never.Add(time.Minute)}
	return p.run(ctx, name, parked.placement(old), "update")
}

// deleteParked tries now and then, since it fails for as long as a job waits for the reservation.
func (p *pass) deleteParked(ctx context.Context, name string) {
	attempt := refusal{"delete", name}
	if _, lately := p.refused[attempt]; lately || p.report.DryRun {
		return
	}
	if p.run(ctx, name, nil, "delete") != nil {
		p.refused[attempt] = p.now
		return
	}
	p.report.Changes = append(p.report.Changes, scheduler.Change{Action: "delete", Object: name})
}

// move changes times and nodes. Reservations that trade them are in each other's way, so each that is refused first gives up what it can.
func (p *pass) move(ctx context.Context) {
	var refused []string
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		switch args := p.wants[name].placement(p.has[name]); {
		case args == nil:
		case p.report.DryRun || p.run(ctx, name, args, "update") == nil:
			p.report.Changes = append(p.report.Changes, scheduler.Change{Action: "update", Object: name, Detail: strings.Join(args, " ")})
		default:
			refused = append(refused, name)
		}
	}
	for _, name := range refused {
		old := p.has[name]
		if part := old.within(p.wants[name]); len(part.nodes) == 0 || !part.end.After(part.start) {
			if p.run(ctx, name, nil, "delete") == nil {
				delete(p.has, name)
			}
		} else if args := part.placement(old); args != nil {
			_ = p.run(ctx, name, args, "update") // the next step reports what is still wrong
		}
	}
	for _, name := range refused {
		old, exists := p.has[name]
		if !exists {
			continue
		}
		want := p.wants[name]
		// An extension must not wait on nodes that cannot be had, since Slurm kills the jobs at the old end.
		if !p.update(ctx, name, want.placement(old)...) && old.active && want.end.After(old.end) && !slices.Equal(want.nodes, old.nodes) {
			p.update(ctx, name, "EndTime="+want.end.Format(timeLayout))
		}
	}
}

// create goes by start, in which order Slurm can always find slices their cores. Carriers would be in their way, so they come last.
func (p *pass) create(ctx context.Context) {
	turn := func(name string) time.Time {
		switch want := p.wants[name]; {
		case want.carrier:
			return never
		case want.cores != nil:
			return want.start
		}
		return time.Time{}
	}
	inTurn := func(a, b string) int { return cmp.Or(turn(a).Compare(turn(b)), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(p.wants), inTurn) {
		if _, exists := p.has[name]; exists {
			continue
		}
		made := p.wants[name]
		made.members = p.admissible(made.members)
		made.loan = 0
		var err error
		if !p.report.DryRun {
			// Hold the hosts first. Which name is unknown is found out afterwards.
			if err = p.make(ctx, name, made); unknownName(err) {
				made.members = onlyRoot
				err = p.make(ctx, name, made)
			}
		}
		if p.change("create", name, append(made.creation(), p.seen.share(made)...), func() error { return err }) {
			p.has[name] = made
		}
	}
}

func (p *pass) make(ctx context.Context, name string, r reservation) error {
	if r.cores != nil && !r.carrier {
		return p.makeSlices(ctx, name, r)
	}
	return p.run(ctx, name, append(r.creation(), p.seen.share(r)...), "create", "reservation")
}

// attract sets or clears MAGNETIC.
func (p *pass) attract(ctx context.Context, name string) {
	switch want := p.wants[name].magnetic; {
	case want == p.has[name].magnetic:
	case want:
		p.update(ctx, name, "Flags+=MAGNETIC")
	default:
		p.update(ctx, name, "Flags-=MAGNETIC")
	}
}

// readBack makes sure of the nodes, since scontrol can succeed with fewer than it was asked for.
func (p *pass) readBack(ctx context.Context) error {
	has, err := p.readReservations(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		switch got, want := has[name], p.wants[name]; {
		case !slices.Equal(got.nodes, want.nodes):
			p.change("check", name, nil, func() error {
				return fmt.Errorf("it has the nodes %q in Slurm, not %q", hostlist.Compress(got.nodes), hostlist.Compress(want.nodes))
			})
		case !got.hasCores(want.cores):
			p.change("check", name, nil, func() error { return errors.New("it has other cores in Slurm than were asked for") })
		}
	}
	p.adviseOnSlices(has)
	return nil
}
