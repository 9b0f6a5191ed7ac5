package global

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
)

const kindTemplate = "template"

// Limits on one project's templates, which hold no hosts and so count against no quota.
const (
	MaxTemplates     = 5000
	MaxTemplateBytes = 64 << 20
)

// Template is an instance template.
type Template struct {
	record.Meta
	// Scope is "global" or "regions/NAME".
	Scope string `json:"scope"`
	// Properties is the caller's own description of the machine, read again at each use.
	Properties json.RawMessage `json:"properties"`
}

// Identity implements record.Record.
func (t *Template) Identity() (kind, key string) {
	return kindTemplate, t.Project + "/" + t.Scope + "/" + t.Name
}

// Redacted implements record.Redactor: metadata often holds secrets.
func (t Template) Redacted() record.Record {
	t.Properties = nil
	return &t
}

// Path returns the template's path, as messages and links spell it.
func (t *Template) Path() string {
	return "projects/" + t.Project + "/" + t.Scope + "/instanceTemplates/" + t.Name
}

// Template finds a template by name or id.
func (s *State) Template(project, scope, name string) (*Template, error) {
	if t := record.Find(s.templates, project+"/"+scope+"/", name); t != nil {
		return t, nil
	}
	return nil, problem.NotFound((&Template{Meta: record.Meta{Project: project, Name: name}, Scope: scope}).Path())
}

// TemplateAt returns the template at a path, or nil.
func (s *State) TemplateAt(path string) *Template {
	return s.templates.Get(strings.Replace(strings.TrimPrefix(path, "projects/"), "/instanceTemplates/", "/", 1))
}

// Templates yields a project's templates in one scope that are named later than after.
func (s *State) Templates(project, scope, after string) iter.Seq[*Template] {
	return s.templates.After(project+"/"+scope+"/", after)
}

// CreateTemplate stores t, filling in its id and creation time.
func (tx *Tx) CreateTemplate(t Template) (*Template, error) {
	if err := cmp.Or(problem.CheckName("resource.name", t.Name), problem.CheckDescription("resource.description", t.Description)); err != nil {
		return nil, err
	}
	if _, err := tx.Template(t.Project, t.Scope, t.Name); err == nil {
		return nil, problem.Exists(t.Path())
	}
	if err := tx.checkRoomFor(&t); err != nil {
		return nil, err
	}
	t.ID, t.Created = tx.ids.Next(), tx.now
	tx.put(&t)
	return &t, nil
}

func (s *State) checkRoomFor(t *Template) error {
	count, bytes := 1, len(t.Properties)
	for other := range s.templates.Under(t.Project + "/") {
		count, bytes = count+1, bytes+len(other.Properties)
	}
	switch {
	case count > MaxTemplates:
		return problem.New(problem.KindQuota, "Project %s has reached the limit of %d instance templates.", t.Project, MaxTemplates)
	case bytes > MaxTemplateBytes:
		return problem.New(problem.KindQuota,
			"The instance templates of project %s would come to more than the limit of %d MiB.", t.Project, MaxTemplateBytes>>20)
	}
	return nil
}

// DeleteTemplate removes a template. What was made from it keeps its own copy.
func (tx *Tx) DeleteTemplate(project, scope, name string) (*Template, error) {
	t, err := tx.Template(project, scope, name)
	if err == nil {
		tx.delete(t)
	}
	return t, err
}
