package zone_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/model"
)

// dice makes random commands for a small zone.
type dice struct {
	*rand.Rand
	z *story
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) name() string         { return oneOf(d, "a", "b", "c", "d", "e", "f") }
func (d dice) project() string      { return oneOf(d, owner, owner, "team-b") }
func (d dice) hours() time.Duration { return time.Duration(d.IntN(12)) * time.Hour }
func (d dice) count() int           { return 1 + d.IntN(1+d.IntN(9)) }
func (d dice) later() timeline.Time { return d.z.env.Now.Add(time.Hour + d.hours()) }
func (d dice) subBlock() *model.SubBlock {
	return oneOf(d, slices.DeleteFunc(d.z.SubBlocks(), func(sb *model.SubBlock) bool { return len(sb.Hosts) == 0 })...)
}

// shuffledFleet is the first fleet with a rack renamed, moved or gone, and a few hosts moved or gone.
func (d dice) shuffledFleet() (hosts []model.Location) {
	fleet := layout([][]int{racks(4, 4, 4), racks(4, 3)})
	rack, fate := oneOf(d, fleet...).SubBlock, d.IntN(6)
	for _, h := range fleet {
		if d.IntN(12) == 0 {
			other := oneOf(d, fleet...)
			h.SubBlock, h.Block = other.SubBlock, other.Block
		}
		switch {
		case h.SubBlock == rack && fate == 0, d.IntN(20) == 0:
			continue
		case h.SubBlock == rack && fate == 1:
			h.SubBlock += "x"
		case h.SubBlock == rack && fate == 2:
			h.Block = "b3"
		}
		hosts = append(hosts, h)
	}
	return hosts
}

func (d dice) host() string          { return oneOf(d, d.subBlock().Hosts...).Name }
func (d dice) expiry() timeline.Time { return oneOf(d, 0, d.later(), d.later(), d.later()) }

func (d dice) job() job {
	j := outsider(d.name(), d.host(), oneOf(d, 0, d.later()))
	j.Run, j.Projects = j.host, oneOf(d, nil, []string{d.project()})
	return j
}

func (d dice) options() []option {
	return slices.DeleteFunc([]option{dense, swapping, automatic, sharedWith("team-b")}, func(option) bool { return d.IntN(2) == 0 })
}

func (d dice) draft() model.Draft {
	start := d.z.env.Now.Sub(epoch) + d.hours()
	made := draft(d.count(), start, start+time.Hour+d.hours(), d.options()...)
	made.AutoDelete, made.Calendar = d.IntN(12) > 0, d.IntN(2) == 0
	return made
}

func (d dice) launch(reservation string) model.Launch {
	l := oneOf(d, anywhere(), into(reservation))
	if d.IntN(3) == 0 {
		l.Model = oneOf(d, model.Spot, model.Bound)
	}
	l.DeleteAtEnd, l.RunFor, l.NoRestart = d.IntN(2) == 0, d.hours(), d.IntN(4) == 0
	return l
}

func (d dice) commands() map[string]func(*zone.Tx) error {
	name, fr, project, vm := d.name(), "fr-"+d.name(), d.project(), "vm-"+d.name()
	either, next := oneOf(d, name, fr), d.draft()
	if held := slices.Collect(d.z.Reservations(owner, "")); len(held) > 0 && d.IntN(4) > 0 {
		either = oneOf(d, held...).Name
	}
	target := model.Target{Project: owner, Reservation: either}
	edits := []zone.ReservationEdit{{AddConsumers: []string{"team-b"}}, {Shared: new(false)}, {Emergent: new(true)}}
	amendments := []func(*model.Draft){
		func(e *model.Draft) { e.RequestSpec = next.RequestSpec },
		func(e *model.Draft) { e.Count = next.Count },
		func(e *model.Draft) { e.AutoDelete = !e.AutoDelete },
	}
	from, to := next.Window.Start.Sub(epoch), next.Window.End.Sub(epoch)
	subBlockName := func() string { return d.subBlock().Name }
	return map[string]func(*zone.Tx) error{
		"reserve": reserve(name, d.count(), d.expiry(), d.options()...), "resize": resize(either, d.count()), "remove": remove(either),
		"expire": edit(either, zone.ReservationEdit{Expiry: &zone.Expiry{At: d.expiry()}}),
		"share":  edit(either, oneOf(d, edits...)),
		"submit": submit(fr, next), "submit again": submit(fr, next),
		"approve": approve(fr), "decline": decline(fr), "cancel": cancel(fr), "discard": discard(fr),
		"amend":  amend(fr, oneOf(d, amendments...)),
		"extend": func(tx *zone.Tx) error { return only(tx.Extend(owner, either, d.later().Add(d.hours()))) },
		"end":    func(tx *zone.Tx) error { return tx.End(owner, either, zone.ByOwner) },
		"launch": launch(project, vm, d.launch(either)), "launch again": launch(project, vm, d.launch(either)),
		"stop":   func(tx *zone.Tx) error { return only(tx.StopInstance(project, vm)) },
		"start":  func(tx *zone.Tx) error { return only(tx.StartInstance(project, vm, "")) },
		"delete": func(tx *zone.Tx) error { return only(tx.DeleteInstance(project, vm)) },
		"report": func(tx *zone.Tx) error { return only(tx.ReportHost(project, vm, "")) },
		"report rack": func(tx *zone.Tx) error {
			rack := target
			rack.Block, rack.SubBlock = either+"-block-0001", either+"-block-0001-subblock-0001"
			return only(tx.ReportSubBlock(rack, d.IntN(3) == 0, ""))
		},
		"fail": fail(d.host(), d.host()), "repair": repair(several(6, d.host)...),
		"feed": feed(d.IntN(2) == 0, d.host()),
		"cut":  func(tx *zone.Tx) error { return tx.Fail(zone.Parts{SubBlocks: []string{d.subBlock().Name}}, "") },
		"join": func(tx *zone.Tx) error {
			return tx.Repair(zone.Parts{SubBlocks: several(6, subBlockName)})
		},
		"perform": func(tx *zone.Tx) error {
			return only(tx.PerformMaintenance(target, oneOf(d, zone.AllHosts, zone.BusyHosts, zone.UnusedHosts)))
		},
		"schedule": schedule(zone.MaintenancePlan{SubBlock: subBlockName(), Type: oneOf(d, model.Scheduled, model.Unscheduled)}, from, to),
		"import": func(tx *zone.Tx) error {
			sb := d.subBlock()
			// Moving a host that is known already may endanger a booking, and is left to "reimport".
			return tx.Add([]model.Location{place("extra-"+name, sb.Block, sb.Name)})
		},
		"reimport": func(tx *zone.Tx) error { return only(tx.Import(zone.Listing{Hosts: d.shuffledFleet(), Remove: true})) },
		"drain":    setServiceState(model.Drained, d.host()),
		"retire":   setServiceState(model.Retired, d.host()),
		"resume":   setServiceState(model.InService, several(8, d.host)...),
		"use": func(tx *zone.Tx) error {
			return only(tx.ReportUse(map[string]bool{d.host(): true, d.host(): true, d.host(): false}))
		},
		"work": report(several(d.IntN(8), d.job)...), "pass": pass(several(d.IntN(8), d.job)...),
		"configure": configure(func(s *model.PoolSettings) {
			s.ClearAfter = oneOf(d, nil, nil, new(time.Hour))
			s.LeadTime, s.Turnaround = oneOf(d, 0, 0, d.hours()), oneOf(d, 0, 0, time.Hour)
			s.Spares.PerSubBlock, s.Spares.PerPool = oneOf(d, 0, 0, 1), oneOf(d, 0, 0, 1)
		}),
	}
}

func TestRandomCommandsKeepEveryPromise(t *testing.T) {
	succeeded, offers := map[string]int{}, new(offerTally)
	for seed := range uint64(*seeds) {
		z := newZone(t, racks(4, 4, 4), racks(4, 3))
		d := dice{rand.New(rand.NewPCG(seed, 3)), z}
		replica := zone.New(z.Name)
		for step := range 250 {
			if d.IntN(8) == 0 {
				z.goTo(z.env.Now.Add(d.hours() / 4))
			}
			commands := d.commands()
			name := oneOf(d, slices.Sorted(maps.Keys(commands))...)
			z.t = prefixed{t, fmt.Sprintf("seed %d, step %d, %s: ", seed, step, name)}
			before, snapshot := z.State, dump(z.State)
			switch err := z.try(commands[name]); {
			case err == nil:
				succeeded[name]++
			case problem.As(err) == nil:
				z.t.Fatal(err)
			}
			offers.check(d)
			if d.IntN(4) == 0 {
				replica = catchUp(d, replica)
				want(z, "a replica that has caught up", dump(replica), dump(reload(z)))
				want(z, "its breaches", fmt.Sprint(audit.Check(replica)), "[]")
			}
			want(z, "the state that the decision was made on", dump(before), snapshot)
			want(z, "the state rebuilt from its records", dump(reload(z)), dump(z.State))
			if !slices.Contains([]string{"fail", "report", "report rack", "cut", "repair", "join", "configure", "reimport", "retire"}, name) {
				z.wantNoWorse(before)
			}
		}
	}
	if offers.made < 500 || offers.late*50 > offers.made {
		t.Errorf("%d of %d offered starts were not the earliest; want at most 2%% of at least 500", offers.late, offers.made)
	}
	for name := range (dice{rand.New(rand.NewPCG(0, 0)), newZone(t, racks(1))}).commands() {
		if succeeded[name] < 5 {
			t.Errorf("%s succeeded only %d times, so it is hardly tested", name, succeeded[name])
		}
	}
}

// offerTally counts the starts that refusals have offered, and those for which an earlier one would have been granted.
type offerTally struct{ made, late int }

// check tries a random request and, if it is refused, takes the refusal at its word. It keeps nothing.
func (o *offerTally) check(d dice) {
	z, asked := d.z, d.draft()
	asked.Calendar = true
	env, quota := z.env, zone.Limits{Hosts: map[string]int{zone.EveryPool: oneOf(d, 6, 12, zone.MaxCount)}}
	env.Limits = func(string) zone.Limits { return quota }
	try := func(count int, start timeline.Time) error {
		moved := asked
		moved.Count, moved.Window = count, asked.Window.MoveTo(start)
		return submit("probe", moved)(z.Begin(env))
	}
	refusal := problem.As(zone.Explain(z.t.Context(), try(asked.Count, asked.Window.Start)))
	if refusal == nil {
		return
	}
	facts := refusal.Shortfall
	if facts.Fits > 0 {
		want(z, "asking for as many as would fit", try(facts.Fits, asked.Window.Start), nil)
	}
	last := asked.Window.Start.Add(2 * day)
	if facts.Earliest != 0 {
		want(z, "asking at the offered start", try(asked.Count, facts.Earliest), nil)
		o.made, last = o.made+1, facts.Earliest
	}
	for start := asked.Window.Start; start < last; start = start.Add(time.Hour) {
		if try(asked.Count, start) == nil {
			o.late++
			return
		}
	}
}

// catchUp gives a replica the latest document of each record that has changed, in any order, as the store does.
func catchUp(d dice, replica *zone.State) *zone.State {
	var changes []record.Change
	for _, id := range slices.SortedFunc(maps.Keys(d.z.unreplicated), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		changes = append(changes, stored(d.z, id[0], id[1], d.z.unreplicated[id]))
	}
	clear(d.z.unreplicated)
	d.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	return replica.Apply(d.z.Now, changes)
}

// stored passes a record, which is nil for a deletion, through JSON.
func stored(z *story, kind, key string, r record.Record) record.Change {
	var doc []byte
	if r != nil {
		doc, _ = json.Marshal(r)
	}
	c, err := record.NewDecoder(zone.Kinds).Decode(kind, key, string(doc))
	if err != nil {
		z.t.Fatal(err)
	}
	return c
}

var seeds = flag.Int("seeds", 40, "how many seeds the property test runs")

func several[T any](n int, draw func() T) []T {
	drawn := make([]T, n)
	for i := range drawn {
		drawn[i] = draw()
	}
	return drawn
}

// wantNoWorse checks that no booking whose window, count and stage are unchanged has come closer to being short.
func (z *story) wantNoWorse(before *zone.State) {
	for _, b := range z.Bookings() {
		old := before.Booking(b.Holder)
		if old == nil || b.Holder.Kind != model.ReservationHolder {
			continue
		}
		unchanged := old.Window == b.Window && old.Count() == b.Count() && old.Stage == b.Stage
		if unchanged && z.Shortfall(b) > before.Shortfall(old) {
			z.t.Fatal("the shortfall of ", b.Key(), " grew from ", before.Shortfall(old), " to ", z.Shortfall(b))
		}
	}
}

// reload passes every record through JSON, and loads them in reverse order, a few at a time.
func reload(z *story) *zone.State {
	var changes []record.Change
	for r := range z.Records() {
		kind, key := r.Identity()
		changes = append(changes, stored(z, kind, key, r))
	}
	slices.Reverse(changes)
	loader := zone.NewLoader(z.Name, z.Now)
	for batch := range slices.Chunk(changes, 3) {
		loader.Add(batch)
	}
	return loader.Finish()
}

// dump spells out a state's records, and what is derived from them.
func dump(s *zone.State) string {
	records, _ := json.Marshal(slices.Collect(s.Records()))
	return string(records) + s.DumpIndexes(owner, machine)
}

type prefixed struct {
	testing.TB
	prefix string
}

func (p prefixed) Fatal(args ...any)                 { p.TB.Fatal(p.prefix + fmt.Sprint(args...)) }
func (p prefixed) Fatalf(format string, args ...any) { p.Fatal(fmt.Sprintf(format, args...)) }
