package limits

import (
	"fmt"
	"math"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Quote is what a decision adds to a project's bill at today's prices, once it has what approval it needs.
type Quote struct {
	// Cost is for the time that has an end. It is negative if time is given back.
	Cost float64
	// Hourly is for each hour of what is open-ended.
	Hourly float64
}

// String returns the quote in a sentence, or "" if there is nothing to pay.
func (q Quote) String() string {
	var sentences []string
	for _, part := range []struct {
		amount float64
		when   string
	}{{q.Cost, ""}, {q.Hourly, " for each hour"}} {
		switch amount := math.Round(part.amount*100) / 100; {
		case amount > 0:
			sentences = append(sentences, fmt.Sprintf("The cost is %.2f%s.", amount, part.when))
		case amount < 0:
			sentences = append(sentences, fmt.Sprintf("It saves %.2f%s.", -amount, part.when))
		}
	}
	return strings.Join(sentences, " ")
}

func addToQuote(tx *state.Tx, q *Quote, pool model.PoolID, gpus int, w timeline.Window) {
	perHour := float64(gpus) * tx.Settings(pool).Prices.Current()
	if w.End == timeline.Forever {
		q.Hourly += perHour
	} else {
		q.Cost += perHour * timeline.Hours(w.From(tx.Now).Milliseconds())
	}
}

// QuoteFor prices the decision so far, for one project.
func QuoteFor(tx *state.Tx, project string) (q Quote) {
	add := func(b *model.Booking, sign int) {
		if b != nil && b.Holder.Project == project {
			addToQuote(tx, &q, b.Pool, sign*b.Count()*tx.GpusOf(b), b.Window)
		}
	}
	for _, c := range tx.Changes() {
		old, _ := c.Old.(*model.Booking)
		add(old, -1)
		switch r := c.New.(type) {
		case *model.Booking:
			add(r, 1)
		case *model.Request:
			if r.Project != project || !r.Undecided() && r.Stage != model.Drafting {
				continue
			}
			spec := r.Latest()
			w := timeline.Window{Start: spec.Window.Start, End: r.LatestOptions().DeleteTime(spec.Window)}
			addToQuote(tx, &q, spec.Pool(), spec.Count*spec.Machine.GPUs, w)
			if res := tx.ReservationFor(r); res != nil {
				add(tx.BookingOf(res), -1)
			}
		}
	}
	return q
}
