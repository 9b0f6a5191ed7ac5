package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

// hold is what a node or a queue remembers of a running reservation, so that the sync can tell one that has
// ended from one that Berth has lost, as after a restore.
type hold struct {
	// Reservation is its key or, for slices, its shareKey, since a node names no tenant.
	Reservation string    `json:"reservation"`
	Start       time.Time `json:"start,omitzero"`
	End         time.Time `json:"end,omitzero"`
}

func holdKey(r *scheduler.Reservation) string {
	if r.Sliced() {
		return shareKey(r)
	}
	return r.Key()
}

// holdOf keeps an end that Berth has lost.
func (c *Cluster) holdOf(r *scheduler.Reservation) hold {
	h := hold{Reservation: holdKey(r), Start: r.Start.UTC(), End: r.End.UTC()}
	if s, isStray := c.strays[h.Reservation]; isStray {
		h.End = s.End
	}
	return h
}

func withHold(holds []hold, h hold) []hold {
	return slices.SortedFunc(slices.Values(append(holds, h)), func(a, b hold) int { return cmp.Compare(a.Reservation, b.Reservation) })
}

// holds returns those that a node has for a zone. Berth's labels alone stand for one whose times are not known.
func (n *node) holds(zone string) []hold {
	owned := n.ownership(zone)
	if owned.Zone != zone {
		return nil
	}
	if owned.Holds != nil {
		return owned.Holds
	}
	var all []hold
	for _, label := range owned.Labels {
		if label == nameKey {
			all = append(all, hold{Reservation: n.Metadata.Labels[projectKey] + "/" + n.Metadata.Labels[nameKey]})
		} else if isShare(label) {
			all = append(all, hold{Reservation: label})
		}
	}
	return all
}

// stray is a reservation that the cluster holds for a time that Berth neither knows of nor has given up. To end it would drain its queue.
type stray struct {
	hold
	// unknown is that time.
	unknown scheduler.Window
	// lost means that Berth does not have it running at all. Otherwise Berth has only an earlier end.
	lost  bool
	nodes []string
}

// judge tells strays from what Berth knows of.
type judge struct {
	schedule *scheduler.Schedule
	// running holds the started reservations, and released the key of each that Berth has given up, by holdKey.
	running  map[string]*scheduler.Reservation
	released map[string]string
}

func newJudge(schedule *scheduler.Schedule) judge {
	j := judge{schedule: schedule, running: map[string]*scheduler.Reservation{}, released: map[string]string{}}
	for i := range schedule.Reservations {
		if r := &schedule.Reservations[i]; r.Started {
			j.running[holdKey(r)] = r
		}
	}
	for key := range schedule.Releases {
		project, name, _ := strings.Cut(key, "/")
		j.released[key], j.released[berthv1.ShareResource(project, name)] = key, key
	}
	return j
}

// isGivenUp reports whether Berth has released the hold, under its key or under the name of its closure.
func (j judge) isGivenUp(h hold) bool {
	key, released := j.released[h.Reservation]
	if h.Start.IsZero() {
		return released
	}
	w := scheduler.Window{Start: h.Start, End: h.End}
	return j.schedule.Released(key, w) || j.schedule.Released(h.Reservation, w)
}

func (j judge) stray(h hold) (stray, bool) {
	// The wrong server may have the wrong time too.
	runOut := !h.End.IsZero() && !h.End.After(j.schedule.Time) && !h.End.After(time.Now())
	switch r := j.running[h.Reservation]; {
	case runOut || j.isGivenUp(h):
	case r == nil:
		return stray{hold: h, unknown: scheduler.Window{Start: cmp.Or(h.Start, time.Unix(0, 0)), End: h.End}, lost: true}, true
	case !h.Start.IsZero() && !r.End.IsZero() && (h.End.IsZero() || h.End.After(r.End)):
		return stray{hold: h, unknown: scheduler.Window{Start: r.End, End: h.End}}, true
	}
	return stray{}, false
}

// findStrays returns those that the nodes have, by holdKey.
func (c *Cluster) findStrays(schedule *scheduler.Schedule) map[string]stray {
	all, j := map[string]stray{}, newJudge(schedule)
	for _, n := range c.nodes {
		for _, h := range n.holds(schedule.Zone) {
			if s, isStray := j.stray(h); isStray {
				s.nodes = all[h.Reservation].nodes
				s.nodes = append(s.nodes, n.Metadata.Name)
				all[h.Reservation] = s
			}
		}
	}
	return all
}

func unknownClosures(strays map[string]stray) (all []scheduler.Closure) {
	for _, key := range slices.Sorted(maps.Keys(strays)) {
		all = append(all, scheduler.Closure{
			Kind: berthv1.ClosedUnknown, Name: key, Nodes: strays[key].nodes, Windows: []scheduler.Window{strays[key].unknown}, Sliced: isShare(key),
			Reason: "Kubernetes holds " + key + " for a time that Berth does not know of",
		})
	}
	return all
}

// spareStrays has the nodes of each lost reservation keep its marks.
func (c *Cluster) spareStrays(zone string, wanted map[string]marks, report *scheduler.Report) {
	for _, key := range slices.Sorted(maps.Keys(c.strays)) {
		const kept = "Kubernetes holds %s for a time that Berth does not know of, so it is kept; to give that up, use 'berth fleet closures drop %[1]s'"
		report.Warnf(kept, key)
		s := c.strays[key]
		for i := 0; s.lost && i < len(s.nodes); i++ {
			wanted[s.nodes[i]] = c.node(s.nodes[i]).sparing(zone, s.hold, wanted[s.nodes[i]], report)
		}
	}
}

// sparing returns the marks that leave a lost reservation its place on the node, and give others what they can have beside it.
func (n *node) sparing(zone string, lost hold, want marks, report *scheduler.Report) marks {
	if want.shares == nil || !isShare(lost.Reservation) {
		want.unenforced(report, "node "+n.Metadata.Name+" is held by a reservation that Berth does not know of")
		want = marks{labels: map[string]string{}, taints: map[string]string{}}
		for _, key := range n.ownership(zone).Labels {
			if key != lentKey && !isShare(key) {
				want.labels[key] = n.Metadata.Labels[key]
			}
		}
	}
	want.holds = withHold(want.holds, lost)
	if !isShare(lost.Reservation) {
		project, name, _ := strings.Cut(lost.Reservation, "/")
		want.taints[projectKey], want.taints[nameKey] = project, name
		return want
	}
	if want.shares == nil {
		want.shares, want.taints[sharedKey] = map[string]int{}, ""
	}
	share := n.Status.Allocatable[lost.Reservation]
	want.labels[lost.Reservation], want.shares[lost.Reservation] = "true", int(share.Value())
	return want
}
