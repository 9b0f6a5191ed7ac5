package state

import (
	"cmp"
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

// ChargedSoFar returns the GPU-milliseconds that a project's budget has paid for the part of this month that has passed, but for turnarounds and forfeits.
func (s *State) ChargedSoFar(project string, c catalog.Catalog) int64 {
	billed, _ := s.charged(project, timeline.Window{Start: s.Now.Month().Start, End: s.Now}, c)
	return billed
}

// LeaveSpending has an organization go on paying for what one of its projects has had so far this month. The one that it joins, if any, does not.
func (tx *Tx) LeaveSpending(project, left, joined string) {
	billed, resting := tx.charged(project, timeline.Window{Start: tx.Now.Month().Start, End: tx.Now}, tx.Env.Catalog)
	tx.AddSpending(model.Spending{Project: model.OrganizationSpender(left), Resting: billed + resting})
	if joined != "" {
		tx.AddSpending(model.Spending{Project: model.OrganizationSpender(joined), Resting: -billed - resting})
	}
}

// charged takes a month, or this one until now.
func (s *State) charged(project string, month timeline.Window, c catalog.Catalog) (total, resting int64) {
	if spent := Spending.In(s).Get(project); spent != nil && spent.Month == month.Start {
		total, resting = spent.GPUMilliseconds, spent.Resting
	}
	for pool := range s.Calendars {
		area := func(what Holding) int64 { return s.Held(what, project, pool).Area(month) }
		gpus := int64(c.Type(pool.MachineType()).GPUs)
		total += gpus*area(BookedHosts) + area(SliceGPUs) + area(attachedGPUs)
		resting += gpus*area(RestingHosts) + area(sliceDeposit) + area(ForfeitedGPUs)
	}
	for refund := range Refunds.In(s).Under(project + "/") {
		total -= refund.GPUMilliseconds(month, s.Now)
	}
	for refund := range s.BorrowingsOf(project) {
		total += refund.GPUMilliseconds(month, s.Now)
	}
	return total, resting
}

// GpusOf returns how many GPUs each of a booking's hosts or slices is charged for.
func (tx *Tx) GpusOf(b *model.Booking) int {
	return cmp.Or(b.Slice.GPUs, tx.BuiltInGPUs(b.Pool)) + b.AttachedGPUs
}

// BuiltInGPUs returns how many each of a pool's hosts has.
func (tx *Tx) BuiltInGPUs(pool model.PoolID) int { return tx.Env.Catalog.Type(pool.MachineType()).GPUs }

// keepSpending moves what a change takes from the past of a booking into its project's spending, so that only time to come is refunded.
func (tx *Tx) keepSpending(c record.Change) {
	old, b := BookingChange(c)
	soFar := timeline.Window{Start: tx.Now.Month().Start, End: tx.Now}
	taken := model.Spending{Project: cmp.Or(old, b, &model.Booking{}).Payer()}
	count := func(b *model.Booking, sign int) {
		if b == nil || b.Window.Start >= tx.Now || taken.Project == "" {
			return
		}
		for _, part := range holdingsOf(b) {
			switch area := int64(sign*part.amount) * part.window.Within(soFar).Milliseconds(); part.what {
			case BookedHosts:
				taken.GPUMilliseconds += area * int64(tx.BuiltInGPUs(b.Pool))
			case SliceGPUs, attachedGPUs:
				taken.GPUMilliseconds += area
			case RestingHosts:
				taken.Resting += area * int64(tx.BuiltInGPUs(b.Pool))
			default: // no budget pays for the rest
			}
		}
	}
	count(old, 1)
	count(b, -1)
	tx.AddSpending(taken)
}

// AddSpending charges this month's budget for what no booking shows, or refunds it.
func (tx *Tx) AddSpending(more model.Spending) {
	if more.GPUMilliseconds == 0 && more.Resting == 0 {
		return
	}
	more.Month = tx.Now.Month().Start
	if old := Spending.In(tx).Get(more.Project); old != nil && old.Month == more.Month {
		more.GPUMilliseconds, more.Resting = more.GPUMilliseconds+old.GPUMilliseconds, more.Resting+old.Resting
	}
	if more.GPUMilliseconds == 0 && more.Resting == 0 {
		tx.Delete(&more)
	} else {
		tx.Put(&more)
	}
}
