package record

import (
	"iter"

	"github.com/tidwall/btree"
)

// Set is a Table for values that are their own keys, in the order that they give.
type Set[V interface{ Before(V) bool }] struct {
	tree *btree.BTreeG[V]
}

// Detach makes the set a clone of the one that it was copied from, which it can then be changed apart from.
func (s *Set[V]) Detach() {
	if s.tree != nil {
		cloning.Lock()
		defer cloning.Unlock()
		s.tree = s.tree.Copy()
	}
}

// Keep adds v if present is true, and removes it otherwise.
func (s *Set[V]) Keep(v V, present bool) {
	if s.tree == nil {
		s.tree = btree.NewBTreeGOptions(V.Before, btree.Options{Degree: 16, NoLocks: true})
	}
	if present {
		s.tree.Set(v)
	} else {
		s.tree.Delete(v)
	}
}

// Has reports whether v is in the set.
func (s Set[V]) Has(v V) (found bool) {
	if s.tree != nil {
		_, found = s.tree.Get(v)
	}
	return found
}

// All yields the values in order. The set must not change meanwhile.
func (s Set[V]) All(yield func(V) bool) {
	if s.tree != nil {
		s.tree.Scan(yield)
	}
}

// Last returns the last value, or the zero value.
func (s Set[V]) Last() (last V) {
	if s.tree != nil {
		last, _ = s.tree.Max()
	}
	return last
}

// Len returns the number of values.
func (s Set[V]) Len() int {
	if s.tree == nil {
		return 0
	}
	return s.tree.Len()
}

// From is All from the first value that is not before pivot.
func (s Set[V]) From(pivot V) iter.Seq[V] {
	return func(yield func(V) bool) {
		if s.tree != nil {
			s.tree.Ascend(pivot, yield)
		}
	}
}

// DownFrom yields the values that are not after pivot, last first.
func (s Set[V]) DownFrom(pivot V) iter.Seq[V] {
	return func(yield func(V) bool) {
		if s.tree != nil {
			s.tree.Descend(pivot, yield)
		}
	}
}
