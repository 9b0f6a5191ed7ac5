package zone

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
)

// lowBudgetPercent is how little of a month's budget is left when its project is warned.
const lowBudgetPercent = 20

// Budget is where a project stands in one calendar month, in GPU-milliseconds.
type Budget struct {
	Project        string
	Month          timeline.Window
	Limit, Charged int64
}

// Left returns what can still be granted.
func (b Budget) Left() int64 { return max(0, b.Limit-b.Charged) }

// Low reports whether so little is left that the project is warned.
func (b Budget) Low() bool { return b.Left() <= b.Limit/100*lowBudgetPercent }

// BudgetIn returns a project's standing in the month of a time, given its GPU-hours for each month.
// The month must not have passed.
func (s *State) BudgetIn(project string, t timeline.Time, hours int, c catalog.Catalog) Budget {
	month := t.Month()
	return Budget{Project: project, Month: month, Limit: int64(hours) * time.Hour.Milliseconds(), Charged: s.charged(project, month, c)}
}

// ChargedSoFar returns the GPU-milliseconds that a project's budget has paid for the part of this month that has passed.
func (s *State) ChargedSoFar(project string, c catalog.Catalog) int64 {
	return s.charged(project, timeline.Window{Start: s.Now.Month().Start, End: s.Now}, c)
}

// charged takes a month, or this one until now.
func (s *State) charged(project string, month timeline.Window, c catalog.Catalog) (total int64) {
	if spent := s.spending.Get(project); spent != nil && spent.Month == month.Start {
		total = spent.GPUMilliseconds
	}
	for pool := range s.pools {
		total += int64(c.Type(pool.MachineType()).GPUs) * s.booked.Get(project+sep+string(pool)).Area(month)
		total += s.sliced.gpus.Get(project + sep + string(pool)).Area(month)
	}
	for refund := range s.refunds.Under(project + "/") {
		total -= refund.GPUMilliseconds(month, s.Now)
	}
	for refund := range s.borrowingsOf(project) {
		total += refund.GPUMilliseconds(month, s.Now)
	}
	return total + s.attachedGPUs.Get(project).Area(month)
}

// budgetLeft returns the GPU-milliseconds that a project can still be charged this month.
func (tx *Tx) budgetLeft(project string) int64 {
	hours := tx.limits(project).MonthlyGPUHours
	if hours == nil {
		return math.MaxInt64
	}
	return tx.BudgetIn(project, tx.Now, *hours, tx.env.Catalog).Left()
}

// budgetsOver returns a project's standing in each month of w, which must have an end. With no budget it returns none.
func (tx *Tx) budgetsOver(project string, w timeline.Window) (months []Budget) {
	hours := tx.limits(project).MonthlyGPUHours
	for t := w.Start; hours != nil && t < w.End; t = t.Month().End {
		months = append(months, tx.BudgetIn(project, t, *hours, tx.env.Catalog))
	}
	return months
}

// gpusOf returns how many GPUs each of a booking's hosts or slices is charged for.
func (tx *Tx) gpusOf(b *model.Booking) int {
	return cmp.Or(b.Slice.GPUs, tx.builtInGPUs(b.Pool)) + b.AttachedGPUs
}

func (tx *Tx) builtInGPUs(pool model.PoolID) int { return tx.env.Catalog.Type(pool.MachineType()).GPUs }

// affordable returns how many GPUs a project's budget allows it throughout w.
func (tx *Tx) affordable(project string, w timeline.Window) int {
	most := int64(math.MaxInt32)
	if tx.limits(project).MonthlyGPUHours != nil && w.Start.Add(Horizon) < w.End {
		return 0
	}
	for _, b := range tx.budgetsOver(project, w) {
		most = min(most, b.Left()/max(1, w.Within(b.Month).Milliseconds()))
	}
	return int(most)
}

// firstAffordable returns w's own start if the budget allows the GPUs during w. Otherwise it
// returns a later start before which it allows them at none, or Forever.
func (tx *Tx) firstAffordable(project string, gpus int, w timeline.Window) timeline.Time {
	if gpus <= tx.affordable(project, w) {
		return w.Start
	}
	if w.Start.Add(Horizon) < w.End {
		return timeline.Forever
	}
	b := tx.overdrawn(project, gpus, w)
	return max(w.Start+1, b.Month.End.Add(-time.Duration(b.Left()/int64(gpus))*time.Millisecond))
}

// overdrawn returns the first month of w that cannot pay for the GPUs. There must be one.
func (tx *Tx) overdrawn(project string, gpus int, w timeline.Window) Budget {
	months := tx.budgetsOver(project, w)
	return months[slices.IndexFunc(months, func(b Budget) bool { return int64(gpus)*max(1, w.Within(b.Month).Milliseconds()) > b.Left() })]
}

// checkBudget refuses count more hosts for b during w, if its project cannot pay for them.
func (tx *Tx) checkBudget(b *model.Booking, count int, w timeline.Window) error {
	project, gpus := b.Holder.Project, count*tx.gpusOf(b)
	if gpus <= tx.affordable(project, w) {
		return nil
	}
	why := "A project with a budget cannot have an open-ended booking; give it an end within 10 years."
	if w.End <= w.Start.Add(Horizon) {
		short := tx.overdrawn(project, gpus, w)
		needed := int64(gpus) * w.Within(short.Month).Milliseconds()
		why = fmt.Sprintf("The project's budget has %s GPU-hours left for %s in %s, and this needs %s.",
			formatHours(short.Left()), short.Month.Start.MonthName(), tx.Name, formatHours(needed))
	}
	return tx.quotaError("MONTHLY_GPU_HOURS", float64(*tx.limits(project).MonthlyGPUHours), why)
}

func formatHours(milliseconds int64) string {
	return fmt.Sprint(math.Round(timeline.Hours(milliseconds)*100) / 100)
}

// keepSpending moves what a change takes from the past of a booking into its project's spending, so that only time to come is refunded.
func (tx *Tx) keepSpending(c record.Change) {
	soFar := timeline.Window{Start: tx.Now.Month().Start, End: tx.Now}
	project := ""
	shown := func(r record.Record) int64 {
		b, ok := r.(*model.Booking)
		if !ok || !b.Holder.IsTenant() {
			return 0
		}
		project = b.Holder.Project
		return int64(b.Count()*tx.gpusOf(b)) * b.Window.Within(soFar).Milliseconds()
	}
	taken := shown(c.Old) - shown(c.New)
	tx.addSpending(project, taken)
}

// addSpending charges this month's budget for what no booking shows, or refunds it.
func (tx *Tx) addSpending(project string, gpuMilliseconds int64) {
	next := model.Spending{Project: project, Month: tx.Now.Month().Start, GPUMilliseconds: gpuMilliseconds}
	if next.GPUMilliseconds == 0 {
		return
	}
	if old := tx.spending.Get(next.Project); old != nil && old.Month == next.Month {
		next.GPUMilliseconds += old.GPUMilliseconds
	}
	if next.GPUMilliseconds == 0 {
		tx.delete(&next)
	} else {
		tx.put(&next)
	}
}

// ForgetProject removes what a later project of the same id must not inherit.
func (tx *Tx) ForgetProject(project string) {
	tx.setPaying(project, false)
	if spent := tx.spending.Get(project); spent != nil {
		tx.delete(spent)
	}
}

// chargedBudgets returns the budgets that the decision so far has charged more to.
func (tx *Tx) chargedBudgets() (charged []Budget) {
	var projects []string
	spans := map[string]timeline.Window{}
	for _, r := range tx.log.Latest() {
		b, ok := r.(*model.Booking)
		if !ok || b.Window.End > tx.horizon() || tx.limits(b.Holder.Project).MonthlyGPUHours == nil {
			continue
		}
		if _, seen := spans[b.Holder.Project]; !seen {
			projects = append(projects, b.Holder.Project)
		}
		spans[b.Holder.Project] = spans[b.Holder.Project].Cover(b.Window.From(tx.Now))
	}
	for _, project := range projects {
		for _, b := range tx.budgetsOver(project, spans[project]) {
			if b.Charged > tx.budgetBefore(b).Charged {
				charged = append(charged, b)
			}
		}
	}
	return charged
}

func (tx *Tx) budgetBefore(b Budget) Budget {
	return tx.before.BudgetIn(b.Project, b.Month.Start, *tx.limits(b.Project).MonthlyGPUHours, tx.env.Catalog)
}

// BudgetsRunLow returns the budgets that were not low before the decision, and are now.
func (tx *Tx) BudgetsRunLow() []Budget {
	return slices.DeleteFunc(tx.chargedBudgets(), func(b Budget) bool { return !b.Low() || tx.budgetBefore(b).Low() })
}

// warnOfLowBudget tells the caller if the decision has charged a month of which little is left.
func (tx *Tx) warnOfLowBudget(project string) {
	for _, b := range tx.chargedBudgets() {
		if b.Project == project && b.Low() {
			tx.warnf("The budget for %s is running low: %s of %s GPU-hours are left in %s.",
				b.Month.Start.MonthName(), formatHours(b.Left()), formatHours(b.Limit), tx.Name)
		}
	}
}
