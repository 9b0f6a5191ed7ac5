package console

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/state/control"
)

// maxHitsShown bounds a preview's table. Its first sentence counts them all.
const maxHitsShown = 200

// preview is what a form's dry run did.
type preview struct {
	Summary  string
	Warnings []string
	Notes    []string
	Sections []section
	// Digest stands for all of it that must be agreed to. The form sends it back.
	Digest string
	// Differs means that the caller had been shown another. Focus brings it into view.
	Differs, Focus bool
	// weighty is whether any form must ask before it does this.
	weighty bool
}

func (c *call) preview(f *form, act action) (*preview, error) {
	trials := control.Trials{InEarnest: c.r.Method == http.MethodPost}
	s := c.newSender(control.WithTrials(c.r.Context(), &trials), f)
	s.api.DryRun = true
	if err := act(s); err != nil {
		return nil, err
	}
	var hits []*view.Hit
	p := &preview{Warnings: s.warnings, Notes: s.Notes, Sections: s.details}
	for _, trial := range trials.Zones {
		hits = append(hits, slices.DeleteFunc(view.Hits(trial.Before, trial.After, trial.Changes), c.hidesHit)...)
		p.Sections = append(p.Sections, sentToReview(trial)...)
	}
	p.weighty = len(hits)+len(p.Sections)+len(p.Warnings) > 0
	p.Summary, p.Digest = countHits(hits), digestOf(hits, p)
	if len(hits) > 0 {
		p.Sections = append(p.Sections, section{Table: c.hitTable(hits)})
	}
	return p, nil
}

// hidesHit keeps other tenants from all but an operator.
func (c *call) hidesHit(hit *view.Hit) bool {
	return c.Project != nil && hit.Owner != c.Project.ID && !c.Can("berth.bookings.list")
}

// sentToReview shows each amendment that a change would ask an operator for.
func sentToReview(trial control.Trial) (sections []section) {
	for _, change := range trial.Changes {
		old, _ := change.Old.(*model.Request)
		if r, ok := change.New.(*model.Request); ok && old != nil && old.Amendment == nil && r.Amendment != nil {
			const note = "This goes to an operator's review. What is approved now stands until they decide."
			sections = append(sections, section{Text: note, Table: amendmentTable(r, r.Latest(), r.LatestOptions())})
		}
	}
	return sections
}

func kindOfHit(hit *view.Hit) string {
	return either(hit.Instance != nil, "instance", either(hit.Work != nil, "job", "booking"))
}

func countHits(hits []*view.Hit) string {
	counts := map[string]int{}
	for _, hit := range hits {
		counts[kindOfHit(hit)]++
	}
	var parts []string
	for _, kind := range []string{"instance", "job", "booking"} {
		if counts[kind] > 0 {
			parts = append(parts, plural(counts[kind], kind))
		}
	}
	return either(parts == nil, "No instance, job or booking is hit.", "This hits "+inWords(parts)+".")
}

func (c *call) hitTable(hits []*view.Hit) *table {
	t := newTable("What is hit", "", "Kind", "Name", "What happens").stacked()
	for _, hit := range hits[:min(len(hits), maxHitsShown)] {
		t.add(text(sentence(kindOfHit(hit))), text(c.nameOfHit(hit)), text(strings.Join(hit.Effects, " ")))
	}
	return t
}

func (c *call) nameOfHit(hit *view.Hit) string {
	switch in := hit.Instance; {
	case hit.Booking != nil:
		return hit.Booking.Holder.Key()
	case hit.Work != nil:
		return nameOfWork(hit.Work)
	case c.Can(readsFleet) || c.World.Global.Allows(c.Caller, "compute.instances.list", c.World.Global.Project(in.Project)):
		return in.Key()
	default:
		return strconv.FormatUint(in.ID, 10) // as much as the API shows of another project's
	}
}

// digestOf counts a user's jobs as one, or nobody could agree in time on a cluster where they come and go.
// Of warnings, whose figures move with the clock, it takes only that there are some.
func digestOf(hits []*view.Hit, p *preview) string {
	lines := map[string]bool{}
	for _, hit := range hits {
		switch {
		case hit.Work != nil:
			lines[fmt.Sprint("work ", hit.Work.User, hit.Effects)] = true
		case hit.Instance != nil:
			lines[fmt.Sprint("instance ", hit.Instance.Key(), hit.Effects)] = true
		default:
			lines[fmt.Sprint("booking ", hit.Booking.Key(), hit.Effects)] = true
		}
	}
	sum := sha256.New()
	fmt.Fprintln(sum, slices.Sorted(maps.Keys(lines)), len(p.Warnings) > 0)
	for _, s := range p.Sections {
		if fmt.Fprintln(sum, s.Text); s.Table != nil {
			fmt.Fprintln(sum, s.Table.Rows)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
