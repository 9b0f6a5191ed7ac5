package audit

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone/state"
)

// Sum names one way in which a project's month must add up. The values are stored.
type Sum string

// The budget must have paid for what the ledger has. The hosts must add up to their accounts,
// and neither users nor borrowers can have had more than these.
const (
	BudgetSum Sum = "budget"
	HostSum   Sum = "hosts"
	UserSum   Sum = "users"
	LoanSum   Sum = "loans"
)

// Imbalance is by how many GPU-milliseconds a project's month, in one zone, does not add up.
type Imbalance struct {
	Zone, Project string
	Month         timeline.Time
	Sum           Sum
	Excess        int64
}

// Problem returns a sentence.
func (i Imbalance) Problem() string {
	what := map[Sum]string{
		BudgetSum: "its budget and its ledger differ by",
		HostSum:   "its hosts and its accounts differ by",
		UserSum:   "its users exceed what it used by",
		LoanSum:   "its loans exceed what it was delivered by",
	}[i.Sum]
	return fmt.Sprintf("zone %s: in %s, project %s does not add up: %s %.6g GPU-hours",
		i.Zone, i.Month.MonthName(), i.Project, what, timeline.Hours(i.Excess))
}

// Month adds up a zone's ledger from the start of the month to the zone's last change.
type Month struct {
	zone *state.State
	// reports holds one for each kind of entry.
	reports map[ledger.Kind]*usage.Report
}

// NewMonth returns one with no entries yet.
func NewMonth(s *state.State, site usage.Site) *Month {
	m := &Month{zone: s, reports: map[ledger.Kind]*usage.Report{}}
	for _, kind := range ledger.Kinds {
		m.reports[kind], _ = usage.New(m.Query(), site) // the query is valid
	}
	return m
}

// Query says which entries it wants, of every kind.
func (m *Month) Query() usage.Query {
	soFar := timeline.Window{Start: m.zone.Now.Month().Start, End: m.zone.Now}
	return usage.Query{Window: soFar, Zone: m.zone.Name, By: []string{"project"}}
}

// Add takes an entry.
func (m *Month) Add(e usage.Entry) error { return m.reports[e.Kind].Add(e) }

// Imbalances holds the entries against each other, and against the budgets of the projects that exist.
func (m *Month) Imbalances(projects []string, c catalog.Catalog) (found []Imbalance, err error) {
	sums := map[ledger.Kind]map[string]usage.Totals{}
	for kind, report := range m.reports {
		rows, err := report.Rows()
		if err != nil {
			return nil, err
		}
		sums[kind] = map[string]usage.Totals{}
		for row := range rows {
			if row.ProjectEnd == timeline.Forever {
				sums[kind][row.Project] = row.Totals
			}
		}
	}
	for _, project := range projects {
		want := func(sum Sum, excess int64) {
			if excess > 0 {
				found = append(found, Imbalance{m.zone.Name, project, m.zone.Now.Month().Start, sum, excess})
			}
		}
		total, loans := sums[ledger.Total][project], sums[ledger.Loan][project]
		want(BudgetSum, distance(m.zone.ChargedSoFar(project, c), total.Budget+loans.Budget))
		want(HostSum, distance(sums[ledger.Host][project].GPUs.Delivered, total.GPUs.Delivered))
		want(UserSum, sums[ledger.User][project].GPUs.Used-total.GPUs.Used)
		want(LoanSum, loans.LentGPUs-total.GPUs.Delivered)
	}
	return found, nil
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// Unknown returns the imbalances that are new, or larger than they were known to be.
func Unknown(found, known []Imbalance) []Imbalance {
	accepted := map[Imbalance]int64{}
	about := func(i Imbalance) Imbalance {
		i.Excess = 0
		return i
	}
	for _, i := range known {
		accepted[about(i)] = i.Excess
	}
	return slices.DeleteFunc(found, func(i Imbalance) bool { return i.Excess <= accepted[about(i)] })
}
