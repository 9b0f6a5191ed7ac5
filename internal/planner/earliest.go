package planner

import (
	"container/heap"
	"slices"

	"github.com/berth/berth/internal/timeline"
)

// Refusal explains why a request found no room.
type Refusal struct {
	// Fragmented means that enough hosts are free, but no plan can use them.
	// Otherwise the pool is sold out.
	Fragmented bool
	// Fits is how many hosts would fit in the same window.
	Fits int
	// Earliest is the first start at which all would fit without moving anything,
	// or zero if there is none.
	Earliest timeline.Time
}

// Explain says why Admit refused the request.
func (p *Pool) Explain(req Request) Refusal {
	return Refusal{
		Fragmented: p.ForSale(req.Window) >= req.Count,
		Fits:       p.most(req),
		Earliest:   p.Earliest(req),
	}
}

// most returns the largest smaller count that would be granted. A smaller dense
// request is promised a smaller shape, so each guess is tried with its own.
func (p *Pool) most(req Request) int {
	s := search{pool: p, req: req}
	offers := s.survey(nil, p.all...)
	held := p.ShapeOf(req.Held)
	n := min(req.Count-1, p.ForSale(req.Window), Plan(offers).Count())
	for tries := 0; req.Shape != (Shape{}) && n > 0; tries++ {
		ideal := p.IdealShape(n + req.Held.Count())
		req.Count, req.Shape = n, Shape{max(ideal.SubBlocks, held.SubBlocks), max(ideal.Blocks, held.Blocks)}
		if p.fit(req, p.all) != nil {
			break
		}
		// With uneven sub-blocks a smaller count may be promised more blocks, so skipping
		// by the bound on blocks can miss it. That waits until the search has run long.
		if tries < 64 {
			req.Shape.Blocks = len(p.blocks)
		}
		n = min(n-1, p.within(offers, req))
	}
	return n
}

// within returns what the roomiest blocks can give the request within its shape.
func (p *Pool) within(offers []Share, req Request) int {
	total, subBlocks := 0, req.Shape.SubBlocks-len(req.Held)
	offers = slices.DeleteFunc(slices.Clone(offers), func(o Share) bool {
		held := slices.ContainsFunc(req.Held, func(h Share) bool { return h.SubBlock == o.SubBlock })
		if held {
			total += o.Count
		}
		return held
	})
	worth, used := make([]int, len(p.blocks)), make([]int, len(p.blocks))
	for _, o := range offers {
		if b := p.blockOf[o.SubBlock]; used[b] < subBlocks {
			worth[b] += o.Count
			used[b]++
		}
	}
	for _, b := range p.blocksOf(req.Held) {
		worth[b] += p.sellable
	}
	rank := ranks(worth)
	for _, o := range offers {
		if subBlocks > 0 && rank[p.blockOf[o.SubBlock]] < req.Shape.Blocks {
			total += o.Count
			subBlocks--
		}
	}
	return total
}

// Earliest returns the first start, at or after the request's own, at which it fits
// without moving anything. It returns zero if there is none.
//
// It slides the window along the calendar, revisiting only the sub-block whose
// free count changes next, and runs the real search only when a cheap bound allows.
func (p *Pool) Earliest(req Request) timeline.Time {
	start := p.firstForSale(req, req.Window.Start)
	if start == 0 {
		return 0
	}
	s := search{pool: p, req: req}
	s.req.Window = req.Window.MoveTo(start)
	free := make([]int, len(p.blockOf))
	widths := make([]int, p.widest+1) // how many sub-blocks have each number of hosts free
	var changes changeQueue
	for i := range free {
		free[i] = s.free(i)
		widths[free[i]]++
		changes = append(changes, change{p.nextChange(i, s.req.Window), i})
	}
	heap.Init(&changes)
	for hopeful := p.all; ; {
		if len(hopeful) > 0 && enough(widths, req) && p.ForSale(s.req.Window) >= req.Count && p.fit(s.req, hopeful) != nil {
			return s.req.Window.Start
		}
		at := changes[0].at
		if at == timeline.Forever {
			return 0
		}
		s.req.Window, hopeful = req.Window.MoveTo(at), nil
		for changes[0].at == at {
			i := changes[0].subBlock
			hopeful = append(hopeful, p.blockOf[i])
			widths[free[i]]--
			free[i] = s.free(i)
			widths[free[i]]++
			changes[0].at = p.nextChange(i, s.req.Window)
			heap.Fix(&changes, 0)
		}
		// Only the block that changed can have become enough by itself, unless it
		// was the pool's count that stood in the way.
		if req.Shape.Blocks != 1 || p.ForSale(req.Window.MoveTo(at-1)) < req.Count {
			hopeful = p.all
		}
	}
}

// EarliestAdmitted is Earliest that also tries re-packing, at the first few starts
// that the pool's count allows.
func (p *Pool) EarliestAdmitted(req Request, movable Movable) timeline.Time {
	const tries = 4
	plain, start := p.Earliest(req), req.Window.Start
	for range tries {
		if start = p.firstForSale(req, start); start == 0 || plain != 0 && start >= plain {
			break
		}
		req.Window = req.Window.MoveTo(start)
		if _, ok := p.Admit(req, movable); ok {
			return start
		}
		start = p.load.Next(start)
	}
	return plain
}

// firstForSale returns the first start from t on at which the pool's count allows the request, or zero.
func (p *Pool) firstForSale(req Request, t timeline.Time) timeline.Time {
	if req.Count > p.sellable-p.spares.PerPool {
		return 0
	}
	for ; t != timeline.Forever; t = p.load.Next(t) {
		if p.ForSale(req.Window.MoveTo(t)) >= req.Count {
			return t
		}
	}
	return 0
}

// nextChange returns the next start at which a step enters or leaves the sliding window.
func (p *Pool) nextChange(subBlock int, w timeline.Window) timeline.Time {
	load := p.sub(subBlock).load
	next := load.Next(w.Start)
	if w.End != timeline.Forever {
		if entering := load.Next(w.End - 1); entering != timeline.Forever {
			next = min(next, entering-(w.End-w.Start)+1)
		}
	}
	return next
}

// enough reports whether the widest sub-blocks that the shape allows add up to the count.
func enough(widths []int, req Request) bool {
	need, subBlocks := req.Count, req.Shape.SubBlocks
	if subBlocks == 0 {
		subBlocks = need
	}
	for width := len(widths) - 1; width > 0 && need > 0; width-- {
		n := min(subBlocks, widths[width])
		need -= n * width
		subBlocks -= n
	}
	return need <= 0
}

type change struct {
	at       timeline.Time
	subBlock int
}

// changeQueue is a heap of fixed size: one entry per sub-block.
type changeQueue []change

func (q changeQueue) Len() int           { return len(q) }
func (q changeQueue) Less(i, j int) bool { return q[i].at < q[j].at }
func (q changeQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (changeQueue) Push(any)             { panic("planner: the change queue does not grow") }
func (changeQueue) Pop() any             { panic("planner: the change queue does not shrink") }
