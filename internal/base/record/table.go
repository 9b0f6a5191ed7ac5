package record

import (
	"iter"
	"reflect"
	"strings"
	"sync"

	"github.com/tidwall/btree"
)

// Table is a map in key order whose Clone costs O(1). The zero value is empty.
// Once cloned, a table may be read and cloned by many goroutines, but not changed.
type Table[V any] struct {
	tree *btree.Map[string, V]
}

// cloning is held because btree's Copy writes a marker into the original.
var cloning sync.Mutex

// Clone returns a table that can be changed without affecting t.
func (t Table[V]) Clone() Table[V] {
	if t.tree == nil {
		return t
	}
	cloning.Lock()
	defer cloning.Unlock()
	return Table[V]{t.tree.Copy()}
}

// Get returns the value at key, or the zero value.
func (t Table[V]) Get(key string) (v V) {
	if t.tree != nil {
		v, _ = t.tree.Get(key)
	}
	return v
}

// Len returns the number of entries.
func (t Table[V]) Len() int {
	if t.tree == nil {
		return 0
	}
	return t.tree.Len()
}

// Set stores v at key.
func (t *Table[V]) Set(key string, v V) { t.Keep(key, v, true) }

// Delete removes key, if it is there.
func (t *Table[V]) Delete(key string) { t.Keep(key, *new(V), false) }

// Keep stores v at key if present is true, and removes key otherwise. It returns what was there, or the zero value.
func (t *Table[V]) Keep(key string, v V, present bool) (old V) {
	if t.tree == nil && present {
		t.tree = btree.NewMap[string, V](16)
	}
	if present {
		old, _ = t.tree.Set(key, v)
	} else if t.tree != nil {
		old, _ = t.tree.Delete(key)
	}
	return old
}

// Under yields the values whose keys start with prefix, in key order. The table
// must not change meanwhile.
func (t Table[V]) Under(prefix string) iter.Seq[V] { return t.After(prefix, "") }

// After is Under for the keys later than prefix+after.
func (t Table[V]) After(prefix, after string) iter.Seq[V] {
	return func(yield func(V) bool) {
		if t.tree == nil {
			return
		}
		from := prefix
		if after != "" {
			from += after + "\x00"
		}
		t.tree.Ascend(from, func(key string, v V) bool { return strings.HasPrefix(key, prefix) && yield(v) })
	}
}

// Store applies c to a table of records. It returns the record before and after,
// each nil if there is none.
func Store[R any, P interface {
	*R
	Record
}](t *Table[P], c *Change) (before, after P) {
	after, _ = c.New.(P)
	before = t.Keep(c.Key, after, after != nil)
	c.Old = nil
	if before != nil {
		c.Old = before
	}
	return before, after
}

// Find returns the resource under prefix with the given name or numeric id, or nil.
func Find[P interface{ Common() *Meta }](t Table[P], prefix, name string) (none P) {
	id, numeric := ParseID(name)
	if !numeric {
		return t.Get(prefix + name)
	}
	for r := range t.Under(prefix) {
		if r.Common().ID == id {
			return r
		}
	}
	return none
}

// Each yields a table's records, and reports whether yield wants more.
func Each[P Record](t Table[P], yield func(Record) bool) bool {
	for r := range t.Under("") {
		if !yield(r) {
			return false
		}
	}
	return true
}

// Reindex is Store that also takes the old record out of an index and puts the new one in.
func Reindex[R any, P interface {
	*R
	Record
}](t *Table[P], c *Change, index func(r P, present bool)) {
	before, after := Store(t, c)
	if before != nil {
		index(before, false)
	}
	if after != nil {
		index(after, true)
	}
}

// Detach makes the table a clone of the one that it was copied from.
func (t *Table[V]) Detach() { *t = t.Clone() }

// Detach detaches every table and set in a struct that has been copied, and in the structs within it. Their fields must be exported.
func Detach(copied any) {
	if one, ok := copied.(interface{ Detach() }); ok {
		one.Detach()
		return
	}
	fields := reflect.ValueOf(copied).Elem()
	for i := 0; fields.Kind() == reflect.Struct && i < fields.NumField(); i++ {
		if field := fields.Field(i); !field.IsZero() {
			Detach(field.Addr().Interface())
		}
	}
}
