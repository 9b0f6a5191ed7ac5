package global

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
)

const kindResource = "resource"

// Limits on one project's stored resources, which hold no hosts and so count against no quota.
const (
	MaxResources     = 10_000
	MaxResourceBytes = 64 << 20
)

// Resource is something that a launcher needs to exist, such as a network, and that Berth keeps to give back.
type Resource struct {
	record.Meta
	// Scope is "global", "regions/NAME" or "zones/NAME", and Collection a name such as "subnetworks".
	Scope      string `json:"scope"`
	Collection string `json:"collection"`
	// Document is the caller's own description.
	Document json.RawMessage `json:"document"`
	// Uses holds the paths of the project's resources that it names. They need not exist.
	Uses []string `json:"uses,omitempty"`
	// Automatic means that it came with the resource that it uses, and goes with it.
	Automatic bool `json:"automatic,omitempty"`
}

// Identity implements record.Record.
func (r *Resource) Identity() (kind, key string) { return kindResource, r.key() }

func (r *Resource) key() string { return r.Project + "/" + r.Scope + "/" + r.Collection + "/" + r.Name }

// Path returns the resource's path, as messages and links spell it.
func (r *Resource) Path() string { return "projects/" + r.key() }

// Redacted implements record.Redactor: the document may be large.
func (r Resource) Redacted() record.Record {
	r.Document = nil
	return &r
}

func (s *State) indexResource(r *Resource, present bool) {
	for _, path := range r.Uses {
		s.users.Keep(path+" "+r.key(), r, present)
	}
}

// Resource finds a stored resource by name or id.
func (s *State) Resource(project, scope, collection, name string) (*Resource, error) {
	prefix := project + "/" + scope + "/" + collection + "/"
	if r := record.Find(s.resources, prefix, name); r != nil {
		return r, nil
	}
	return nil, problem.NotFound("projects/" + prefix + name)
}

// ResourceAt returns the project's resource at a path, or nil. Another project's is never found.
func (s *State) ResourceAt(project, path string) *Resource {
	if key, own := strings.CutPrefix(path, "projects/"+project+"/"); own {
		return s.resources.Get(project + "/" + key)
	}
	return nil
}

// Resources yields those of a project's collection in one scope that are named later than after.
func (s *State) Resources(project, scope, collection, after string) iter.Seq[*Resource] {
	return s.resources.After(project+"/"+scope+"/"+collection+"/", after)
}

// UsersOf yields the resources that name the one at a path.
func (s *State) UsersOf(path string) iter.Seq[*Resource] { return s.users.Under(path + " ") }

// CreateResource stores r, filling in its id and creation time unless it has them.
func (tx *Tx) CreateResource(r Resource) (*Resource, error) {
	if err := problem.CheckName("resource.name", r.Name); err != nil {
		return nil, err
	}
	if tx.resources.Get(r.key()) != nil {
		return nil, problem.Exists(r.Path())
	}
	r.ID, r.Created = cmp.Or(r.ID, tx.ids.Next()), cmp.Or(r.Created, tx.now)
	return tx.ReplaceResource(r)
}

// ReplaceResource stores a changed copy of a resource.
func (tx *Tx) ReplaceResource(r Resource) (*Resource, error) {
	tx.put(&r)
	count, bytes := 0, 0
	for other := range tx.resources.Under(r.Project + "/") {
		count, bytes = count+1, bytes+len(other.Document)
	}
	if count > MaxResources || bytes > MaxResourceBytes {
		const why = "The networks, disks, policies and the like of project %s would come to more than the limit of %d, or of %d MiB."
		return nil, problem.New(problem.KindQuota, why, r.Project, MaxResources, MaxResourceBytes>>20)
	}
	return &r, nil
}

// DeleteResource removes a resource with those that came with it, unless another names one of them.
func (tx *Tx) DeleteResource(r *Resource) error {
	for _, user := range slices.Collect(tx.UsersOf(r.Path())) {
		if !user.Automatic {
			return problem.InUse(r.Path(), user.Path())
		}
		if err := tx.DeleteResource(user); err != nil {
			return err
		}
	}
	tx.delete(r)
	return nil
}
