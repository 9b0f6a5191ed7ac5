package model

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// Price is what a GPU-hour costs from a time on, in the operator's own currency.
type Price struct {
	From       timeline.Time `json:"from"`
	PerGPUHour float64       `json:"perGpuHour"`
}

// Prices is a pool's prices, oldest first. Time before the first is free.
type Prices []Price

// Current returns the latest price, or zero.
func (p Prices) Current() float64 {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].PerGPUHour
}

// With returns the prices with another from now on. What has passed keeps the price that it had.
func (p Prices) With(perGPUHour float64, now timeline.Time) Prices {
	p = slices.DeleteFunc(slices.Clone(p), func(old Price) bool { return old.From >= now })
	if perGPUHour == p.Current() {
		return p
	}
	return append(p, Price{now, perGPUHour})
}

// Cost returns what one GPU costs during w, which must have an end.
func (p Prices) Cost(w timeline.Window) (cost float64) {
	for _, price := range slices.Backward(p) {
		cost += price.PerGPUHour * timeline.Hours(w.From(price.From).Milliseconds())
		w.End = min(w.End, price.From)
	}
	return cost
}
