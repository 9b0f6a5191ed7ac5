package record

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Decoder reads stored documents.
type Decoder struct {
	kinds map[string]reflect.Type
}

// NewDecoder takes an empty record of each kind that it is to know.
func NewDecoder(kinds []Record) *Decoder {
	d := &Decoder{kinds: map[string]reflect.Type{}}
	for _, empty := range kinds {
		kind, _ := empty.Identity()
		d.kinds[kind] = reflect.TypeOf(empty).Elem()
	}
	return d
}

// Decode returns the change that a document stands for. An empty document is a deletion.
func (d *Decoder) Decode(kind, key, doc string) (Change, error) {
	c, t := Change{Kind: kind, Key: key}, d.kinds[kind]
	if t == nil {
		return c, fmt.Errorf("record %q is of unknown kind %q", key, kind)
	}
	if doc == "" {
		return c, nil
	}
	c.New, _ = reflect.New(t).Interface().(Record)
	if err := json.Unmarshal([]byte(doc), c.New); err != nil {
		return c, fmt.Errorf("record %s %q: %w", kind, key, err)
	}
	return c, nil
}
