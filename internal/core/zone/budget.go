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
	billed, resting := s.charged(project, month, c)
	return Budget{Project: project, Month: month, Limit: int64(hours) * time.Hour.Milliseconds(), Charged: billed + resting}
}

// ChargedSoFar returns the GPU-milliseconds that a project's budget has paid for the part of this month that has passed, but for turnarounds.
func (s *State) ChargedSoFar(project string, c catalog.Catalog) int64 {
	billed, _ := s.charged(project, timeline.Window{Start: s.Now.Month().Start, End: s.Now}, c)
	return billed
}

// charged takes a month, or this one until now.
func (s *State) charged(project string, month timeline.Window, c catalog.Catalog) (total, resting int64) {
	if spent := Spending.In(s).Get(project); spent != nil && spent.Month == month.Start {
		total, resting = spent.GPUMilliseconds, spent.Resting
	}
	for pool := range s.pools {
		area := func(what holding) int64 { return s.held(what, project, pool).Area(month) }
		gpus := int64(c.Type(pool.MachineType()).GPUs)
		total += gpus*area(bookedHosts) + area(sliceGPUs) + area(attachedGPUs)
		resting += gpus * area(restingHosts)
	}
	for refund := range Refunds.In(s).Under(project + "/") {
		total -= refund.GPUMilliseconds(month, s.Now)
	}
	for refund := range s.borrowingsOf(project) {
		total += refund.GPUMilliseconds(month, s.Now)
	}
	return total, resting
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

// budgetRule has each month that the added time touches pay for its part.
func budgetRule(tx *Tx, ask Ask) *objection {
	project, w, gpus := ask.project(), ask.added(tx.Now), int64(tx.gpusOf(ask.Booking))
	hours := tx.limits(project).MonthlyGPUHours
	if hours == nil || gpus == 0 {
		return nil
	}
	exceeded := func(why string) error { return tx.quotaError("MONTHLY_GPU_HOURS", float64(*hours), why) }
	if w.Start.Add(Horizon) < w.End {
		return flatly(exceeded("A project with a budget cannot have an open-ended booking; give it an end within 10 years."))
	}
	var first *objection
	for _, b := range tx.budgetsOver(project, w) {
		each := gpus * max(1, w.Within(b.Month).Milliseconds())
		most := b.Left() / each
		if most >= int64(ask.Count) {
			continue
		}
		if first == nil {
			affordable := time.Duration(b.Left()/(gpus*int64(ask.Count))) * time.Millisecond
			first = &objection{most: ask.Count, later: max(w.Start+1, b.Month.End.Add(-affordable))}
			first.refusal = func() error {
				const why = "The project's budget has %s GPU-hours left for %s in %s, and this needs %s."
				return exceeded(fmt.Sprintf(why, formatHours(b.Left()), b.Month.Start.MonthName(), tx.Name, formatHours(each*int64(ask.Count))))
			}
		}
		first.most = min(first.most, int(most))
	}
	return first
}

func formatHours(milliseconds int64) string {
	return fmt.Sprint(math.Round(timeline.Hours(milliseconds)*100) / 100)
}

// keepSpending moves what a change takes from the past of a booking into its project's spending, so that only time to come is refunded.
func (tx *Tx) keepSpending(c record.Change) {
	old, b := bookingChange(c)
	soFar := timeline.Window{Start: tx.Now.Month().Start, End: tx.Now}
	taken := model.Spending{Project: cmp.Or(old, b, &model.Booking{}).Payer()}
	count := func(b *model.Booking, sign int) {
		if b == nil || b.Window.Start >= tx.Now || taken.Project == "" {
			return
		}
		for what, part := range holdingsOf(b) {
			switch area := int64(sign*part.amount) * part.window.Within(soFar).Milliseconds(); what {
			case bookedHosts:
				taken.GPUMilliseconds += area * int64(tx.builtInGPUs(b.Pool))
			case sliceGPUs, attachedGPUs:
				taken.GPUMilliseconds += area
			case restingHosts:
				taken.Resting += area * int64(tx.builtInGPUs(b.Pool))
			default: // no budget pays for the rest
			}
		}
	}
	count(old, 1)
	count(b, -1)
	tx.addSpending(taken)
}

// addSpending charges this month's budget for what no booking shows, or refunds it.
func (tx *Tx) addSpending(more model.Spending) {
	if more.GPUMilliseconds == 0 && more.Resting == 0 {
		return
	}
	more.Month = tx.Now.Month().Start
	if old := Spending.In(tx).Get(more.Project); old != nil && old.Month == more.Month {
		more.GPUMilliseconds, more.Resting = more.GPUMilliseconds+old.GPUMilliseconds, more.Resting+old.Resting
	}
	if more.GPUMilliseconds == 0 && more.Resting == 0 {
		tx.delete(&more)
	} else {
		tx.put(&more)
	}
}

// ForgetProject removes what a later project of the same id must not inherit.
func (tx *Tx) ForgetProject(project string) {
	tx.setPaying(project, false)
	for _, b := range slices.Collect(Bookings.In(tx).Under(string(model.TurnaroundHolder))) {
		if b.After.Project == project {
			b = b.Clone()
			b.After = model.Predecessor{}
			tx.put(b)
		}
	}
	if spent := Spending.In(tx).Get(project); spent != nil {
		tx.delete(spent)
	}
}

// chargedBudgets returns the budgets that the decision so far has charged more to.
func (tx *Tx) chargedBudgets() (charged []Budget) {
	var projects []string
	spans := map[string]timeline.Window{}
	for _, c := range tx.changes() {
		b, ok := c.New.(*model.Booking)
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
