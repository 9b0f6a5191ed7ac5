package usage

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// packedDays holds totals by day as varints, which take far less memory than a map of them.
// A day may be there several times, until merge. The zero value is empty.
type packedDays struct {
	data []byte
	// mergedBytes and mergedDays are its size after the last merge.
	mergedBytes, mergedDays int
}

type dayTotals struct {
	day timeline.Time
	Totals
}

// add merges whenever the data has grown by a quarter, so that it grows with the days and not with what is added to them.
func (p *packedDays) add(d dayTotals) {
	const slackBytes = 128
	if p.data = d.appendTo(p.data); len(p.data) > p.mergedBytes+p.mergedBytes/4+slackBytes {
		p.merge()
	}
}

// merge leaves each day once, in order.
func (p *packedDays) merge() {
	all := make([]dayTotals, 0, 2*p.mergedDays)
	for reader := dayReader(p.data); len(reader) > 0; {
		all = append(all, reader.next())
	}
	slices.SortStableFunc(all, func(a, b dayTotals) int { return cmp.Compare(a.day, b.day) })
	p.data, p.mergedDays = p.data[:0], 0
	for i := range all {
		if next := i + 1; next < len(all) && all[next].day == all[i].day {
			all[next].addTotals(&all[i].Totals)
			continue
		}
		p.data = all[i].appendTo(p.data)
		p.mergedDays++
	}
	p.mergedBytes = len(p.data)
}

func (d *dayTotals) appendTo(data []byte) []byte {
	data = binary.AppendVarint(data, int64(d.day)/int64(timeline.Day))
	for _, count := range d.counts() {
		data = binary.AppendVarint(data, *count)
	}
	return binary.AppendVarint(data, int64(math.Float64bits(d.Cost)))
}

// counts returns every figure but the cost.
func (t *Totals) counts() [11]*int64 {
	return [...]*int64{
		&t.Hosts.Reserved, &t.Hosts.Delivered, &t.Hosts.Used, &t.Hosts.Idle,
		&t.GPUs.Reserved, &t.GPUs.Delivered, &t.GPUs.Used, &t.GPUs.Idle,
		&t.LentGPUs, &t.BorrowedGPUs, &t.Budget,
	}
}

func (t *Totals) addTotals(other *Totals) {
	added := other.counts()
	for i, count := range t.counts() {
		*count += *added[i]
	}
	t.Cost += other.Cost
}

// dayReader is what is still to be read of packed days.
type dayReader []byte

func (r *dayReader) number() int64 {
	n, size := binary.Varint(*r)
	*r = (*r)[size:]
	return n
}

func (r *dayReader) day() timeline.Time { return timeline.Time(r.number() * int64(timeline.Day)) }

func (r *dayReader) next() (d dayTotals) {
	d.day = r.day()
	for _, count := range d.counts() {
		*count = r.number()
	}
	d.Cost = math.Float64frombits(uint64(r.number()))
	return d
}

// take reads the next totals, if they are those of the day.
func (r *dayReader) take(day timeline.Time) (_ Totals, found bool) {
	if ahead := *r; len(ahead) == 0 || ahead.day() != day {
		return Totals{}, false
	}
	return r.next().Totals, true
}
