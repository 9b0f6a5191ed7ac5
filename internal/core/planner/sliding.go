package planner

import (
	"container/heap"
	"math"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// slidingWindow moves a request's window along the calendar, and keeps an upper bound on the
// hosts that it could take there without moving anything. A move costs only the sub-blocks that change.
//
// The bound holds for any two floors. Each sub-block that the shape allows is credited with
// subBlockFloor hosts, and each block with blockFloor more. To that is added whatever any sub-block has
// free above the first floor, where its block's sum of that is above the second.
type slidingWindow struct {
	timeline.Window
	pool  *Pool
	shape Shape
	free  []int // by sub-block
	// releases holds when each sub-block's load next changes at the window's start, and claims when at its end.
	releases, claims changeQueue
	// rooms holds, by block, what ranking said of it, or unknownRoom once a sub-block has changed.
	rooms   []int
	ranking search

	bound                     int
	subBlockFloor, blockFloor int
	surplus                   []int // by block: free hosts above subBlockFloor
}

const unknownRoom = math.MinInt

func (p *Pool) slideFrom(req Request, start timeline.Time) *slidingWindow {
	n := len(p.blockOf)
	w := &slidingWindow{
		Window: req.Window.MoveTo(start), pool: p, shape: req.Shape,
		free: make([]int, n), releases: make(changeQueue, n), claims: make(changeQueue, n), surplus: make([]int, len(p.blocks)),
		rooms: slices.Repeat([]int{unknownRoom}, len(p.blocks)), ranking: search{pool: p, req: req},
	}
	if w.shape == (Shape{}) {
		w.shape = Shape{SubBlocks: n, Blocks: len(p.blocks)}
	}
	for i := range n {
		w.recount(i)
		w.releases[i], w.claims[i] = change{w.releaseIn(i), i}, change{w.claimIn(i), i}
	}
	heap.Init(&w.releases)
	heap.Init(&w.claims)
	return w
}

// nextRelease returns the next start at which a booking may have left the window, or Forever.
func (w *slidingWindow) nextRelease() timeline.Time { return w.releases[0].at }

func (w *slidingWindow) moveTo(start timeline.Time) {
	w.Window = w.MoveTo(start)
	w.catchUp(&w.releases, w.releaseIn)
	w.catchUp(&w.claims, w.claimIn)
}

func (w *slidingWindow) catchUp(queue *changeQueue, next func(subBlock int) timeline.Time) {
	for first := &(*queue)[0]; first.at <= w.Start; heap.Fix(queue, 0) {
		w.recount(first.subBlock)
		first.at = next(first.subBlock)
	}
}

func (w *slidingWindow) releaseIn(subBlock int) timeline.Time {
	return w.pool.sub(subBlock).load.NextFall(w.Start)
}

func (w *slidingWindow) claimIn(subBlock int) timeline.Time {
	if w.End == timeline.Forever {
		return timeline.Forever
	}
	entering := w.pool.sub(subBlock).load.Next(w.End - 1)
	if entering == timeline.Forever {
		return timeline.Forever
	}
	return entering - (w.End - w.Start) + 1
}

// recount brings one sub-block's part of the bound up to date.
func (w *slidingWindow) recount(subBlock int) {
	free := max(0, w.pool.Slack(subBlock, w.Window)-w.pool.spares.PerSubBlock)
	surplus := &w.surplus[w.pool.blockOf[subBlock]]
	w.bound -= max(0, *surplus-w.blockFloor)
	*surplus += max(0, free-w.subBlockFloor) - max(0, w.free[subBlock]-w.subBlockFloor)
	w.bound += max(0, *surplus-w.blockFloor)
	w.free[subBlock] = free
	w.rooms[w.pool.blockOf[subBlock]] = unknownRoom
}

// room is search.room where the window stands.
func (w *slidingWindow) room(block int) int {
	if w.rooms[block] == unknownRoom {
		w.ranking.req.Window = w.Window
		w.rooms[block] = w.ranking.room(block)
	}
	return w.rooms[block]
}

// tighten chooses the floors that give the lowest bound where the window stands.
func (w *slidingWindow) tighten() {
	// The bound is convex in the sub-block floor, so bisection finds its lowest point.
	low, high := 0, w.pool.widest
	for low < high {
		if mid := (low + high) / 2; w.setFloor(mid) <= w.setFloor(mid+1) {
			high = mid
		} else {
			low = mid + 1
		}
	}
	w.setFloor(low)
}

// setFloor sets the sub-block floor, with the best block floor for it, and returns the bound.
func (w *slidingWindow) setFloor(subBlockFloor int) int {
	clear(w.surplus)
	for i, free := range w.free {
		w.surplus[w.pool.blockOf[i]] += max(0, free-subBlockFloor)
	}
	sorted := slices.Sorted(slices.Values(w.surplus))
	roomiest := sorted[max(0, len(sorted)-w.shape.Blocks):]
	w.subBlockFloor, w.blockFloor = subBlockFloor, roomiest[0]
	w.bound = w.shape.SubBlocks * subBlockFloor
	for _, surplus := range roomiest {
		w.bound += surplus
	}
	return w.bound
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
