package zone

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/problem"
)

// MaxBulk is the most instances that one request creates.
const MaxBulk = 5000

// Newcomer is one instance of a bulk request.
type Newcomer struct {
	Name, Description string
	Launch            Launch
}

// Bulk asks for several instances of one project.
type Bulk struct {
	Project   string
	Instances []Newcomer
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
	Instance *Instance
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
	placed, err := bulk.fill(zones)
	if len(placed) >= bulk.Least {
		return placed, nil
	}
	if e := problem.As(err); e != nil && e.Kind == problem.KindCapacity {
		whole := *e
		whole.Detail, whole.Shortfall = bulk.explain(zones, e, len(placed))
		return nil, &whole
	}
	return nil, err
}

// explain restates the refusal of one instance as that of the whole request.
func (bulk Bulk) explain(zones []*Tx, last *problem.Error, fits int) (string, *problem.Shortfall) {
	short := &problem.Shortfall{Fragmented: last.Shortfall.Fragmented, Requested: bulk.Least, Fits: fits}
	pool := bulk.Instances[0].Launch.Spec.MachineType
	for _, tx := range zones {
		if p := tx.pools[pool]; p != nil {
			b := tx.newBooking("", pool, bulk.Instances[0].Launch.window(tx.Now))
			if at := p.Earliest(tx.ask(b, bulk.Least-fits, nil)); at != 0 && (short.Earliest == 0 || at < short.Earliest) {
				short.Earliest = at
			}
		}
	}
	return fmt.Sprintf("%s: %d of the %d %s instances requested would fit. %s", reasonFor(short.Fragmented), fits, bulk.Least, pool, earliestSentence(short.Earliest)), short
}

// fill creates instances until every zone has refused one, and returns the most telling refusal.
func (bulk Bulk) fill(zones []*Tx) (placed []Placed, refusal error) {
	counts := map[string]int{}
	open := append([]*Tx(nil), zones...)
	for len(placed) < len(bulk.Instances) && len(open) > 0 {
		tx, next := open[0], bulk.Instances[len(placed)]
		var in *Instance
		err := problem.Invalid("resource.locationPolicy", tx.Name, "The zones' maxCount constraints leave room for fewer than minCount instances.")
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
