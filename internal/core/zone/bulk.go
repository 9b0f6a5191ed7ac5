package zone

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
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

// Bulk asks for several instances of one project.
type Bulk struct {
	Project   string
	Instances []BulkInstance
	// Least is the fewest that will do.
	Least int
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

// CreateInstances creates as many of the instances as fit in the zones, or fails if
// that is fewer than the least.
func CreateInstances(zones []*Tx, bulk Bulk) ([]Placed, error) {
	for _, tx := range zones {
		for _, in := range bulk.Instances {
			if tx.instances.Get(bulk.Project+"/"+in.Name) != nil {
				return nil, problem.Exists(tx.Path(bulk.Project, "instances", in.Name))
			}
		}
	}
	if !bulk.Spread && len(zones) > 1 {
		best, most := zones[0], -1
		for _, tx := range zones {
			placed, err := bulk.fill([]*Tx{tx.Begin(tx.env)})
			// A zone that lacks the named reservation is the worst choice, even for the error.
			if n := len(placed) - btoi(problem.Is(err, problem.KindInvalid)); n > most {
				best, most = tx, n
			}
			if most == len(bulk.Instances) {
				break
			}
		}
		zones = []*Tx{best}
	}
	before := make([]*Tx, len(zones))
	for i, tx := range zones {
		before[i] = tx.snapshot()
	}
	placed, err := bulk.fill(zones)
	if len(placed) >= bulk.Least {
		return placed, nil
	}
	if !problem.Is(err, problem.KindCapacity) {
		return nil, err
	}
	return nil, bulk.refuse(before, placed, err)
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

// fill creates instances until every zone has refused one, and returns the most telling refusal.
func (bulk Bulk) fill(zones []*Tx) (placed []Placed, refusal error) {
	counts := map[string]int{}
	open := append([]*Tx(nil), zones...)
	for len(placed) < len(bulk.Instances) && len(open) > 0 {
		tx, next := open[0], bulk.Instances[len(placed)]
		var in *model.Instance
		const why = "The zones' maxCount constraints leave room for fewer than minCount instances."
		err := problem.Invalid("resource.locationPolicy", tx.Name, why)
		if most, capped := bulk.MostIn[tx.Name]; !capped || counts[tx.Name] < most {
			in, err = tx.CreateInstance(bulk.Project, next.Name, next.Description, next.Launch)
		}
		if err != nil {
			if refusal == nil || problem.Is(refusal, problem.KindInvalid) {
				refusal = err
			}
			open = open[1:]
			continue
		}
		placed = append(placed, Placed{tx.Name, in})
		counts[tx.Name]++
		if bulk.Balance {
			open = append(open[1:], tx)
		}
	}
	return placed, refusal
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
		for in := range tx.instances.Under(project + "/" + prefix) {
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
