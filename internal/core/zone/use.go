package zone

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/core/zone/model"
)

// ReportUse takes a scheduler's word on which hosts run jobs, and returns how many of the reports
// said something new. It counts only for a host that a reservation has, and ends when that gives the host up.
func (tx *Tx) ReportUse(busy map[string]bool) (changed int, err error) {
	seen, bookings := map[*model.SubBlock]bool{}, map[string]*model.Booking{}
	for _, host := range slices.Sorted(maps.Keys(busy)) {
		sb := tx.SubBlockOf(host)
		if sb == nil {
			return 0, tx.unknownHost(host)
		}
		if seen[sb] {
			continue
		}
		seen[sb] = true
		for b := range tx.BookingsOn(sb) {
			if b.Stage == model.Started && b.Holder.Kind == model.ReservationHolder {
				bookings[b.Key()] = b
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(bookings)) {
		b, before := bookings[key].Clone(), changed
		for i, share := range b.Plan {
			b.Plan[i].Busy = model.FilterHosts(share.Hosts, func(host string) bool {
				was := slices.Contains(share.Busy, host)
				is, reported := busy[host]
				changed += btoi(reported && is != was)
				return is || was && !reported
			})
		}
		if changed > before {
			tx.put(b)
		}
	}
	return changed, nil
}

// Uses reports whether an instance or a scheduler's job runs on one of the share's hosts.
func (s *State) Uses(share *model.Share, host string) bool {
	return s.onHost.Get(host) != nil || slices.Contains(share.Busy, host)
}
