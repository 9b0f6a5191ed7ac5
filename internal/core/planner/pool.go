// Package planner decides where bookings go: admission, best fit, re-packing and
// the earliest date that fits. It works in counts of hosts per sub-block, and
// knows nothing of names, tenants or the clock.
package planner

import (
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// Share is a number of hosts in one sub-block.
type Share struct {
	SubBlock int
	Count    int
}

// Plan says how many hosts a booking has in which sub-blocks.
type Plan []Share

// Count returns the number of hosts in the plan.
func (p Plan) Count() int {
	n := 0
	for _, s := range p {
		n += s.Count
	}
	return n
}

// Shape is how far a booking may spread. The zero value promises nothing.
type Shape struct {
	SubBlocks int `json:"subBlocks"`
	Blocks    int `json:"blocks"`
}

// Allows reports whether a plan of shape o keeps the promise s.
func (s Shape) Allows(o Shape) bool {
	return s == Shape{} || o.SubBlocks <= s.SubBlocks && o.Blocks <= s.Blocks
}

// Spares are hosts kept from sale, so that healing finds one. The three kinds add up.
type Spares struct {
	PerSubBlock int `json:"perSubBlock,omitempty"`
	PerBlock    int `json:"perBlock,omitempty"`
	PerPool     int `json:"perPool,omitempty"`
	// QueuePercent is the share of the working, open hosts that is left to the batch queue. The spares can be part of it.
	QueuePercent int `json:"queuePercent,omitempty"`
}

// Maintenance is maintenance on some of a sub-block's hosts.
type Maintenance struct {
	Window timeline.Window
	Hosts  int
}

// Pool is the calendar of one zone's hosts of one machine type. Sub-blocks are
// numbered from zero, block by block.
//
// Clone is cheap, and a change to the clone copies only the block it touches. A
// pool must not be changed once it has been cloned.
type Pool struct {
	blockOf []int // by sub-block
	first   []int // by block: its first sub-block, then one past the last
	all     []int // every block's number
	spares  Spares
	widest  int // hosts in the largest sub-block
	// largestBlock is how many hosts that has.
	largestBlock int

	blocks     []*block
	owner      *timeline.Owner // marks the blocks and lines that this pool may change in place
	load       timeline.Line
	closed     timeline.Line // the part of the load that is closures
	usable     int
	sellable   int // usable, less each sub-block's and each block's spares
	maintained int // sub-blocks with maintenance planned
}

type block struct {
	owner        *timeline.Owner
	subBlocks    []subBlock
	load         timeline.Line
	size, usable int
	sellable     int // usable, less each sub-block's spares
	maintained   int // sub-blocks with maintenance planned
}

type subBlock struct {
	load         timeline.Line
	maintenance  []Maintenance
	size, usable int32
}

// NewPool returns an empty, healthy pool. sizes holds, for each block, the
// number of hosts in each of its sub-blocks.
func NewPool(sizes [][]int, spares Spares) *Pool {
	p := &Pool{spares: spares, first: []int{0}, owner: new(timeline.Owner)}
	for b, blockSizes := range sizes {
		blk := &block{owner: p.owner}
		for _, size := range blockSizes {
			blk.subBlocks = append(blk.subBlocks, subBlock{size: int32(size), usable: int32(size)})
			blk.size += size
			p.blockOf = append(p.blockOf, b)
			p.widest = max(p.widest, size)
			blk.sellable += max(0, size-spares.PerSubBlock)
		}
		p.sellable += max(0, blk.sellable-spares.PerBlock)
		blk.usable = blk.size
		p.usable += blk.size
		p.largestBlock = max(p.largestBlock, blk.size)
		p.blocks = append(p.blocks, blk)
		p.first = append(p.first, len(p.blockOf))
		p.all = append(p.all, b)
	}
	return p
}

// Clone returns a pool that can be changed without affecting p.
func (p *Pool) Clone() *Pool {
	c := *p
	c.blocks, c.owner = slices.Clone(p.blocks), new(timeline.Owner)
	return &c
}

// Add books the plan's hosts during w.
func (p *Pool) Add(plan Plan, w timeline.Window) {
	p.occupy(plan, w, 1)
	p.load = p.load.Add(p.owner, w, plan.Count())
}

// Close is Add for hosts that nobody can have. With a negative sign it opens them again.
func (p *Pool) Close(plan Plan, w timeline.Window, sign int) {
	p.occupy(plan, w, sign)
	p.load = p.load.Add(p.owner, w, sign*plan.Count())
	p.closed = p.closed.Add(p.owner, w, sign*plan.Count())
}

// Fill is Add for all the bookings, and Close for all the closures, of a pool that has none yet.
func (p *Pool) Fill(bookings, closures iter.Seq2[Plan, timeline.Window]) {
	var whole, closed timeline.Sum
	blocks, subs := make([]timeline.Sum, len(p.blocks)), make([]timeline.Sum, len(p.blockOf))
	add := func(plan Plan, w timeline.Window) {
		whole.Add(w, plan.Count())
		for _, s := range plan {
			blocks[p.blockOf[s.SubBlock]].Add(w, s.Count)
			subs[s.SubBlock].Add(w, s.Count)
		}
	}
	for plan, w := range bookings {
		add(plan, w)
	}
	for plan, w := range closures {
		add(plan, w)
		closed.Add(w, plan.Count())
	}
	p.load, p.closed = whole.Line(), closed.Line()
	for i := range subs {
		_, sub := p.edit(i)
		sub.load = subs[i].Line()
	}
	for b := range blocks {
		p.blocks[b].load = blocks[b].Line()
	}
}

// Remove undoes Add.
func (p *Pool) Remove(plan Plan, w timeline.Window) {
	p.occupy(plan, w, -1)
	p.load = p.load.Add(p.owner, w, -plan.Count())
}

// occupy leaves the pool's own line alone, which a move within the pool does not change.
func (p *Pool) occupy(plan Plan, w timeline.Window, sign int) {
	p.occupySubBlocks(plan, w, sign, func(block, hosts int) { p.occupyBlock(block, w, hosts) })
}

// occupySubBlocks changes the sub-blocks' lines, and tells toBlock what each block's is owed.
func (p *Pool) occupySubBlocks(plan Plan, w timeline.Window, sign int, toBlock func(block, hosts int)) {
	inBlock := 0
	for i, s := range plan {
		_, sub := p.edit(s.SubBlock)
		sub.load = sub.load.Add(p.owner, w, sign*s.Count)
		inBlock += s.Count
		if block := p.blockOf[s.SubBlock]; i+1 == len(plan) || p.blockOf[plan[i+1].SubBlock] != block {
			toBlock(block, sign*inBlock)
			inBlock = 0
		}
	}
}

// occupyBlock changes the line of a block whose sub-blocks have been changed, so that it is the pool's own.
func (p *Pool) occupyBlock(block int, w timeline.Window, hosts int) {
	blk := p.blocks[block]
	blk.load = blk.load.Add(p.owner, w, hosts)
}

// SetCondition records how many of a sub-block's hosts work, and its planned maintenance.
func (p *Pool) SetCondition(index, usable int, maintenance []Maintenance) {
	blk, sub := p.edit(index)
	blk.usable += usable - int(sub.usable)
	p.usable += usable - int(sub.usable)
	p.sellable -= max(0, blk.sellable-p.spares.PerBlock)
	blk.sellable += max(0, usable-p.spares.PerSubBlock) - max(0, int(sub.usable)-p.spares.PerSubBlock)
	p.sellable += max(0, blk.sellable-p.spares.PerBlock)
	change := min(1, len(maintenance)) - min(1, len(sub.maintenance))
	p.maintained, blk.maintained = p.maintained+change, blk.maintained+change
	sub.usable, sub.maintenance = int32(usable), maintenance
}

// Slack returns how many of a sub-block's working hosts are unbooked throughout
// w, spares included. It is negative when failures have left a shortfall.
func (p *Pool) Slack(index int, w timeline.Window) int {
	sub := p.sub(index)
	return int(sub.usable) - sub.load.Peak(w)
}

// ForSale returns the fewest hosts that are for sale at any instant of w,
// wherever in the pool they are.
func (p *Pool) ForSale(w timeline.Window) int {
	hosts := math.MaxInt
	for {
		part, most := p.mostLoad(w)
		hosts = min(hosts, most-p.load.Peak(part))
		if w.Start = part.End; w.Start >= w.End {
			return max(0, hosts)
		}
	}
}

// mostLoad returns the most hosts that may be booked or closed at the start of w, and the part of w for which that holds.
// Closed hosts are of no use to the batch queue either, so it gets its share of the rest.
func (p *Pool) mostLoad(w timeline.Window) (part timeline.Window, hosts int) {
	if p.spares.QueuePercent == 0 {
		return w, p.Bookable()
	}
	w.End = min(w.End, p.closed.Next(w.Start))
	closed := p.closed.Peak(w)
	return w, min(p.sellable-p.spares.PerPool, closed+p.bookableShare(p.usable-closed))
}

func (p *Pool) bookableShare(hosts int) int { return hosts * (100 - p.spares.QueuePercent) / 100 }

// Bookable returns the most hosts that may be booked at any one time.
func (p *Pool) Bookable() int {
	return min(p.sellable-p.spares.PerPool, p.bookableShare(p.usable))
}

// NextChange returns the first time after t at which the number of booked or closed hosts changes, or Forever.
func (p *Pool) NextChange(t timeline.Time) timeline.Time {
	return min(p.load.Next(t), p.closed.Next(t))
}

// SubBlocksOf returns the half-open range of a block's sub-blocks.
func (p *Pool) SubBlocksOf(block int) (first, end int) { return p.first[block], p.first[block+1] }

// BlockOf returns the block that a sub-block is in.
func (p *Pool) BlockOf(subBlock int) int { return p.blockOf[subBlock] }

// ShapeOf returns how many sub-blocks and blocks the plans touch together.
func (p *Pool) ShapeOf(plans ...Plan) Shape {
	whole := merge(plans...)
	return Shape{SubBlocks: len(whole), Blocks: len(p.blocksOf(whole))}
}

func (p *Pool) blocksOf(plan Plan) []int {
	blocks := make([]int, len(plan))
	for i, s := range plan {
		blocks[i] = p.blockOf[s.SubBlock]
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

func (p *Pool) sub(index int) *subBlock {
	b := p.blockOf[index]
	return &p.blocks[b].subBlocks[index-p.first[b]]
}

func (p *Pool) edit(index int) (*block, *subBlock) {
	b := p.blockOf[index]
	if p.blocks[b].owner != p.owner {
		own := *p.blocks[b]
		own.owner, own.subBlocks = p.owner, slices.Clone(own.subBlocks)
		p.blocks[b] = &own
	}
	return p.blocks[b], p.sub(index)
}

// merge returns the sum of the plans, with one share per sub-block, in order.
func merge(plans ...Plan) Plan {
	all := slices.Concat(plans...)
	slices.SortFunc(all, func(a, b Share) int { return a.SubBlock - b.SubBlock })
	sum := all[:0]
	for _, s := range all {
		if n := len(sum); n > 0 && sum[n-1].SubBlock == s.SubBlock {
			sum[n-1].Count += s.Count
		} else {
			sum = append(sum, s)
		}
	}
	return sum
}

// Blocks returns how many blocks the pool has.
func (p *Pool) Blocks() int { return len(p.blocks) }

// Size returns how many hosts the pool has.
func (p *Pool) Size() (hosts int) {
	for _, blk := range p.blocks {
		hosts += blk.size
	}
	return hosts
}

// Occupancy is a block during a window.
type Occupancy struct {
	Size, Booked, Maintained int
}

// Occupancy returns a block's size, and the most hosts that are booked and maintained during w.
func (p *Pool) Occupancy(block int, w timeline.Window) Occupancy {
	blk := p.blocks[block]
	o := Occupancy{Size: blk.size, Booked: blk.load.Peak(w)}
	for i := 0; blk.maintained > 0 && i < len(blk.subBlocks); i++ {
		o.Maintained += min(int(blk.subBlocks[i].size), blk.subBlocks[i].maintained(w))
	}
	return o
}

// Maintained returns how many hosts have maintenance during w.
func (p *Pool) Maintained(w timeline.Window) (hosts int) {
	for b, blk := range p.blocks {
		if blk.maintained > 0 {
			hosts += p.Occupancy(b, w).Maintained
		}
	}
	return hosts
}

func (sub *subBlock) maintained(w timeline.Window) (hosts int) {
	for _, u := range sub.maintenance {
		if u.Window.Overlaps(w) {
			hosts += u.Hosts
		}
	}
	return hosts
}
