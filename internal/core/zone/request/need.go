package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Need is capacity as a researcher asks for it.
type Need struct {
	// Name may be empty.
	Name string
	// It has either GPUs or Hosts.
	GPUs, Hosts int
	// Type is a GPU's name or a machine type. It may be empty where the project can have only one kind.
	Type   string
	Length time.Duration
	// Start is zero for now.
	Start timeline.Time
	model.Flexibility
	Dense bool
}

// lastWait returns the latest start of a need that names no time, and must wait.
func lastWait(tx *state.Tx, pool model.PoolID, from timeline.Time) timeline.Time {
	return max(from, min(from.Add(7*timeline.Day), limits.LastStart(tx, pool)))
}

// Book files the request that meets a need soonest. It is decided at once where it may be, and ends when it says.
// A refusal speaks of GPUs and nodes, and leaves what would work to Alternatives.
func Book(tx *state.Tx, project string, n Need) (*model.Request, error) {
	drafts, err := n.drafts(tx, project)
	if err != nil {
		return nil, err
	}
	name, err := freeName(tx, project, n.Name)
	if err != nil {
		return nil, err
	}
	for i := range drafts {
		drafts[i].ReservationName = name
	}
	d, err := soonest(tx, project, drafts)
	if err != nil {
		return nil, err
	}
	r, err := Create(tx, project, name, d)
	switch refusal := problem.As(err); {
	case err == nil && r.Waiting() && n.Start == 0 && r.LatestStart == 0:
		// Its time begins with its approval.
		flexible := *r
		flexible.LatestStart = lastWait(tx, r.Pool(), r.Window.Start)
		tx.Put(&flexible)
		return &flexible, nil
	case refusal == nil:
		return r, err
	case refusal.Kind == problem.KindCapacity:
		return nil, calendar.Reworded(err, noRoomFor(tx, &d), calendar.UnmetIn(err))
	case refusal.Kind == problem.KindQuota:
		return nil, calendar.Reworded(err, &problem.Error{Kind: refusal.Kind, Detail: refusal.Detail}, calendar.UnmetIn(err))
	}
	return nil, err
}

// soonest returns the draft that would be granted the earliest start, or else the first.
func soonest(tx *state.Tx, project string, drafts []model.Draft) (model.Draft, error) {
	best, bestStart := drafts[0], timeline.Forever
	for i := 0; len(drafts) > 1 && i < len(drafts) && bestStart > drafts[i].Window.Start; i++ {
		r, err := Create(tx.Fork(), project, drafts[i].ReservationName, drafts[i])
		if NeedsSearch(err) {
			return best, err
		}
		if err == nil && r.Reservation != "" && r.Window.Start < bestStart {
			best, bestStart = drafts[i], r.Window.Start
		}
	}
	return best, nil
}

func noRoomFor(tx *state.Tx, d *model.Draft) *problem.Error {
	size := tx.Env.Catalog.Describe(d.Machine.MachineType, d.Count, d.Slice.IsSet())
	if d.LatestStart > d.Window.Start {
		return calendar.NoRoom(tx.State, fmt.Sprintf("There is no room for %s with a start from %s to %s.", size, d.Window.Start, d.LatestStart))
	}
	return calendar.NoRoom(tx.State, fmt.Sprintf("There is no room for %s from %s to %s.", size, d.Window.Start, d.Window.End))
}

func (n Need) check() error {
	switch {
	case (n.GPUs == 0) == (n.Hosts == 0):
		return problem.Invalid("gpus", n.GPUs, "Give a number of GPUs or a number of nodes, and not both.")
	case n.Length < time.Second:
		return problem.Invalid("duration", n.Length, "It must be at least a second.")
	}
	return cmp.Or(problem.CheckRange("gpus", n.GPUs, 0, state.MaxCount), problem.CheckRange("nodes", n.Hosts, 0, state.MaxCount))
}

// drafts returns one for each pool that could meet the need with no more GPUs than any other. A project's own pools come first.
func (n Need) drafts(tx *state.Tx, project string) (drafts []model.Draft, err error) {
	pools, err := n.pools(tx, project)
	if err := cmp.Or(n.check(), err); err != nil {
		return nil, err
	}
	for _, pool := range pools {
		d, err := n.draftIn(tx, pool)
		if err != nil {
			return nil, err
		}
		if d.Slice.Hosts(d.Count) <= tx.Calendars[pool].Bookable() {
			drafts = append(drafts, d)
		}
	}
	if drafts == nil {
		size := tx.Env.Catalog.Describe(pools[0].MachineType(), tx.Calendars[pools[0]].Bookable(), false)
		d, _ := n.draftIn(tx, pools[0]) // it has just passed
		asked := calendar.Unmet{Zone: tx.Name, Holder: model.Holder{Project: project, Name: n.Name}, Pool: pools[0], Slice: d.Slice, Count: d.Count, Window: d.Window}
		return nil, calendar.Reworded(nil, calendar.NoRoom(tx.State, "That is more than can be booked at one time, which is "+size+"."), asked)
	}
	gpus := func(d model.Draft) int { return min(n.GPUs, 1) * d.Count * d.Machine.GPUs }
	isOwn := func(d model.Draft) bool { return tx.Settings(d.Pool()).Projects != nil }
	slices.SortStableFunc(drafts, func(a, b model.Draft) int {
		return cmp.Or(cmp.Compare(gpus(a), gpus(b)), bit.First(isOwn(a), isOwn(b)), cmp.Compare(a.Count, b.Count))
	})
	fewest := gpus(drafts[0])
	return slices.DeleteFunc(drafts, func(d model.Draft) bool { return gpus(d) > fewest }), nil
}

// gpuPools returns the pools with GPUs that a project may book, by the name of their GPU.
func gpuPools(tx *state.Tx, project string) map[string][]model.PoolID {
	all := map[string][]model.PoolID{}
	for _, pool := range tx.Pools() {
		if m := tx.Env.Catalog.Type(pool.MachineType()); m.GPUs > 0 && tx.Settings(pool).IsOpenTo(project) {
			all[m.GPUName()] = append(all[m.GPUName()], pool)
		}
	}
	return all
}

// pools returns those of the need's type, the largest first.
func (n Need) pools(tx *state.Tx, project string) (pools []model.PoolID, err error) {
	word := strings.ToLower(n.Type)
	if tx.Env.Catalog.Type(word) != nil {
		if err := calendar.UsePool(tx, model.PoolFor(word)); err != nil {
			return nil, err
		}
	}
	if named := cmp.Or(tx.SliceFor(word).Pool, model.PoolFor(word)); tx.Calendars[named] != nil {
		return []model.PoolID{named}, nil
	}
	byGPU := gpuPools(tx, project)
	all := slices.Sorted(maps.Keys(byGPU))
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return word != "" && !tx.Env.Catalog.Type(byGPU[name][0].MachineType()).HasGPU(word)
	})
	switch {
	case len(names) == 0 && tx.Env.InventPools:
		return nil, problem.Invalid("type", n.Type, "A sandbox's pool appears when its machine type is first named. Name one, such as a4-highgpu-8g.")
	case len(all) == 0:
		return nil, problem.New(problem.KindState, "Zone %s has no GPUs that project %s may book.", tx.Name, project)
	case len(names) == 0:
		return nil, problem.Invalid("type", n.Type, "Project %s can book no such GPU in zone %s. It can book: %s.", project, tx.Name, strings.Join(all, ", "))
	case byGPU[word] != nil:
		names = []string{word}
	case len(names) > 1:
		return nil, problem.Invalid("type", n.Type, "There is more than one kind of GPU. Choose from: %s.", strings.Join(names, ", "))
	}
	pools = byGPU[names[0]]
	slices.SortStableFunc(pools, func(a, b model.PoolID) int {
		return cmp.Compare(tx.Calendars[b].Bookable(), tx.Calendars[a].Bookable())
	})
	return pools, nil
}

// draftIn asks a pool for the smallest slice that has enough GPUs, or else for whole hosts.
func (n Need) draftIn(tx *state.Tx, pool model.PoolID) (d model.Draft, err error) {
	host := tx.Env.Catalog.Type(pool.MachineType())
	machineType, sold := host.Name, tx.SlicesOf(pool)
	switch i := slices.IndexFunc(sold, func(s model.Slice) bool { return s.GPUs >= n.GPUs }); {
	case n.Hosts > 0:
		d.Count = n.Hosts
	case host.GPUs == 0:
		return d, problem.Invalid("type", n.Type, "Its nodes have no GPUs. Ask for a number of nodes.")
	case i >= 0:
		d.Count, d.Slice, machineType = 1, sold[i], sold[i].MachineType
	default:
		d.Count = (n.GPUs + host.GPUs - 1) / host.GPUs
	}
	if n.Dense && !d.Slice.IsSet() || tx.Env.Rules.Calendar.Strict {
		d.Deployment = model.Dense
	}
	d.Submit, d.Calendar, d.AutoDelete, d.SpecificOnly, d.Flexibility = true, true, true, true, n.Flexibility
	d.Window.Start = cmp.Or(n.Start, tx.Now.WholeSecond())
	d.Window.End = d.Window.Start.Add(n.Length)
	if n.Waitlist && n.Start == 0 && n.LatestStart == 0 {
		d.LatestStart = lastWait(tx, pool, d.Window.Start)
	}
	if d.LatestStart != 0 {
		d.LatestStart = min(d.LatestStart, max(d.Window.Start, limits.LastStart(tx, pool)))
	}
	d.Machine, err = tx.Env.Catalog.Full(catalog.Spec{MachineType: machineType})
	return d, err
}
