package zone

// clock runs the timers of one decision.
type clock struct {
	// most, unless it is zero, is how many may run.
	most, ran int
	last      timer
	repeats   int
}

func (c *clock) runDue(tx *Tx) {
	for t := tx.firstTimer(); t.at <= tx.Now && (c.most == 0 || c.ran < c.most); t = tx.firstTimer() {
		// Carriers give up what their slices have left before anything is handed out.
		if steps := tx.steps(); t.action > endBooking {
			if tx.tendCarriers(); tx.steps() > steps {
				continue
			}
		}
		c.count(t)
		tx.runTimer(t)
	}
}

// count turns a timer that never gets anywhere into a failure. It would otherwise hold the zone's lock for ever.
func (c *clock) count(t timer) {
	const mostRepeats = 100
	if c.repeats++; t != c.last {
		c.repeats = 0
	}
	if c.ran, c.last = c.ran+1, t; c.repeats > mostRepeats {
		panic("the timer stays due")
	}
}

func (tx *Tx) runTimer(t timer) {
	switch t.action {
	case retryStall:
		tx.delete(Stalls.In(tx).Get(t.key))
	case endInstance:
		tx.terminate(Instances.In(tx).Get(t.key))
	case endBooking:
		tx.expire(Bookings.In(tx).Get(t.key))
	case advanceSubBlock:
		tx.advanceSubBlock(SubBlocks.In(tx).Get(t.key))
	case advanceSeries:
		tx.seriesDue(Series.In(tx).Get(t.key))
	case advanceRequest:
		tx.advance(Requests.In(tx).Get(t.key))
	case nameBooking:
		tx.name(Bookings.In(tx).Get(t.key))
	case startBooking:
		tx.put(tx.started(Bookings.In(tx).Get(t.key)))
	case retryInstance, retryResize:
		tx.retry(t)
	case remind:
		tx.remind(t.key)
	case reviewBorrower:
		tx.reviewBorrower(Refunds.In(tx).Get(t.key).Borrower)
	case forgetRequest:
		tx.forget(*Requests.In(tx).Get(t.key))
	case silenceSync:
		tx.silence(Syncs.In(tx).Get(t.key))
	}
}
