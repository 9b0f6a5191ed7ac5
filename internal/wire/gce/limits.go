package gce

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/base/problem"
)

// Limits on what a request's body holds. docs/reference/limits.md states each of them.
const (
	// MaxText is in bytes. It also bounds the keys of every map.
	MaxText  = 1024
	maxItems = 1024
	// maxMetadata bounds the bytes of all keys and values.
	maxMetadata = 512 << 10
	// maxMachine bounds an instance, or the properties of a template or bulk request, as weigh counts.
	maxMachine = 1 << 20
	// valueWeight is what a value weighs beside its text.
	valueWeight = 8
)

// limit bounds a field. A zero stands for the default.
type limit struct {
	// bytes or characters bounds a string, or each string of a list.
	bytes, characters int
	items             int
}

// exceptions holds the fields that Google documents a limit for, or lets exceed the default.
// A key is a field's name, or that of its type and its own.
var exceptions = map[string]limit{
	"description":                {characters: 2048},
	"deleteAtTime":               {bytes: 64}, // it reads back as it was spelled
	"hostname":                   {bytes: 253},
	"perInstanceProperties":      {items: 5000},
	"instanceSelections":         {items: 16},
	"bindings":                   {items: 1500},
	"members":                    {items: 1500},
	"ReservationAffinity.values": {bytes: 512},
	"Metadata.items":             {items: maxMachine / valueWeight},
	"MetadataItems.key":          {bytes: 128},
	"MetadataItems.value":        {bytes: 256 << 10},
	"FileContentBuffer.content":  {bytes: maxMachine},
	// A report may quote a whole log. Only its start is stored.
	"InstancesReportHostAsFaultyRequestFaultReason.description":      {bytes: 2 << 20},
	"ReservationSubBlocksReportFaultyRequestFaultReason.description": {bytes: 2 << 20},
}

func limitOf(owner reflect.Type, name string) limit {
	if l, ok := exceptions[owner.Name()+"."+name]; ok {
		return l
	}
	return exceptions[name]
}

// check refuses a JSON value that is too large for its place in a wire value. It looks no deeper than a map's keys.
func (l limit) check(to reflect.Type, from any, path string) error {
	switch from := from.(type) {
	case string:
		return l.checkText(path, from)
	case json.Number:
		return l.checkText(path, from.String())
	case []any:
		return l.checkItems(path, len(from))
	case map[string]any:
		if to.Kind() == reflect.Map {
			return l.checkMap(path, from)
		}
		if isMachine(to) && weigh(from) > maxMachine {
			return problem.Invalid(path, brief(from), "Its fields come to more than the limit of %d bytes.", maxMachine)
		}
	}
	return nil
}

func (l limit) checkText(path, text string) error {
	if l.characters > 0 {
		if utf8.RuneCountInString(text) > l.characters {
			return problem.Invalid(path, text, "Must be at most %d characters long.", l.characters)
		}
		return nil
	}
	if most := cmp.Or(l.bytes, MaxText); len(text) > most {
		return problem.Invalid(path, text, "Must be at most %d bytes long.", most)
	}
	return nil
}

// CheckText holds a string that did not come in a request's body to the default limit.
func CheckText(path, text string) error { return limit{}.checkText(path, text) }

func (l limit) checkItems(path string, n int) error {
	if most := cmp.Or(l.items, maxItems); n > most {
		return problem.Invalid(path, n, "Must have at most %d entries.", most)
	}
	return nil
}

func (l limit) checkMap(path string, entries map[string]any) error {
	for key := range entries {
		if len(key) > MaxText {
			return problem.Invalid(path, key, "A key must be at most %d bytes long.", MaxText)
		}
	}
	return l.checkItems(path, len(entries))
}

// CheckMachine holds the description of an instance that was put together from parts to the limit on the whole.
func CheckMachine(path string, document []byte) error {
	var fields any
	if err := json.Unmarshal(document, &fields); err != nil {
		return err
	}
	return limit{}.check(reflect.TypeFor[Instance](), fields, path)
}

func isMachine(t reflect.Type) bool {
	return t == reflect.TypeFor[Instance]() || t == reflect.TypeFor[InstanceProperties]()
}

// weigh measures a JSON value without its quoting, so that a script weighs the same however it is escaped.
func weigh(value any) int {
	weight := valueWeight
	switch value := value.(type) {
	case string:
		weight += len(value)
	case json.Number:
		weight += len(value)
	case []any:
		for _, item := range value {
			weight += weigh(item)
		}
	case map[string]any:
		for key, item := range value {
			weight += len(key) + weigh(item)
		}
	}
	return weight
}

func (m *Metadata) checkTotal(path string) error {
	total := 0
	for _, item := range m.Items {
		total += len(item.Key) + len(item.Value)
	}
	if total > maxMetadata {
		return problem.Invalid(path, total, "Its keys and values come to more than the limit of %d bytes.", maxMetadata)
	}
	return nil
}

// reads reports whether the request acts on the value at a path. Paths are compared as
// plain text, since gcloud names some lists in the singular.
func (d *decoder) reads(path string) bool {
	path = strings.TrimPrefix(path, d.prefix+".")
	return len(d.mask) == 0 || slices.ContainsFunc(d.mask, func(named string) bool {
		// The projects of a sharing are read together, whichever of them is named.
		if strings.HasPrefix(named, "shareSettings.") {
			named = "shareSettings"
		}
		return strings.HasPrefix(path, named) || strings.HasPrefix(named, path)
	})
}
