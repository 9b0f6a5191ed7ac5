package limits

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// BudgetLeft returns the GPU-milliseconds that a project can still be charged this month.
func BudgetLeft(tx *state.Tx, project string) int64 {
	hours := tx.LimitsOf(project).MonthlyGPUHours
	if hours == nil {
		return math.MaxInt64
	}
	return tx.BudgetIn(project, tx.Now, *hours, tx.Env.Catalog).Left()
}

// NextRefund returns when to look again at a budget that lending is paying back, or zero if none is.
func NextRefund(tx *state.Tx, project string) timeline.Time {
	for r := range state.Refunds.In(tx).Under(project + "/") {
		if !r.Unpaid && tx.LimitsOf(project).MonthlyGPUHours != nil {
			// Any sooner, and two teams that lend to each other would pass their last second back and forth.
			return timeline.At(tx.Now.Std().Truncate(time.Hour).Add(time.Hour))
		}
	}
	return 0
}

// budgetsOver returns a project's standing in each month of w, which must have an end. With no budget it returns none.
func budgetsOver(tx *state.Tx, project string, w timeline.Window) (months []state.Budget) {
	hours := tx.LimitsOf(project).MonthlyGPUHours
	for t := w.Start; hours != nil && t < w.End; t = t.Month().End {
		months = append(months, tx.BudgetIn(project, t, *hours, tx.Env.Catalog))
	}
	return months
}

// budgetRule has each month that the added time touches pay for its part.
func budgetRule(tx *state.Tx, ask Ask) *objection {
	project, w, gpus := ask.project(), ask.added(tx.Now), int64(tx.GpusOf(ask.Booking))
	hours := tx.LimitsOf(project).MonthlyGPUHours
	if hours == nil || gpus == 0 {
		return nil
	}
	if ask.Booking.Slice.IsSet() && ask.Way != ForExtension {
		w.End = w.End.Add(ask.Booking.PaidTurnaround)
	}
	exceeded := func(why string) error { return quotaError(tx, "MONTHLY_GPU_HOURS", float64(*hours), why) }
	if w.Start.Add(state.Horizon) < w.End {
		return flatly(exceeded("A project with a budget cannot have an open-ended booking; give it an end within 10 years."))
	}
	var first *objection
	for _, b := range budgetsOver(tx, project, w) {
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

// chargedBudgets returns the budgets that the decision so far has charged more to.
func chargedBudgets(tx *state.Tx) (charged []state.Budget) {
	var projects []string
	spans := map[string]timeline.Window{}
	for _, c := range tx.Changes() {
		b, ok := c.New.(*model.Booking)
		if !ok || b.Window.End > tx.Horizon() || tx.LimitsOf(b.Holder.Project).MonthlyGPUHours == nil {
			continue
		}
		if _, seen := spans[b.Holder.Project]; !seen {
			projects = append(projects, b.Holder.Project)
		}
		spans[b.Holder.Project] = spans[b.Holder.Project].Cover(b.Window.From(tx.Now))
	}
	for _, project := range projects {
		for _, b := range budgetsOver(tx, project, spans[project]) {
			if b.Charged > budgetBefore(tx, b).Charged {
				charged = append(charged, b)
			}
		}
	}
	return charged
}

func budgetBefore(tx *state.Tx, b state.Budget) state.Budget {
	return tx.Before.BudgetIn(b.Project, b.Month.Start, *tx.LimitsOf(b.Project).MonthlyGPUHours, tx.Env.Catalog)
}

// BudgetsRunLow returns the budgets that were not low before the decision, and are now.
func BudgetsRunLow(tx *state.Tx) []state.Budget {
	return slices.DeleteFunc(chargedBudgets(tx), func(b state.Budget) bool { return !b.Low() || budgetBefore(tx, b).Low() })
}

// warnOfLowBudget tells the caller if the decision has charged a month of which little is left.
func warnOfLowBudget(tx *state.Tx, project string) {
	for _, b := range chargedBudgets(tx) {
		if b.Project == project && b.Low() {
			tx.Warnf("The budget for %s is running low: %s of %s GPU-hours are left in %s.",
				b.Month.Start.MonthName(), formatHours(b.Left()), formatHours(b.Limit), tx.Name)
		}
	}
}

// Warnings returns what the decision means for running work and for a project's budget, in sentences for whoever asked for it.
func Warnings(tx *state.Tx, project string) []string {
	warnOfLowBudget(tx, project)
	return tx.Warnings
}
