package record

import (
	"maps"
	"reflect"
	"slices"
)

// Journal holds a decision's changes in order, and how far each of its readers has come. The zero value is empty.
type Journal struct {
	// earlier is the journal that this was forked from, as it was then. It has the first offset changes.
	earlier *Journal
	offset  int
	changes []Change
	read    map[string]int
}

// Add appends changes.
func (j *Journal) Add(changes []Change) { j.changes = append(j.changes, changes...) }

// Len returns how many changes have been added.
func (j *Journal) Len() int { return j.offset + len(j.changes) }

// Fork returns a journal that goes on from this one, at a cost that does not grow with its length.
func (j *Journal) Fork() Journal {
	return Journal{earlier: new(*j), offset: j.Len(), read: maps.Clone(j.read)}
}

// Adopt takes over what has been added to a fork. Nothing may have been added to j meanwhile.
func (j *Journal) Adopt(fork Journal) {
	j.changes, j.read = append(j.changes, fork.changes...), fork.read
}

func (j *Journal) from(position int) []Change {
	if position >= j.offset {
		return j.changes[position-j.offset:]
	}
	return slices.Concat(j.earlier.from(position), j.changes)
}

// Since returns one change for each record that has been touched from a position on: from what it was then to what it is now.
func (j *Journal) Since(position int) []Change {
	all := j.from(position)
	net, index := make([]Change, 0, len(all)), map[[2]string]int{}
	for _, c := range all {
		if i, seen := index[[2]string{c.Kind, c.Key}]; seen {
			net[i].New = c.New
		} else {
			index[[2]string{c.Kind, c.Key}], net = len(net), append(net, c)
		}
	}
	return slices.DeleteFunc(net, func(c Change) bool { return c.Old == c.New })
}

// Unread is Since for the position at which a reader last asked.
func (j *Journal) Unread(reader string) []Change {
	position := j.read[reader]
	if position == j.Len() {
		return nil
	}
	if j.read == nil {
		j.read = map[string]int{}
	}
	j.read[reader] = j.Len()
	return j.Since(position)
}

// Differing removes the changes that leave a record as it was.
func Differing(changes []Change) []Change {
	return slices.DeleteFunc(changes, func(c Change) bool { return reflect.DeepEqual(c.Old, c.New) })
}
