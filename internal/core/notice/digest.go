package notice

import (
	"fmt"
	"slices"
	"strings"
)

// shownPerKind bounds a message. It is for each kind, so that a flood of one hides no other.
const shownPerKind = 20

// Digest gathers any number of notices into one message. The zero value is empty.
type Digest struct {
	groups []*group
	total  int
}

type group struct {
	kind  string
	count int
	shown []Notice
}

// Add counts a notice, and keeps it if there is room.
func (d *Digest) Add(n Notice) {
	i := slices.IndexFunc(d.groups, func(g *group) bool { return g.kind == n.Kind })
	if i < 0 {
		i, d.groups = len(d.groups), append(d.groups, &group{kind: n.Kind})
	}
	g := d.groups[i]
	g.count++
	d.total++
	if len(g.shown) < shownPerKind {
		g.shown = append(g.shown, n)
	}
}

// Len returns how many notices have been added.
func (d *Digest) Len() int { return d.total }

// Message returns the notices as one text, the most urgent kind first. It ends with the link that turns them off.
func (d *Digest) Message(link string) (subject, body string) {
	names := Names()
	slices.SortFunc(d.groups, func(a, b *group) int { return slices.Index(names, a.kind) - slices.Index(names, b.kind) })
	var counts, parts []string
	for _, g := range d.groups {
		counts = append(counts, fmt.Sprintf("%d %s", g.count, g.kind))
		for _, n := range g.shown {
			parts = append(parts, n.Subject+"\n"+n.Body)
		}
		if more := g.count - len(g.shown); more > 0 {
			parts = append(parts, fmt.Sprintf("And %d more of the kind '%s'.\n", more, g.kind))
		}
	}
	subject = fmt.Sprintf("%d notices: %s", d.total, strings.Join(counts, ", "))
	if d.total == 1 {
		subject = d.groups[0].shown[0].Subject
	}
	footer := "-- \nYou get this because you asked for capacity, or are listed as a contact.\nTo choose what you get, or stop it all:\n"
	return subject, strings.Join(append(parts, footer+link+"\n"), "\n")
}
