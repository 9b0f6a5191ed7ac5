package zone

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// A carrier is a booking of one host that lasts as long as the slices on it. The planner, naming and healing
// see only carriers, and tenants only slices. This file keeps the two in step.

// newHolder names a carrier or a turnaround after what it is made for, and by no random id: ties are broken by name.
func (s *State) newHolder(kind model.HolderKind, madeFor string) model.Holder {
	for seed := record.DerivedID(0, madeFor); ; seed = record.DerivedID(seed, string(kind)) {
		h := model.Holder{Kind: kind, Name: strconv.FormatUint(seed, 36)}
		if s.Booking(h) == nil && s.index.Sliced.Loads.Get(h.Name).bookings == 0 {
			return h
		}
	}
}

// slotOf returns where a carrier is.
func slotOf(c *model.Booking) model.Slot {
	slot := model.Slot{SubBlock: c.Plan[0].SubBlock}
	if len(c.Plan[0].Hosts) > 0 {
		slot.Host = c.Plan[0].Hosts[0]
	}
	return slot
}

// onCarriers returns a booking of slices with the plan that its carriers now give it.
func (s *State) onCarriers(old *model.Booking) *model.Booking {
	b, index := old.Clone(), map[string]int{}
	b.Plan = nil
	for _, part := range b.Carriers {
		slot := slotOf(s.carrier(part.Carrier))
		if _, has := index[slot.SubBlock]; !has {
			was := cmp.Or(old.Share(slot.SubBlock), &model.Share{})
			index[slot.SubBlock] = len(b.Plan)
			b.Plan = append(b.Plan, model.Share{SubBlock: slot.SubBlock, BlockLabel: was.BlockLabel, SubBlockLabel: was.SubBlockLabel})
		}
		share := &b.Plan[index[slot.SubBlock]]
		if share.Count += part.Count; b.Stage != model.Planned && slot.Host != "" {
			share.Hosts = append(share.Hosts, slices.Repeat([]string{slot.Host}, part.Count)...)
		}
	}
	for _, share := range b.Plan {
		slices.SortFunc(share.Hosts, hostlist.Compare)
	}
	if b.Stage == model.Started && b.Holder.Kind == model.ReservationHolder {
		b = s.withoutStaleLabels(b)
		s.numberShares(b)
	}
	return b
}

// stretch makes a carrier cover w for b's sake, where it stands. If it fails, it has changed nothing.
func (tx *Tx) stretch(b, c *model.Booking, w timeline.Window, repack bool) bool {
	longer := c.Clone()
	if longer.Window = c.Window.Cover(w); longer.Window == c.Window {
		return true
	}
	var extra []timeline.Window
	if w.Start < c.Window.Start {
		extra = append(extra, timeline.Window{Start: w.Start, End: c.Window.Start})
		longer.NameAt = w.Start.Add(-tx.Settings(c.Pool).NameAhead())
	}
	if w.End > c.Window.End {
		extra = append(extra, c.ExtensionWindow(w.End))
	}
	var movable planner.Movable
	// The moves of one re-pack are no basis for another.
	if repack && len(extra) == 1 {
		movable = tx.movableBut(c)
	}
	var moves []planner.Booking
	for _, added := range extra {
		grant, ok := tx.pools[c.Pool].Pin(tx.load(c), added, movable)
		if tx.effort.placements += grant.Placements; !ok || tx.keepableHosts(c, added, false) == 0 {
			return false
		}
		moves = grant.Moves
	}
	if c.Stage == model.Planned && !tx.canName(b, longer) {
		return false
	}
	tx.grant(longer, planner.Grant{Moves: moves}, nil)
	return true
}

// canName reports whether a planned carrier's sub-block has a host for it that neither a name nor work is in the way of.
func (tx *Tx) canName(b, c *model.Booking) bool {
	req := tx.avoid(b, tx.tolerated(c.Pool)).limit(tx.plannerRequest(c, 1, nil))
	return req.Limit == nil || req.Limit(req.Held[0].SubBlock, req.Window) > 0
}

func (tx *Tx) movableBut(c *model.Booking) planner.Movable {
	all := tx.movable(c.Pool)
	if all == nil {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking {
		return slices.DeleteFunc(all(block, after), func(b planner.Booking) bool { return b.ID == c.Key() })
	}
}

// joinCarriers stretches a carrier over w by giving it the slices, and the place, of the chosen carriers that start
// after its end. If it fails, the Tx must be dropped.
func (tx *Tx) joinCarriers(name string, w timeline.Window, chosen func(name string) bool) bool {
	c := tx.carrier(name)
	var later []*model.Booking
	for span := range tx.carriersDuring(c.Pool, timeline.Window{Start: c.Window.End, End: w.End.Add(c.Turnaround)}) {
		if span.occupied.Start >= c.Window.End && span.occupied.Start > tx.Now && chosen(span.name) {
			later = append(later, tx.carrier(span.name))
		}
	}
	elsewhere := func(d *model.Booking) int { return bit.Of(slotOf(d).SubBlock != slotOf(c).SubBlock) }
	slices.SortStableFunc(later, func(x, y *model.Booking) int { return cmp.Or(elsewhere(x)-elsewhere(y), ByStart(x, y)) })
	for _, d := range later[:min(mostJoins, len(later))] {
		if c, d = tx.carrier(name), tx.carrier(d.Holder.Name); d.Window.Start < c.Window.End {
			continue
		}
		takeItsPlace := func(tx *Tx) bool {
			tx.delete(d)
			return tx.stretch(c, c, d.Window, true)
		}
		if !tx.succeeds(takeItsPlace) {
			continue
		}
		tx.handOver(tx.SlicesOn(d), d.Holder.Name, name)
		if c = tx.carrier(name); tx.stretch(c, c, w, true) {
			return true
		}
	}
	return false
}

// handOver moves bookings' slices from one carrier to another.
func (tx *Tx) handOver(bookings []*model.Booking, from, to string) {
	for _, b := range bookings {
		count := b.SlicesOn(from)
		tx.put(tx.onCarriers(b.WithSlices(model.CarrierShare{Carrier: from, Count: -count}, model.CarrierShare{Carrier: to, Count: count})))
	}
}

// tendCarriers is the reactor that fits carriers to their slices, and has slices follow their carriers.
func (tx *Tx) tendCarriers() {
	for changes := tx.unread("carriers"); len(changes) > 0; changes = tx.unread("carriers") {
		carriers, sliced := tx.outOfStep(changes)
		for _, name := range slices.Sorted(maps.Keys(carriers)) {
			if c := tx.carrier(name); c != nil {
				tx.fitCarrier(c, carriers[name])
			}
		}
		for _, key := range slices.Sorted(maps.Keys(sliced)) {
			tx.followCarriers(Bookings.In(tx).Get(key))
		}
	}
}

// outOfStep returns the carriers whose windows some changes concern, each with who has just left it, and the keys of the slices whose plans they do.
func (s *State) outOfStep(changes []record.Change) (carriers map[string]model.Predecessor, sliced map[string]bool) {
	carriers, sliced = map[string]model.Predecessor{}, map[string]bool{}
	note := func(c *model.Booking) { carriers[c.Holder.Name] = cmp.Or(carriers[c.Holder.Name]) }
	for _, c := range changes {
		if sb, ok := c.New.(*model.SubBlock); ok && s.index.Sliced.Loads.Len() > 0 {
			for b := range s.BookingsOn(sb) {
				if b.IsCarrier() {
					note(b)
				}
			}
		}
		old, b := bookingChange(c)
		if old != nil && (b == nil || b.Window != old.Window || !slices.Equal(b.Carriers, old.Carriers)) {
			for _, share := range old.Carriers {
				carriers[share.Carrier] = old.Predecessor()
			}
		}
		if b == nil || !b.IsCarrier() {
			continue
		}
		note(b)
		if onlyStretched := old != nil && b.Window != old.Window && slotOf(b) == slotOf(old); !onlyStretched {
			for _, passenger := range s.SlicesOn(b) {
				sliced[passenger.Key()] = true
			}
		}
	}
	return carriers, sliced
}

func (tx *Tx) followCarriers(old *model.Booking) {
	if b := tx.onCarriers(old); !reflect.DeepEqual(b.Plan, old.Plan) {
		tx.put(b)
	}
}

// fitCarrier gives back the time that none of a carrier's slices needs. Those beyond a gap get a carrier of their own.
// Where hardware is out, the host may be the last that they can have, and then the carrier keeps it through the gap.
func (tx *Tx) fitCarrier(c *model.Booking, last model.Predecessor) {
	spans := tx.neededSpans(c)
	if len(spans) == 1 && spans[0] == c.Window {
		return
	}
	if slot := slotOf(c); len(spans) == 0 || slot.Host == "" || !tx.SubBlock(c.Pool, slot.SubBlock).Impaired() {
		tx.splitCarrier(c, last, spans)
		return
	}
	if !tx.succeeds(func(tx *Tx) bool { return tx.findHosts(tx.splitCarrier(c, last, spans)) }) {
		tx.splitCarrier(c, last, []timeline.Window{{Start: c.Window.Start, End: spans[len(spans)-1].End}})
	}
}

// splitCarrier replaces a carrier with one for each span, and returns their keys.
func (tx *Tx) splitCarrier(c *model.Booking, last model.Predecessor, spans []timeline.Window) (keys []string) {
	if len(spans) == 1 && spans[0] == c.Window {
		return nil
	}
	inUse := len(spans) > 0 && (c.Stage != model.Started || spans[0].Start == c.Window.Start)
	if inUse {
		tx.put(tx.carrierDuring(c, spans[0]))
		keys, spans = append(keys, c.Key()), spans[1:]
	} else {
		tx.delete(c)
	}
	for _, span := range spans {
		later := tx.carrierDuring(c, span)
		later.Holder = tx.newHolder(model.CarrierHolder, fmt.Sprint(c.Key(), int64(span.Start)))
		later.ID = tx.newBookingID(later.Holder)
		tx.put(later)
		keys = append(keys, later.Key())
		beyond := slices.DeleteFunc(tx.SlicesOn(c), func(b *model.Booking) bool { return !b.Window.Overlaps(span) })
		tx.handOver(beyond, c.Holder.Name, later.Holder.Name)
	}
	if !inUse {
		tx.restAfter(last, c, c.Slots())
	}
	return keys
}

// neededSpans returns when a carrier has slices from now on. A gap too short for its turnaround is none.
func (tx *Tx) neededSpans(c *model.Booking) (spans []timeline.Window) {
	bridged := func(end, start timeline.Time) bool { return start == end || start < end.Add(c.Turnaround) }
	for _, span := range tx.index.Sliced.Loads.Get(c.Holder.Name).gpus.Spans(timeline.Window{Start: tx.Now, End: timeline.Forever}, 1) {
		switch last := len(spans) - 1; {
		case last >= 0 && bridged(spans[last].End, span.Start):
			spans[last].End = span.End
		case last < 0 && c.Stage == model.Started && bridged(tx.Now, span.Start):
			spans = append(spans, timeline.Window{Start: c.Window.Start, End: span.End})
		default:
			spans = append(spans, span)
		}
	}
	return spans
}

// carrierDuring returns a carrier for a part of its window.
func (tx *Tx) carrierDuring(c *model.Booking, w timeline.Window) *model.Booking {
	part := c.Clone()
	if part.Window = w; w.Start == c.Window.Start {
		return part
	}
	if part.NameAt = w.Start.Add(-tx.Settings(c.Pool).NameAhead()); part.NameAt > tx.Now {
		return part.Unnamed()
	}
	if part.Stage == model.Started {
		part.Stage = model.Named
	}
	return part
}
