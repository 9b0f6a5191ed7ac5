package instance

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Batch is instances that are being started together. Each is placed by itself, but along a route
// that was worked out for them all, so that the first does not take a place that the rest cannot join.
type Batch struct {
	tx *state.Tx
	// left counts the instances that are still to be placed.
	left int
	// routes holds the sub-blocks for the next instances: by reservation's key, and under "" for all other hosts.
	routes map[string][]string
	// fullOfSpots counts, by pool, the sub-blocks at its far end that have no room for a spot instance.
	fullOfSpots map[model.PoolID]int
}

// NewBatch returns a batch for the next count instances.
func NewBatch(tx *state.Tx, count int) *Batch {
	return &Batch{tx, count, map[string][]string{}, map[model.PoolID]int{}}
}

// ExpectAtMost lowers the count of those that are still to come.
func (batch *Batch) ExpectAtMost(count int) { batch.left = min(batch.left, count) }

// nextSubBlock returns the sub-block in which an instance should take a host from a source, or "" if any will do.
func (batch *Batch) nextSubBlock(in *model.Instance, source string, plan func(count int) []string) string {
	route, planned := batch.routes[source]
	if !planned && !in.Slice.IsSet() && (batch.left > 1 || in.Placement != nil) {
		route = plan(max(1, batch.left))
		batch.routes[source] = route
	}
	if len(route) == 0 {
		return ""
	}
	batch.routes[source] = route[1:]
	return route[0]
}

// room is how many more instances a sub-block can take.
type room struct {
	*model.SubBlock
	hosts int
}

// chooseRoute returns a sub-block for each of count instances, or for as many as fit: in one sub-block if it can, or else one block,
// or else one cluster. It stays beside the instances that are under the same policy, and within the distance that this promises.
func chooseRoute(s *state.State, in *model.Instance, rooms []room, count int) []string {
	rooms = slices.DeleteFunc(rooms, func(r room) bool { return r.hosts <= 0 })
	beside := s.BesidePeers(in)
	var best []room
	for _, level := range model.Levels {
		var hosts int
		if best, hosts = tightestPart(rooms, level, beside, count); hosts >= count || in.Placement != nil && level == in.Placement.Within {
			break
		}
	}
	return fillRooms(best, beside, count)
}

// tightestPart returns the rooms of the sub-block, block or cluster that has the least room of those
// with enough, or else the most. If beside is set, it returns those of the one that this is in.
func tightestPart(rooms []room, level model.Level, beside *model.SubBlock, count int) (part []room, hosts int) {
	totals := map[string]int{}
	for _, r := range rooms {
		totals[level.Of(r.SubBlock)] += r.hosts
	}
	var chosen string
	for _, r := range rooms {
		name := level.Of(r.SubBlock)
		better := hosts < count && totals[name] > hosts || count <= totals[name] && totals[name] < hosts
		if better && (beside == nil || name == level.Of(beside)) {
			chosen, hosts = name, totals[name]
		}
	}
	return slices.DeleteFunc(slices.Clone(rooms), func(r room) bool { return hosts == 0 || level.Of(r.SubBlock) != chosen }), hosts
}

// fillRooms takes the largest rooms whole, and for the rest the smallest that holds it.
func fillRooms(rooms []room, beside *model.SubBlock, count int) (route []string) {
	isHome := func(r room) int { return bit.Of(beside != nil && r.Name == beside.Name) }
	slices.SortStableFunc(rooms, func(a, b room) int { return cmp.Or(isHome(b)-isHome(a), b.hosts-a.hosts) })
	for ; len(rooms) > 0 && len(route) < count; rooms = rooms[1:] {
		next, need := rooms[0], count-len(route)
		for i := 1; isHome(next) == 0 && i < len(rooms) && rooms[i].hosts >= need; i++ {
			if rooms[i].hosts < next.hosts {
				next = rooms[i]
			}
		}
		route = append(route, slices.Repeat([]string{next.Name}, min(need, next.hosts))...)
	}
	return route
}

// placeTogetherIn is PlaceIn for an instance that may be one of a batch, or under a policy.
func (batch *Batch) placeTogetherIn(in *model.Instance, r *model.Reservation, shares []model.Share) bool {
	tx := batch.tx
	if within := tx.AreaOf(in); within != nil {
		shares = slices.DeleteFunc(slices.Clone(shares), func(s model.Share) bool { return !within(tx.SubBlock(r.Pool(), s.SubBlock)) })
	}
	aim := batch.nextSubBlock(in, r.Key(), func(count int) []string { return chooseRoute(tx.State, in, roomsIn(tx.State, r, shares), count) })
	if i := slices.IndexFunc(shares, func(s model.Share) bool { return s.SubBlock == aim }); i >= 0 && PlaceIn(tx, in, r, shares[i:i+1]) {
		return true
	}
	return PlaceIn(tx, in, r, shares)
}

// roomsIn counts a reservation's hosts that are idle, and that nothing speaks against.
func roomsIn(s *state.State, r *model.Reservation, shares []model.Share) []room {
	rooms := make([]room, len(shares))
	for i, share := range shares {
		sb := s.SubBlock(r.Pool(), share.SubBlock)
		rooms[i].SubBlock = sb
		if sb.Interconnect.Fault != nil || s.InUseIn(r, sb.Name) == len(share.Hosts) {
			continue
		}
		for _, host := range share.Hosts {
			if !s.IsConsumed(host) && sb.Host(host).Fault == nil && s.WorkOn(host) == nil {
				rooms[i].hosts++
			}
		}
	}
	return rooms
}

// routeOnDemand is the route for instances that each get a booking like b.
func routeOnDemand(tx *state.Tx, in *model.Instance, b *model.Booking, count int) (route []string) {
	p := tx.Calendars[b.Pool]
	req := calendar.Confine(tx.State, b.Pool, calendar.PlannerRequest(tx, b, min(count, p.ForSale(b.Occupied())), nil), tx.AreaOf(in))
	if in.Placement != nil {
		limit, spares := calendar.KeepOffWork(tx.State, b, req).Limit, tx.Settings(b.Pool).Spares.PerSubBlock
		return chooseRoute(tx.State, in, roomsOf(tx.State, b.Pool, func(index int, _ *model.SubBlock) int {
			hosts := p.Slack(index, req.Window) - spares
			if hosts > 0 && limit != nil {
				hosts = min(hosts, limit(index, req.Window))
			}
			return hosts
		}), count)
	}
	if req.Count == 0 {
		return nil
	}
	grant, _ := calendar.PlaceClear(tx, b, req, func(req planner.Request, _ bool) (planner.Grant, bool) { return p.Admit(req, nil) })
	for _, share := range grant.Plan {
		route = append(route, slices.Repeat([]string{p.Names[share.SubBlock]}, share.Count)...)
	}
	return route
}

// routeSpot is the route for spot instances, from the far end of the pool.
func routeSpot(tx *state.Tx, in *model.Instance, count int) []string {
	rooms := spotRooms(tx.State, in.Pool())
	slices.Reverse(rooms)
	return chooseRoute(tx.State, in, rooms, count)
}

func roomsOf(s *state.State, pool model.PoolID, hosts func(index int, sb *model.SubBlock) int) []room {
	rooms := make([]room, len(s.Calendars[pool].Names))
	for i, name := range s.Calendars[pool].Names {
		sb := s.SubBlock(pool, name)
		rooms[i] = room{sb, hosts(i, sb)}
	}
	return rooms
}

func spotRooms(s *state.State, pool model.PoolID) []room {
	return roomsOf(s, pool, func(index int, sb *model.SubBlock) int {
		return s.Calendars[pool].Slack(index, timeline.Window{Start: s.Now, End: s.Now + 1}) - s.Index.Spots.Get(sb.Key())
	})
}
