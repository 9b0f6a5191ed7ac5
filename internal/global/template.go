package global

import (
	"cmp"
	"encoding/json"
	"iter"

	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/record"
)

const kindTemplate = "template"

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
	t.ID, t.Created = tx.ids.Next(), tx.now
	tx.put(&t)
	return &t, nil
}

// DeleteTemplate removes a template. What was made from it keeps its own copy.
func (tx *Tx) DeleteTemplate(project, scope, name string) (*Template, error) {
	t, err := tx.Template(project, scope, name)
	if err == nil {
		tx.delete(t)
	}
	return t, err
}
