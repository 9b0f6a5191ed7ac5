package zone

import (
	"fmt"

	"github.com/berth/berth/internal/core/zone/model"
)

// tendRequests is the reactor that keeps requests in step with their reservations.
func (tx *Tx) tendRequests() {
	for _, c := range tx.unread("requests") {
		if res := tx.delivered(c); res != nil {
			tx.recordDelivery(res)
		}
		old, _ := c.Old.(*model.Reservation)
		if res, _ := c.New.(*model.Reservation); old != nil && (res == nil || res.ID != old.ID) {
			tx.dropExtension(old)
		}
	}
}

// recordDelivery notes in a started reservation's request how much it has been given.
func (tx *Tx) recordDelivery(res *model.Reservation) {
	old, b := tx.requestFor(res), tx.BookingOf(res)
	if old == nil || old.Stage == model.Fulfilled {
		return
	}
	r, stage, note := *old, model.Fulfilled, ""
	if r.Delivered = max(r.Delivered, min(r.Count, b.NamedCount())); r.Delivered < r.Count {
		stage = model.PartlyFulfilled
		note = fmt.Sprintf("Failed hardware leaves %d of %d %ss. The rest follow as hosts come back.", r.Delivered, r.Count, b.Unit())
	}
	if r.Delivered == 0 {
		stage = model.Failed
	}
	if stage != old.Stage || r.Delivered != old.Delivered {
		tx.setStage(r, stage, note)
	}
}
