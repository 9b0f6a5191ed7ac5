package planner

import (
	"math"
	"slices"
)

// A block's spares are in none of its sub-blocks in particular, so they cap only what it gives in all.

func (s *search) keepsBlockSpares() bool {
	return s.pool.spares.PerBlock > 0 && !s.req.Healing && !s.req.onBlockSpares
}

func (p *Pool) restsOnBlockSpares(b *Booking) bool {
	return p.spares.PerBlock > 0 && slices.ContainsFunc(b.Plan, func(share Share) bool {
		blk := p.blocks[p.blockOf[share.SubBlock]]
		return blk.sellable-blk.load.Peak(b.Window) < p.spares.PerBlock
	})
}

// blockCap returns the most hosts that a block can give beside the plans, and still have its spares.
func (s *search) blockCap(block int, beside ...Plan) int {
	if !s.keepsBlockSpares() {
		return math.MaxInt
	}
	if s.draft != nil {
		s.draft.settle(block)
	}
	blk := s.pool.blocks[block]
	most := blk.sellable - blk.load.Peak(s.req.Window)
	if s.empty {
		most = blk.size - len(blk.subBlocks)*s.spares()
	}
	for _, plan := range beside {
		most -= s.pool.countIn(block, plan)
	}
	return max(0, most-s.pool.spares.PerBlock)
}

func (p *Pool) countIn(block int, plan Plan) (hosts int) {
	for _, share := range plan {
		if p.blockOf[share.SubBlock] == block {
			hosts += share.Count
		}
	}
	return hosts
}

// capOffers cuts down one block's offers, from the narrowest, so that no choice of need hosts among them takes its spares.
// A need of zero stands for all that there is.
func (s *search) capOffers(offers []Share, block, need int) []Share {
	most := s.blockCap(block, s.taken)
	if 0 < need && need <= most {
		return offers
	}
	slices.SortStableFunc(offers, func(a, b Share) int { return b.Count - a.Count })
	for i := range offers {
		if most == 0 {
			return offers[:i]
		}
		offers[i].Count = min(offers[i].Count, most)
		most -= offers[i].Count
	}
	return offers
}

// takesSpares reports whether a plan would take any of a block's spares. One that needs more than all the rest of the block may.
func (s *search) takesSpares(plan Plan, block int) bool {
	if !s.keepsBlockSpares() {
		return false
	}
	return s.blockCap(block) < min(s.pool.countIn(block, plan), s.pool.blocks[block].sellable-s.pool.spares.PerBlock)
}
