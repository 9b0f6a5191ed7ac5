package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
)

// fakeSlurm answers scontrol's commands from memory, and refuses what slurmctld does.
type fakeSlurm struct {
	nodes        string
	reservations map[string]fakeReservation
	// withheld is a node that is left out of a reservation with no error.
	withheld string
	// inUse is a reservation that a job names.
	inUse string
	// writes counts the commands that tried to change something.
	writes int
}

type fakeReservation struct {
	nodes                  []string
	start, end             time.Time
	users, accounts, flags string
}

func (r fakeReservation) active() bool { return !r.start.After(time.Now()) && r.end.After(time.Now()) }

func (r fakeReservation) overlaps(other fakeReservation) bool {
	shared := slices.ContainsFunc(r.nodes, func(node string) bool { return slices.Contains(other.nodes, node) })
	return shared && r.start.Before(other.end) && other.start.Before(r.end) && !strings.Contains(r.flags+other.flags, "MAINT")
}

func (f *fakeSlurm) scontrol(args []string) (string, error) {
	switch strings.Join(args, " ") {
	case "--oneliner --all show nodes":
		return f.nodes, nil
	case "--oneliner show reservations":
		return f.show(), nil
	}
	f.writes++
	settings := map[string]string{}
	for _, arg := range args {
		if key, value, ok := strings.Cut(arg, "="); ok {
			settings[key] = value
		}
	}
	name := settings["ReservationName"]
	_, exists := f.reservations[name]
	switch verb := args[0]; {
	case verb == "create" && exists:
		return "", errors.New("duplicate name")
	case verb != "create" && !exists:
		return "", errors.New("no such reservation")
	case verb == "delete" && name == f.inUse:
		return "", errors.New("the reservation is in use")
	case verb == "delete":
		delete(f.reservations, name)
		return "", nil
	}
	return "", f.set(name, settings)
}

func (f *fakeSlurm) set(name string, settings map[string]string) error {
	old := f.reservations[name]
	r := old
	for key, value := range settings {
		var err error
		switch key {
		case "ReservationName":
		case "StartTime":
			r.start, err = fakeTime(value)
		case "EndTime":
			r.end, err = fakeTime(value)
		case "Nodes":
			r.nodes, err = hostlist.Expand(value)
			r.nodes = slices.DeleteFunc(r.nodes, func(node string) bool { return node == f.withheld })
		case "Users":
			r.users = value
		case "Accounts":
			r.accounts = value
		case "Flags":
			r.flags = value
		default:
			err = errors.New("unknown parameter " + key)
		}
		if err != nil {
			return err
		}
	}
	moved := settings["StartTime"] != ""
	switch {
	case moved && old.active():
		return errors.New("an active reservation's start cannot change")
	case moved && time.Since(r.start) > time.Minute:
		return errors.New("the start has passed")
	case r.users+r.accounts == "" || strings.Contains(r.users, "unknown"):
		return errors.New("invalid users")
	case moved && settings["EndTime"] == "":
		r.end = r.start.Add(old.end.Sub(old.start))
	}
	for otherName, other := range f.reservations {
		if otherName != name && r.overlaps(other) {
			return errors.New("it overlaps " + otherName)
		}
	}
	f.reservations[name] = r
	return nil
}

func fakeTime(text string) (time.Time, error) {
	if text == "now" {
		return time.Now().UTC().Truncate(time.Second), nil
	}
	return time.Parse("2006-01-02T15:04:05", text)
}

func (f *fakeSlurm) show() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f.reservations)) {
		r, state := f.reservations[name], "INACTIVE"
		if r.active() {
			state = "ACTIVE"
		}
		fmt.Fprintf(&out, "ReservationName=%s StartTime=%s EndTime=%s Nodes=%s Flags=%s Users=%s Accounts=%s State=%s\n",
			name, r.start.Format(timeLayout), r.end.Format(timeLayout), hostlist.Compress(r.nodes),
			r.flags, cmp.Or(r.users, "(null)"), cmp.Or(r.accounts, "(null)"), state)
	}
	return cmp.Or(out.String(), "No reservations in the system\n")
}
