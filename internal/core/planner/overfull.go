package planner

import "github.com/berth/berth/internal/base/timeline"

// isOverfull reports whether the draft of one block is sure to lack hosts for a newcomer, however its bookings are placed.
// At some instant the block must shed more hosts than the others could take, even if each booking had first pick of them.
// On a full calendar that is so for most blocks, and it is much quicker to show than to fail every pass.
func (d *draft) isOverfull(block int, newcomer *piece) bool {
	blk := d.of.blocks[block]
	most := blk.size - d.mustStay(newcomer, block)
	for at, load := range blk.load.Steps(newcomer.req.Window) {
		if load > most && !d.mayShed(block, at, load-most) {
			return true
		}
	}
	return false
}

// mayShed reports whether the bookings that are in a block at an instant might give up some hosts there.
func (d *draft) mayShed(block int, at timeline.Time, hosts int) bool {
	for _, pc := range d.lifted {
		if pc.req.Window.Start > at || hosts <= 0 {
			break
		}
		if at < pc.req.Window.End {
			hosts -= d.of.countIn(block, pc.booking.Plan) - d.mustStay(pc, block)
		}
	}
	return hosts <= 0
}

// mustStay returns how many of a piece's hosts cannot be outside the draft's block.
func (d *draft) mustStay(pc *piece, block int) int {
	if pc.mustStay == nil {
		hosts := pc.req.Count
		for b := 0; b < len(d.bare.blocks) && hosts > 0; b++ {
			if b != block {
				hosts -= d.opening(pc, b).bare.Count()
			}
		}
		pc.mustStay = new(max(0, hosts))
	}
	return *pc.mustStay
}
