package gce

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

// Decode reads a request body into a wire value, as loosely as Google does: numbers
// may be strings and the reverse, names may be in snake_case, and nulls and empty or
// unspecified enums count as absent. An error names the field, under prefix.
func (v Version) Decode(body []byte, prefix string, into any) error {
	return (&decoder{version: v.Fields(), prefix: prefix}).decode(body, into)
}

// DecodeLimited is Decode that holds every string, list and map to its limit. An update
// gives its mask: a value outside it is left out if it is too large, and not refused, so
// that a client can send back a resource that was stored under wider limits.
func (v Version) DecodeLimited(body []byte, prefix string, mask []string, into any) error {
	return (&decoder{version: v.Fields(), prefix: prefix, limited: true, mask: mask}).decode(body, into)
}

// Merge is DecodeLimited over a value that has fields already, as RFC 7396 has it: objects merge, lists are
// replaced, and a null clears. An empty enum still counts as absent, since Terraform sends one for each that is not set.
func (v Version) Merge(body []byte, prefix string, into any) error {
	return (&decoder{version: v.Fields(), prefix: prefix, limited: true, merging: true}).decode(body, into)
}

type decoder struct {
	version Version
	prefix  string
	limited bool
	merging bool
	mask    []string
}

func (d *decoder) decode(body []byte, into any) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber()
	var doc any
	if err := dec.Decode(&doc); err != nil {
		return problem.New(problem.KindMalformed, "Invalid JSON payload received. %s.", problem.Clip(err.Error()))
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return problem.New(problem.KindMalformed, "Invalid JSON payload received. There is more after the closing brace.")
	}
	if _, ok := doc.(map[string]any); !ok {
		return problem.New(problem.KindMalformed, "Invalid JSON payload received. The root element must be an object.")
	}
	return d.assign(reflect.ValueOf(into).Elem(), doc, d.prefix, &field{})
}

func (d *decoder) assign(to reflect.Value, from any, path string, f *field) error {
	if d.limited && to.Kind() != reflect.Pointer && to.Kind() != reflect.Interface {
		if err := f.limit.check(to.Type(), from, path); err != nil {
			if d.reads(path) {
				return err
			}
			return nil
		}
	}
	switch to.Kind() {
	case reflect.Pointer:
		if to.IsNil() || !d.merging {
			to.Set(reflect.New(to.Type().Elem()))
		}
		return d.assign(to.Elem(), from, path, f)
	case reflect.Interface:
		to.Set(reflect.ValueOf(from))
		return nil
	case reflect.Struct, reflect.Map:
		object, ok := from.(map[string]any)
		if !ok {
			return mismatch(path, from, "an object")
		}
		if err := d.assignObject(to, object, path); err != nil {
			return err
		}
		if d.merging && to.Kind() == reflect.Map {
			return f.limit.checkItems(path, to.Len())
		}
		if metadata, ok := to.Addr().Interface().(*Metadata); ok && d.limited {
			return metadata.checkTotal(path)
		}
		return nil
	case reflect.Slice:
		items, ok := from.([]any)
		if !ok {
			return mismatch(path, from, "a list")
		}
		if d.merging {
			to.SetZero()
		}
		for i, item := range items {
			if item == nil {
				continue
			}
			to.Set(reflect.Append(to, reflect.Zero(to.Type().Elem())))
			if err := d.assign(to.Index(to.Len()-1), item, path+"["+strconv.Itoa(i)+"]", f); err != nil {
				return err
			}
		}
		return nil
	case reflect.String:
		return d.version.assignString(to, from, path, f)
	default:
		return assignScalar(to, from, path)
	}
}

func (d *decoder) assignObject(to reflect.Value, object map[string]any, path string) error {
	if path != "" {
		path += "."
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value := object[key]
		if to.Kind() == reflect.Map {
			if err := d.assignEntry(to, reflect.ValueOf(key), value, path+key); err != nil {
				return err
			}
			continue
		}
		name := CamelCase(key)
		if name == "shareSetting" { // as Google's own guide misspells it
			name = "shareSettings"
		}
		switch f := fieldsOf(to.Type())[name]; {
		case f == nil && d.version == Saved:
		case name == "initialNatIps" && reflect.DeepEqual(value, []any{}): // Terraform sends this setting of its own with every NAT
		case f == nil:
			return problem.Invalid(path+key, brief(value), "There is no such field.")
		case f.only != "" && f.only != d.version && d.version != Saved:
			return problem.Invalid(path+key, brief(value), "This field exists only in the %s API.", f.only)
		case value != nil:
			if err := d.assign(to.Field(f.index), value, path+name, f); err != nil {
				return err
			}
		case d.merging:
			to.Field(f.index).SetZero()
		}
	}
	return nil
}

func (d *decoder) assignEntry(to, key reflect.Value, value any, path string) error {
	if to.IsNil() {
		to.Set(reflect.MakeMap(to.Type()))
	}
	if d.merging && value == nil {
		to.SetMapIndex(key, reflect.Value{})
		return nil
	}
	item := reflect.New(to.Type().Elem()).Elem()
	if present := to.MapIndex(key); d.merging && present.IsValid() {
		item.Set(present)
	}
	if value != nil {
		if err := d.assign(item, value, path, &field{}); err != nil {
			return err
		}
	}
	to.SetMapIndex(key, item)
	return nil
}

func (v Version) assignString(to reflect.Value, from any, path string, f *field) error {
	text, ok := from.(string)
	if number, isNumber := from.(json.Number); isNumber {
		text, ok = number.String(), true
	}
	switch known := len(f.enum) == 0 || slices.Contains(f.values(v), text); {
	case !ok:
		return mismatch(path, from, "a string")
	case known && (len(f.enum) == 0 || !strings.HasSuffix(text, "UNSPECIFIED")):
		to.SetString(text)
	case !known && text != "" && v != Saved && NameOf(strings.ReplaceAll(path, ".", "/")) != "schedulingType": // Google drops an unknown one
		return problem.Invalid(path, text, "Must be one of %v.", f.values(v))
	}
	return nil
}

func assignScalar(to reflect.Value, from any, path string) error {
	text := brief(from)
	switch {
	case to.Kind() == reflect.Bool:
		if text != "true" && text != "false" {
			return mismatch(path, from, "true or false")
		}
		to.SetBool(text == "true")
	case to.CanFloat():
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || n-n != 0 {
			return mismatch(path, from, "a number")
		}
		to.SetFloat(n)
	case to.CanUint():
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return mismatch(path, from, "a whole number that fits 64 bits")
		}
		to.SetUint(n)
	default:
		bits := 64
		if to.Kind() == reflect.Int {
			bits = 32
		}
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, bits)
		if err != nil {
			return mismatch(path, from, fmt.Sprintf("a whole number that fits %d bits", bits))
		}
		to.SetInt(n)
	}
	return nil
}

func mismatch(path string, value any, want string) error {
	return problem.Invalid(path, brief(value), "Must be %s.", want)
}

func brief(value any) string {
	switch value.(type) {
	case map[string]any:
		return "{...}"
	case []any:
		return "[...]"
	}
	return fmt.Sprint(value)
}
