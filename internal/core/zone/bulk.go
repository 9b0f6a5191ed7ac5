package zone

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// MaxBulk is the most instances that one request creates.
const MaxBulk = 5000

// BulkInstance is one instance of a bulk request.
type BulkInstance struct {
	Name, Description string
	Launch            model.Launch
}

// instance returns the instance as far as it is known before it is created.
func (b *BulkInstance) instance(project string) *model.Instance {
	return &model.Instance{Meta: record.Meta{Project: project, Name: b.Name}, Launch: b.Launch}
}

// Bulk asks for several instances of one project.
type Bulk struct {
	Project   string
	Instances []BulkInstance
	// Least is the fewest that will do.
	Least int
	// Zones, unless it is nil, names the only ones that they may go to.
	Zones []string
	// Spread lets the instances go to several zones, and Balance deals them out evenly.
	Spread, Balance bool
	// MostIn caps the instances in a zone.
	MostIn map[string]int
}

// Placed is an instance of a bulk request, with its zone.
type Placed struct {
	Zone     string
	Instance *model.Instance
}

// BulkResult is what has come of a bulk request.
type BulkResult struct {
	Placed []Placed
	// Refusal is why the other instances were not created, and Zone where they were tried.
	Refusal error
	Zone    string
}

// CreateInstances creates as many of the instances as fit in the zones, or fails if
// that is fewer than the least. Even then, the result has the zone.
func CreateInstances(region Region, bulk Bulk) (BulkResult, error) {
	like := bulk.Instances[0].instance(bulk.Project)
	zones, err := region.zonesFor(like, bulk.Zones)
	if err != nil {
		return BulkResult{}, err
	}
	for _, tx := range zones {
		for _, in := range bulk.Instances {
			if Instances.In(tx).Get(bulk.Project+"/"+in.Name) != nil {
				return BulkResult{}, problem.Exists(tx.Path(bulk.Project, "instances", in.Name))
			}
		}
	}
	if len(zones) > 1 && (!bulk.Spread || like.Placement != nil) {
		zones = Region{bulk.bestOf(zones)}
	}
	before := make([]*Tx, len(zones))
	for i, tx := range zones {
		before[i] = tx.fork()
	}
	result := bulk.fill(zones)
	switch {
	case len(result.Placed) >= bulk.Least:
		return result, nil
	case problem.Is(result.Refusal, problem.KindCapacity):
		return BulkResult{Zone: result.Zone}, bulk.refuse(before, result.Placed, result.Refusal)
	}
	return BulkResult{Zone: result.Zone}, result.Refusal
}

// bestOf returns the zone that takes the most of the instances.
func (bulk Bulk) bestOf(zones Region) *Tx {
	best, most := zones[0], -1
	for _, tx := range zones {
		trial := bulk.fill(Region{tx.fork()})
		// A zone that lacks the named reservation is the worst choice, even for the error.
		if n := len(trial.Placed) - bit.Of(problem.Is(trial.Refusal, problem.KindInvalid)); n > most {
			best, most = tx, n
		}
		if most == len(bulk.Instances) {
			break
		}
	}
	return best
}

// refuse restates the refusal of one instance as that of the whole request. The zones are as they were before it.
func (bulk Bulk) refuse(zones []*Tx, placed []Placed, last error) error {
	u := &unexplained{summary: problem.As(last), fragmented: isFragmented(last)}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts := problem.Shortfall{Requested: bulk.Least, Fits: len(placed), Fragmented: u.fragmented}
		for _, tx := range zones {
			if at := bulk.earliest(ctx, tx, placed); at != 0 && (facts.Earliest == 0 || at < facts.Earliest) {
				facts.Earliest = at
			}
		}
		offer := offerSentence(facts, false)
		if len(zones) > 1 {
			offer += " That is for one zone by itself."
		}
		machineType := bulk.Instances[0].Launch.Spec.MachineType
		fit := fmt.Sprintf("%d of the %d %s instances requested would fit.", facts.Fits, facts.Requested, machineType)
		if terms := bulk.Instances[0].Launch.Placement; terms.IsStrict() {
			if facts.Earliest == 0 {
				offer = "No later start can be promised."
			}
			return fmt.Sprintf("%s %s %s", distanceSentence(terms), fit, offer), facts
		}
		return fmt.Sprintf("%s: %s %s", reasonFor(facts.Fragmented), fit, offer), facts
	}
	return u
}

// earliest returns when a zone could take the least number of instances, or zero.
func (bulk Bulk) earliest(ctx context.Context, tx *Tx, placed []Placed) timeline.Time {
	launch := &bulk.Instances[0].Launch
	slice := tx.SliceFor(launch.Spec.MachineType)
	pool := cmp.Or(slice.Pool, launch.Pool())
	if most, capped := bulk.MostIn[tx.Name]; tx.pools[pool] == nil || capped && most < bulk.Least {
		return 0
	}
	if launch.Placement.IsStrict() {
		return bulk.earliestTogether(ctx, tx, pool)
	}
	if launch.Model == model.Spot {
		return tx.earliestSpot(ctx, pool, slice.Hosts(bulk.Least))
	}
	all := tx.newStartQuery(bulk.Project, pool, bulk.Least, launch.Window(tx.Now)).of(slice)
	// While the reservations that took some instances last, only the rest need hosts of their own.
	rest := *all
	for _, p := range placed {
		if p.Zone == tx.Name && p.Instance.Reservation != "" {
			rest.count--
			rest.latest = min(rest.latest, tx.TenureEnd(p.Instance)-1)
		}
	}
	if rest.count < all.count {
		if at := rest.earliest(ctx); at != 0 {
			return at
		}
	}
	return all.earliest(ctx)
}

// earliestTogether is earliest for instances that are promised a distance. It searches for the ideal shape, which keeps
// that if any does. It cannot search beside instances that already run.
func (bulk Bulk) earliestTogether(ctx context.Context, tx *Tx, pool model.PoolID) timeline.Time {
	in := bulk.Instances[0].instance(bulk.Project)
	if in.Model == model.Spot || tx.besidePeers(in) != nil || !tx.pools[pool].fitsWithin(in.Placement.Within, bulk.Least) {
		return 0
	}
	q := tx.newStartQuery(bulk.Project, pool, bulk.Least, in.Window(tx.Now))
	q.dense = true
	if at := q.earliest(ctx); at > tx.Now {
		return at
	}
	return 0
}

// fill creates instances until every zone has refused one, and keeps the most telling refusal.
func (bulk Bulk) fill(zones Region) (result BulkResult) {
	batches := map[*Tx]*Batch{}
	for _, tx := range zones {
		share := len(bulk.Instances)
		if bulk.Balance {
			share = (share + len(zones) - 1) / len(zones)
		}
		batches[tx] = tx.together(min(share, cmp.Or(bulk.MostIn[tx.Name], share)))
	}
	counts, open := map[string]int{}, slices.Clone(zones)
	for len(result.Placed) < len(bulk.Instances) && len(open) > 0 {
		tx, next := open[0], bulk.Instances[len(result.Placed)]
		batches[tx].expectAtMost(len(bulk.Instances) - len(result.Placed))
		var in *model.Instance
		const why = "The zones' maxCount constraints leave room for fewer than minCount instances."
		err := problem.Invalid("resource.locationPolicy", tx.Name, why)
		if most, capped := bulk.MostIn[tx.Name]; !capped || counts[tx.Name] < most {
			in, err = batches[tx].createNext(bulk.Project, next)
		}
		if err != nil {
			if result.Refusal == nil || problem.Is(result.Refusal, problem.KindInvalid) {
				result.Refusal, result.Zone = err, tx.Name
			}
			open = open[1:]
			continue
		}
		result.Placed = append(result.Placed, Placed{tx.Name, in})
		counts[tx.Name]++
		if bulk.Balance {
			open = append(open[1:], tx)
		}
	}
	return result
}

var namePattern = regexp.MustCompile(`^([^#]*)(#{1,18})([^#]*)$`)

// NamesFrom expands a pattern such as "node-###" into count names. Numbering goes on
// from the highest that the project has in the zones.
func NamesFrom(zones []*Tx, project, pattern string, count int) ([]string, error) {
	const field = "resource.namePattern"
	m := namePattern.FindStringSubmatch(pattern)
	if m == nil {
		return nil, problem.Invalid(field, pattern, "It must hold one run of 1 to 18 '#' characters.")
	}
	prefix, width, suffix := m[1], len(m[2]), m[3]
	last := 0
	for _, tx := range zones {
		for in := range Instances.In(tx).Under(project + "/" + prefix) {
			digits, ok := strings.CutSuffix(in.Name[len(prefix):], suffix)
			if n, err := strconv.Atoi(digits); ok && err == nil && len(digits) == width {
				last = max(last, n)
			}
		}
	}
	if len(strconv.Itoa(last+count)) > width {
		return nil, problem.Invalid(field, pattern, "It has too few '#' characters for %d more instances.", count)
	}
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%0*d%s", prefix, width, last+1+i, suffix)
	}
	return names, problem.CheckName(field, names[0])
}
