// Package etag owns entity tags and If-Match (RFC 9110, sections 8.8.3 and 13.1.1) for both APIs.
package etag

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/state"
)

// Of returns the entity tag of a version, as a header spells it.
func Of(version string) string { return `"` + version + `"` }

// Set gives an answer its ETag.
func Set(w http.ResponseWriter, version string) { w.Header()["Etag"] = []string{Of(version)} }

// Precondition is a request's If-Match. A nil one always holds.
type Precondition struct {
	resource      Resource
	project, name string
	wildcard      bool
	// tags are as the header spells them. If-Match compares strongly, and W/"x" never equals "x".
	tags []string
}

const tagPattern = `(?:W/)?"[^\x00-\x20"\x7f]*"`

var (
	oneTag  = regexp.MustCompile(tagPattern)
	tagList = regexp.MustCompile(`^[ \t,]*(?:` + tagPattern + `[ \t]*(?:,[ \t,]*|$))*$`)
)

// Read returns a request's precondition on the resource that its path names, or nil if it has none.
// A nil resource has no ETag. If-Match is then refused, since its sender counts on it.
func Read(r *http.Request, resource Resource, project string) (*Precondition, error) {
	lines := r.Header["If-Match"]
	if lines == nil {
		return nil, nil
	}
	header := strings.Join(lines, ", ")
	switch {
	case resource == nil:
		return nil, problem.Invalid("If-Match", header, "Only a reservation or a future reservation has an ETag to match.")
	case header != "*" && !tagList.MatchString(header):
		return nil, problem.Invalid("If-Match", header, "Must be * or a list of ETags, each in its double quotes.")
	}
	return &Precondition{
		resource: resource,
		project:  project,
		name:     cmp.Or(r.PathValue("reservation"), r.PathValue("name")),
		wildcard: header == "*",
		tags:     oneTag.FindAllString(header, -1),
	}, nil
}

// Check refuses unless the precondition holds in z. A change must call it inside its decision, under the zone's lock.
// A resource that is gone is not found, as it would be without If-Match.
func (p *Precondition) Check(z *state.State) error {
	if p == nil {
		return nil
	}
	path, versions, err := p.resource(z, p.project, p.name)
	if err != nil {
		return err
	}
	named := func(version string) bool { return slices.Contains(p.tags, Of(version)) }
	if p.wildcard || slices.ContainsFunc(versions, named) {
		return nil
	}
	return &problem.Error{
		Kind:    problem.KindStale,
		Subject: path,
		Detail:  "If-Match does not name the present ETag of '" + path + "'. Read it again, and repeat the change.",
	}
}
