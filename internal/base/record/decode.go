package record

import (
	"fmt"
	"reflect"

	// encoding/json writes the documents, but reading them with it doubles the time that a large fleet takes to start.
	"github.com/segmentio/encoding/json"
)

// Decoder reads stored documents, for one goroutine.
type Decoder struct {
	kinds map[string]reflect.Type
	doc   []byte // used again for each document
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
	if many, ok := c.New.(Presizer); ok {
		many.Presize()
	}
	d.doc = append(d.doc[:0], doc...)
	if err := json.Unmarshal(d.doc, c.New); err != nil {
		return c, fmt.Errorf("record %s %q: %w", kind, key, err)
	}
	if old, ok := c.New.(Upgrader); ok {
		old.Upgrade()
	}
	return c, nil
}
