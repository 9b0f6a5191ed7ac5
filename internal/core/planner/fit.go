package planner

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/berth/berth/internal/base/timeline"
)

// Request asks for Count more hosts during Window.
type Request struct {
	Count  int
	Window timeline.Window
	// Shape bounds Held and the new hosts together.
	Shape Shape
	// Held is what a growing booking has already. New hosts go beside it.
	Held Plan
	// Prefer is taken first, where it is free, so that running instances need not move.
	Prefer Plan
	// Healing marks a repair of an earlier promise, which may use spares.
	Healing bool
	// Limit, if set, caps what a sub-block can give when it is checked host by host.
	Limit func(subBlock int, w timeline.Window) int
	// Openings holds, in order, the starts at which Limit may rise though no booking ends.
	Openings []timeline.Time
	// Drafts, if set, lets searches of one calendar share their work.
	Drafts Drafts

	// onBlockSpares marks a lifted booking that failures have left resting on a block's spares.
	// It could not be put back without them, and would make every re-pack fail.
	onBlockSpares bool
}

// neighbourhood is how many blocks FitNear compares at a time.
const neighbourhood = 8

// usualOffers is the capacity with which a list of offers seldom has to leave the stack.
const usualOffers = 64

// Fit returns the best plan that moves nothing, or nil: the fewest sub-blocks,
// then the fewest blocks, then the tightest fit. It avoids maintenance if it can.
func (p *Pool) Fit(req Request) Plan {
	if !req.Healing && p.ForSale(req.Window) < req.Count {
		return nil
	}
	return p.fit(req, p.all)
}

// FitNear is Fit that settles for the best plan in the first group of blocks that
// has one, starting from the given sub-block's. Its cost does not grow with the
// pool while there is room nearby.
func (p *Pool) FitNear(req Request, subBlock int) Plan {
	s := search{pool: p, req: req}
	return s.fitNear(p.blockOf[subBlock])
}

func (s *search) fitNear(block int) Plan {
	p := s.pool
	if groups := (len(p.all) + neighbourhood - 1) / neighbourhood; groups > 1 {
		for i := range groups {
			first := (block/neighbourhood + i) % groups * neighbourhood
			if plan := s.fit(p.all[first:min(first+neighbourhood, len(p.all))]); plan != nil {
				return plan
			}
		}
		if s.req.Shape.Blocks == 1 || s.req.Count == 1 {
			return nil
		}
	}
	return s.fit(p.all)
}

// IdealShape returns the shape that count hosts would take if the pool were empty
// and healthy.
func (p *Pool) IdealShape(count int) Shape {
	s := search{pool: p, empty: true, req: Request{Count: count}}
	if plan := s.run(p.all); plan != nil {
		return p.ShapeOf(plan)
	}
	return Shape{SubBlocks: len(p.blockOf), Blocks: len(p.blocks)}
}

// GrownShape returns the promise to a dense booking that adds count hosts to those it holds.
// One that shrank may lie wider than its new count needs, and cannot be moved.
func (p *Pool) GrownShape(held Plan, count int) Shape {
	ideal, present := p.IdealShape(held.Count()+count), p.ShapeOf(held)
	return Shape{SubBlocks: max(ideal.SubBlocks, present.SubBlocks), Blocks: max(ideal.Blocks, present.Blocks)}
}

func (p *Pool) fit(req Request, blocks []int) Plan {
	s := search{pool: p, req: req}
	return s.fit(blocks)
}

// search is one attempt to place a request.
type search struct {
	pool             *Pool
	req              Request
	avoidMaintenance bool
	empty            bool // see the pool as empty and healthy
	taken            Plan // from the preferred and held sub-blocks, in order
	// draft and piece are set in a re-pack, where they say which sub-blocks are worth a look.
	draft *draft
	piece *piece
}

func (s *search) fit(blocks []int) Plan {
	if s.avoidMaintenance = s.pool.maintained > 0; s.avoidMaintenance {
		if plan := s.run(blocks); plan != nil {
			return plan
		}
		s.avoidMaintenance = false
	}
	return s.run(blocks)
}

func (s *search) run(blocks []int) Plan {
	need := s.req.Count
	s.taken = nil
	if len(s.req.Prefer)+len(s.req.Held) > 0 {
		need = s.takePreferred()
	}
	if need == 0 {
		return s.finish(nil)
	}
	home := s.pool.blocksOf(merge(s.req.Held, s.taken))
	if len(home) > 0 {
		if plan := s.finish(tightest(s.offersIn(nil, need, home...), need)); plan != nil {
			return plan
		}
	}
	single := s.inOneBlock(blocks, need)
	if len(single) == s.floor(need) || s.req.Shape.Blocks == 1 || need == 1 || len(blocks) == 1 && len(home) == 0 {
		if plan := s.finish(single); plan != nil || len(home) == 0 {
			return plan
		}
	}
	if len(home) > 0 {
		blocks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(home, blocks))))
	}
	offers := s.offersIn(make([]Share, 0, usualOffers), need, blocks...)
	least := fewest(offers, need)
	if least == 0 {
		return nil
	}
	if len(single) == least {
		if plan := s.finish(single); plan != nil {
			return plan
		}
	}
	if plan := s.acrossBlocks(offers, home, need, least); plan != nil {
		return plan
	}
	// More sub-blocks than the fewest may still keep the promise, in fewer blocks.
	if most := s.req.Shape.SubBlocks - len(merge(s.req.Held, s.taken)); most > least {
		if plan := s.finish(single); plan != nil {
			return plan
		}
		return s.acrossBlocks(offers, home, need, min(most, len(offers)))
	}
	return nil
}

// takePreferred takes what it can from the preferred sub-blocks, then from the
// held ones, and returns how many hosts are still needed.
func (s *search) takePreferred() int {
	need := s.req.Count
	take := func(shares Plan, most func(Share) int) {
		var taken Plan
		for _, share := range shares {
			inBlock := s.blockCap(s.pool.blockOf[share.SubBlock], s.taken, taken)
			if n := min(need, most(share), s.free(share.SubBlock), inBlock); n > 0 {
				taken = append(taken, Share{share.SubBlock, n})
				need -= n
			}
		}
		s.taken = merge(s.taken, taken)
	}
	take(merge(s.req.Prefer), func(share Share) int { return share.Count })
	take(merge(s.req.Held, s.taken), func(Share) int { return math.MaxInt })
	return need
}

// finish returns the whole plan if rest completes it within the promised shape.
func (s *search) finish(rest Plan) Plan {
	if s.taken.Count()+rest.Count() != s.req.Count {
		return nil
	}
	plan := merge(s.taken, rest)
	if s.req.Shape != (Shape{}) && !s.req.Shape.Allows(s.pool.ShapeOf(s.req.Held, plan)) {
		return nil
	}
	return plan
}

// floor is the fewest sub-blocks that need hosts could ever take.
func (s *search) floor(need int) int {
	widest := max(1, s.pool.widest-s.spares())
	return (need + widest - 1) / widest
}

func (s *search) spares() int {
	if s.req.Healing {
		return 0
	}
	return s.pool.spares.PerSubBlock
}

// inOneBlock returns the best plan that lies in a single block. The fullest blocks
// come first, so that empty ones stay whole and a perfect fit ends the scan early.
func (s *search) inOneBlock(blocks []int, need int) Plan {
	var best Plan
	bestWaste, floor := 0, s.floor(need)
	offers := make([]Share, 0, usualOffers)
	for _, b := range s.fullestFirst(blocks, need) {
		offers = s.offersIn(offers[:0], need, b)
		if n := fewest(offers, need); n == 0 || best != nil && n > len(best) {
			continue
		}
		chosen := choose(offers, need)
		if waste := Plan(chosen).Count() - need; best == nil || len(chosen) < len(best) || waste < bestWaste {
			best, bestWaste = fill(chosen, need), waste
		}
		if len(best) == floor && (bestWaste == 0 || s.empty) {
			break
		}
	}
	return best
}

// fullestFirst returns the blocks that may have need hosts, those with the least room first.
func (s *search) fullestFirst(blocks []int, need int) []int {
	if s.draft != nil {
		// To rank a draft's block is to settle it, so only those that compete are ranked.
		if blocks = s.draft.withHosts(s.piece, blocks, need); len(blocks) <= 1 {
			return blocks
		}
	}
	ranked := make([]int, 0, len(blocks)) // room, then block number, so that they sort as integers
	for _, b := range blocks {
		if room := s.room(b); room >= need {
			ranked = append(ranked, room<<32|b)
		}
	}
	slices.Sort(ranked)
	for i := range ranked {
		ranked[i] &= math.MaxUint32
	}
	return ranked
}

// acrossBlocks returns a plan of at most limit sub-blocks in as few blocks as a
// greedy choice finds. It ranks blocks by their wide offers, then by all of them.
func (s *search) acrossBlocks(offers []Share, home []int, need, limit int) Plan {
	var best Plan
	inTop := make([]Share, 0, len(offers))
	for _, narrowest := range []int{offers[limit-1].Count, 1} {
		worth := make([]int, len(s.pool.blocks))
		for _, o := range offers {
			if o.Count >= narrowest {
				worth[s.pool.blockOf[o.SubBlock]] += o.Count
			}
		}
		for _, b := range home {
			worth[b] = math.MaxInt
		}
		rank := ranks(worth)
		top := func(n int) []Share {
			inTop = inTop[:0]
			for _, o := range offers {
				if rank[s.pool.blockOf[o.SubBlock]] < n {
					inTop = append(inTop, o)
				}
			}
			return inTop
		}
		n := sort.Search(len(rank), func(n int) bool {
			k := fewest(top(n), need)
			return k > 0 && k <= limit
		})
		plan := s.finish(tightest(top(n), need))
		if plan != nil && (best == nil || len(s.pool.blocksOf(plan)) < len(s.pool.blocksOf(best))) {
			best = plan
		}
	}
	return best
}

// ranks returns each value's position when the values are ordered largest first.
func ranks(values []int) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	rank := make([]int, len(values))
	for position, i := range order {
		rank[i] = position
	}
	return rank
}

// room is an upper bound on what a block can give.
func (s *search) room(b int) int {
	if s.draft != nil {
		s.draft.settle(b)
	}
	blk := s.pool.blocks[b]
	switch {
	case s.keepsBlockSpares():
		return s.blockCap(b)
	case s.empty:
		return blk.size
	case blk.usable < blk.size:
		// A shortfall in one sub-block must not hide what another has free.
		return min(blk.usable, blk.size-blk.load.Peak(s.req.Window))
	}
	return blk.usable - blk.load.Peak(s.req.Window)
}

// offersIn appends what each sub-block of the blocks can give, widest first. It gives none if together they fall short of need.
func (s *search) offersIn(offers []Share, need int, blocks ...int) []Share {
	for _, b := range blocks {
		first := len(offers)
		switch {
		case s.draft != nil && (s.avoidMaintenance || len(s.taken) > 0):
			offers = s.stillFree(offers, s.draft.offers(s.piece, b))
		case s.draft != nil:
			offers = append(offers, s.draft.offers(s.piece, b)...)
		case len(blocks) == 1 || s.room(b) > 0:
			offers = s.freeIn(offers, b)
		}
		if s.keepsBlockSpares() {
			offers = offers[:first+len(s.capOffers(offers[first:], b, need))]
		}
	}
	if Plan(offers).Count() < need {
		return offers[:0]
	}
	slices.SortFunc(offers, func(a, b Share) int {
		if a.Count != b.Count {
			return b.Count - a.Count
		}
		return b.SubBlock - a.SubBlock // choose works from the end, so low numbers go first
	})
	return offers
}

// freeIn appends what each of a block's sub-blocks can give.
func (s *search) freeIn(offers []Share, block int) []Share {
	for i := s.pool.first[block]; i < s.pool.first[block+1]; i++ {
		if n := s.free(i); n > 0 {
			offers = append(offers, Share{i, n})
		}
	}
	return offers
}

// stillFree appends what the sub-blocks of earlier offers can give now.
func (s *search) stillFree(offers, earlier []Share) []Share {
	for _, o := range earlier {
		if n := s.free(o.SubBlock); n > 0 {
			offers = append(offers, Share{o.SubBlock, n})
		}
	}
	return offers
}

func (s *search) free(index int) int {
	sub := s.pool.sub(index)
	if s.empty {
		return int(sub.size) - s.spares()
	}
	n := sub.load.Room(s.req.Window, int(sub.usable)-s.spares())
	if s.avoidMaintenance {
		n -= sub.maintained(s.req.Window)
	}
	if n > 0 && s.req.Limit != nil {
		n = min(n, s.req.Limit(index, s.req.Window))
	}
	if len(s.taken) > 0 {
		if i, ok := slices.BinarySearchFunc(s.taken, index, func(t Share, i int) int { return t.SubBlock - i }); ok {
			n -= s.taken[i].Count
		}
	}
	return max(0, n)
}

// fewest returns how many of the sorted offers it takes to reach need, or 0 if all of them do not.
func fewest(offers []Share, need int) int {
	for i, o := range offers {
		if need -= o.Count; need <= 0 {
			return i + 1
		}
	}
	return 0
}

// choose returns the fewest offers that reach need, each the narrowest that will
// do, narrowest first. So 20 hosts take two sub-blocks with 10 free, not a whole one.
func choose(offers []Share, need int) []Share {
	n := fewest(offers, need)
	chosen := make([]Share, 0, n)
	widest := Plan(offers[:n]).Count()
	for i := len(offers) - 1; n > 0; n-- {
		widest -= offers[n-1].Count
		for widest+offers[i].Count < need {
			i--
		}
		chosen = append(chosen, offers[i])
		need -= offers[i].Count
		i--
	}
	return chosen
}

// fill takes the widest offers whole, leaving what is over in the narrowest.
func fill(chosen []Share, need int) Plan {
	if len(chosen) > 0 {
		chosen[0].Count -= Plan(chosen).Count() - need
	}
	return chosen
}

func tightest(offers []Share, need int) Plan { return fill(choose(offers, need), need) }
