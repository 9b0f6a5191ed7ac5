package saved

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/gce"
)

// part is a reservation, a block or a sub-block.
type part struct {
	path                         string
	number                       int
	created                      timeline.Time
	cluster, blockID, subBlockID string
	figures
	// children is how many parts it says it has, and degraded how many of those are.
	children, degraded                      int
	linksFailed, linksPending, linksOngoing bool
	next                                    *gce.UpcomingMaintenance
	parts                                   []*part
	// healthKnown is true if failed is a saved figure, and not one for its parent to fill in.
	healthKnown bool
}

// figures counts hosts.
type figures struct{ hosts, failed, inUse, pending, ongoing int }

// usualSize is how many hosts a made-up block, then sub-block, has.
var usualSize = [2]int{16 * 18, 18}

var trailingNumber = regexp.MustCompile(`-(\d{1,6})$`)

func newPart(path, created string, maintenance *gce.GroupMaintenanceInfo) *part {
	u := gce.Value(maintenance)
	p := &part{path: path, next: u.UpcomingGroupMaintenance}
	p.pending, p.ongoing = gce.Value(u.MaintenancePendingCount), gce.Value(u.MaintenanceOngoingCount)
	p.created, _ = gce.ParseTime("", created) // without one, the time of loading stands in
	if m := trailingNumber.FindStringSubmatch(path); m != nil {
		p.number, _ = strconv.Atoi(m[1])
	}
	return p
}

func reservationPart(path string, r *gce.Reservation) *part {
	sku, status := gce.Value(r.SpecificReservation), gce.Value(r.ResourceStatus)
	p := newPart(path, r.CreationTimestamp, status.ReservationMaintenance)
	p.hosts, p.inUse = int(gce.Value(sku.Count)), int(gce.Value(sku.InUseCount))
	p.failed = p.hosts - int(gce.Value(cmp.Or(sku.AssuredCount, sku.Count)))
	p.children, p.degraded = gce.Value(status.ReservationBlockCount), gce.Value(gce.Value(status.HealthInfo).DegradedBlockCount)
	return p
}

func blockPart(path string, b *gce.ReservationBlock) *part {
	p, at := newPart(path, b.CreationTimestamp, b.ReservationMaintenance), gce.Value(b.PhysicalTopology)
	p.hosts, p.inUse, p.cluster, p.blockID = gce.Value(b.Count), gce.Value(b.InUseCount), at.Cluster, at.Block
	p.children, p.degraded = gce.Value(b.ReservationSubBlockCount), gce.Value(gce.Value(b.HealthInfo).DegradedSubBlockCount)
	return p
}

func subBlockPart(path string, b *gce.ReservationSubBlock) *part {
	at, health, maintenance := gce.Value(b.PhysicalTopology), gce.Value(b.HealthInfo), gce.Value(b.ReservationSubBlockMaintenance)
	p := newPart(path, b.CreationTimestamp, &maintenance)
	p.hosts, p.inUse, p.cluster, p.blockID, p.subBlockID = gce.Value(b.Count), gce.Value(b.InUseCount), at.Cluster, at.Block, at.SubBlock
	p.failed, p.linksFailed, p.healthKnown = gce.Value(health.DegradedHostCount), gce.Value(health.DegradedInfraCount) > 0, true
	p.linksPending = gce.Value(maintenance.SubblockInfraMaintenancePendingCount) > 0
	p.linksOngoing = gce.Value(maintenance.SubblockInfraMaintenanceOngoingCount) > 0
	return p
}

// sum adds up a figure of the sub-blocks under p.
func (p *part) sum(figure func(*part) int) (n int) {
	if len(p.parts) == 0 {
		return figure(p)
	}
	for _, child := range p.parts {
		n += child.sum(figure)
	}
	return n
}

// complete makes up the parts that the files lack, down to sub-blocks at depth 2. Where levels disagree, the lower stands.
func (p *part) complete(depth int) error {
	if min(p.failed, p.inUse, p.pending, p.ongoing) < 0 || p.hosts < max(1, p.failed, p.inUse, p.pending+p.ongoing) {
		return fmt.Errorf("the figures of %s do not fit its count of %d", path.Base(p.path), p.hosts)
	}
	if depth == len(usualSize) {
		return nil
	}
	rest, last, taken := p.figures, 0, map[int]bool{0: true}
	for _, child := range p.parts {
		rest.hosts -= child.hosts
		rest.inUse -= child.inUse
		rest.pending -= child.pending
		rest.ongoing -= child.ongoing
		last = max(last, child.number)
	}
	if rest.hosts < 0 {
		return fmt.Errorf("%s has a count of %d, but its parts have %d; were the files saved at different times?", path.Base(p.path), p.hosts, p.hosts-rest.hosts)
	}
	p.makeUp(rest, usualSize[depth])
	p.spreadFailures(depth)
	for _, child := range p.parts {
		for next := 1; taken[child.number]; next++ {
			child.number = last + next
		}
		last, taken[child.number], child.next = max(last, child.number), true, cmp.Or(child.next, p.next)
		if err := child.complete(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// makeUp adds parts of even size for the rest of the hosts, and fills each with use and maintenance in turn.
func (p *part) makeUp(rest figures, usual int) {
	n := min(p.children-len(p.parts), rest.hosts)
	if n <= 0 {
		n = (rest.hosts + usual - 1) / usual
	}
	for take := func(from *int, most int) int {
		got := max(0, min(*from, most))
		*from -= got
		return got
	}; n > 0; n-- {
		child := &part{path: fmt.Sprint(p.path, "/", len(p.parts))}
		child.hosts = take(&rest.hosts, (rest.hosts+n-1)/n)
		child.inUse, child.ongoing = take(&rest.inUse, child.hosts), take(&rest.ongoing, child.hosts)
		child.pending = take(&rest.pending, child.hosts-child.ongoing)
		p.parts = append(p.parts, child)
	}
}

// spreadFailures shares out the failed hosts that no sub-block accounts for. Each part that should be
// degraded gets one first, or else a failed interconnect, which lowers no count.
func (p *part) spreadFailures(depth int) {
	known := func(q *part) (hosts, failed int) {
		for _, rack := range append([]*part{q}, q.parts...) {
			if rack.healthKnown {
				hosts, failed = hosts+rack.hosts, failed+rack.failed
			}
		}
		return hosts, failed
	}
	left, owed := p.failed, p.degraded
	var open []*part
	for _, child := range p.parts {
		hosts, failed := known(child)
		child.failed, left = failed, left-failed
		if child.degraded > 0 || failed > 0 || child.linksFailed {
			owed--
		}
		if hosts < child.hosts {
			open = append(open, child)
		}
	}
	slices.SortStableFunc(open, func(a, b *part) int { return b.degraded - a.degraded })
	give := func(child *part, most int) {
		hosts, failed := known(child)
		n := max(0, min(most, left, child.hosts-hosts-(child.failed-failed)))
		child.failed, left = child.failed+n, left-n
	}
	for _, child := range open {
		if child.degraded == 0 && child.failed == 0 && owed > 0 {
			child.degraded, owed = 1, owed-1
		}
		give(child, child.degraded-child.failed)
		child.linksFailed = depth == 1 && child.degraded > 0 && child.failed == 0
	}
	for _, child := range open {
		give(child, left)
	}
}
