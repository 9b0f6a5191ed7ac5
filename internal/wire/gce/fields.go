package gce

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

const (
	maxFieldsLength = 8192
	maxFieldsDepth  = 32
)

// Selection is a parsed "fields" parameter. A nil selection keeps everything.
type Selection map[string]Selection

// ParseSelection reads commas, paths with '.' or '/', groups such as a(b,c), and '*'.
// It checks the names against the response's type.
func ParseSelection(text string, response reflect.Type) (Selection, error) {
	if len(text) > maxFieldsLength {
		return nil, problem.Invalid("fields", text, "It is longer than the limit of %d characters.", maxFieldsLength)
	}
	p := selectionParser{rest: strings.ReplaceAll(text, " ", "")}
	s := Selection{}
	p.list(s, response, 0)
	if p.rest != "" && p.failure == "" {
		p.failure = "Invalid field selection."
	}
	if p.failure != "" {
		return nil, problem.Invalid("fields", text, "%s", p.failure)
	}
	return s, nil
}

type selectionParser struct {
	rest, failure string
}

func (p *selectionParser) take(chars string) bool {
	if p.rest == "" || p.failure != "" || !strings.ContainsRune(chars, rune(p.rest[0])) {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *selectionParser) list(into Selection, t reflect.Type, depth int) {
	for p.path(into, t, depth); p.take(","); {
		p.path(into, t, depth)
	}
}

func (p *selectionParser) path(into Selection, t reflect.Type, depth int) {
	n := strings.IndexAny(p.rest+",", ",./()")
	name := p.rest[:n]
	p.rest = p.rest[n:]
	child := inside(t, name)
	if name == "*" {
		child = reflect.TypeFor[any]()
	}
	switch {
	case depth == maxFieldsDepth:
		p.failure = "It is nested more deeply than the limit of 32."
		return
	case name == "" || child == nil:
		p.failure = "Invalid field selection " + problem.Clip(name) + "."
		return
	}
	below, seen := into[name]
	whole := seen && below == nil
	if below == nil {
		below = Selection{}
	}
	switch {
	case p.take("./"):
		p.path(below, child, depth+1)
	case p.take("("):
		p.list(below, child, depth+1)
		if !p.take(")") && p.failure == "" {
			p.failure = "A '(' has no ')'."
		}
	default:
		whole = true
	}
	into[name] = below
	if whole {
		into[name] = nil
	}
}

// Apply returns the selected part of a response.
func (s Selection) Apply(response any) (any, error) {
	text, err := json.Marshal(response)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	var doc any
	err = dec.Decode(&doc)
	return keep(doc, []selector{s.selector()}), err
}

// selector is a selection under each spelling of its names, so that a key costs the same however many are selected.
// A nil one keeps everything.
type selector map[string][]selector

func (s Selection) selector() selector {
	if s == nil {
		return nil
	}
	byKey := selector{}
	for name, selection := range s {
		below := selection.selector()
		byKey[name] = append(byKey[name], below)
		if camel := CamelCase(name); camel != name {
			byKey[camel] = append(byKey[camel], below)
		}
	}
	return byKey
}

// keep returns what any of the selectors wants of v.
func keep(v any, selectors []selector) any {
	for _, s := range selectors {
		if s == nil {
			return v
		}
	}
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = keep(v[i], selectors)
		}
	case map[string]any:
		for key, child := range v {
			// In an aggregated list, "zones" stands for every key of the form "zones/NAME".
			collection, _, _ := strings.Cut(key, "/")
			var wanted []selector
			for _, s := range selectors {
				wanted = append(wanted, s["*"]...)
				if collection != "*" {
					wanted = append(wanted, s[collection]...)
				}
			}
			if wanted == nil {
				delete(v, key)
			} else {
				v[key] = keep(child, wanted)
			}
		}
	}
	return v
}
