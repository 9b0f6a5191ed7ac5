package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
)

const timeLayout = "2006-01-02T15:04:05"

// scontrol runs the program with arguments, and never through a shell.
func (c *Cluster) scontrol(ctx context.Context, args ...string) (string, error) {
	if c.standIn != nil {
		return c.standIn(args)
	}
	cmd := exec.CommandContext(ctx, c.Scontrol, args...)
	// Slurm reads and writes times in its caller's zone and format.
	cmd.Env = append(os.Environ(), "TZ=UTC", "SLURM_TIME_FORMAT=standard")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)+string(out)), "\n")
		return "", fmt.Errorf("scontrol: %s", cmp.Or(said, exit.Error()))
	}
	return string(out), err
}

// field returns the first value of a key in one of scontrol's lines, or "".
func field(line, key string) string {
	_, rest, _ := strings.Cut(" "+line, " "+key+"=")
	value, _, _ := strings.Cut(strings.TrimRight(rest, "\r\n"), " ")
	if value == "(null)" {
		return ""
	}
	return value
}

// reasonPattern ends at the note of who gave the reason, and when.
var reasonPattern = regexp.MustCompile(` Reason=(.*?)(?: \[[^ \]]+@[^\]]+\].*)?\s*$`)

func parseNodes(text string) map[string]scheduler.Node {
	nodes := map[string]scheduler.Node{}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "NodeName=") {
			continue
		}
		node := scheduler.Node{}
		for state := range strings.SplitSeq(field(line, "State"), "+") {
			switch state = strings.TrimRight(state, "*~#!%$@^-"); state {
			case "DOWN", "DRAIN", "FAIL":
				node.Trouble = cmp.Or(node.Trouble, state)
			case "ALLOCATED", "MIXED", "COMPLETING":
			}
		}
		if m := reasonPattern.FindStringSubmatch(line); m != nil && node.Trouble != "" {
			node.Trouble += ", " + m[1]
		}
		nodes[field(line, "NodeName")] = node
	}
	return nodes
}

// parseReservations returns those that are named as Berth names its own.
func parseReservations(text string) (map[string]reservation, error) {
	all := map[string]reservation{}
	for line := range strings.Lines(text) {
		name := field(line, "ReservationName")
		if !strings.HasPrefix(line, "ReservationName=") || !ownName.MatchString(name) {
			continue
		}
		nodes, errNodes := hostlist.Expand(field(line, "Nodes"))
		start, errStart := time.Parse(timeLayout, field(line, "StartTime"))
		end, errEnd := time.Parse(timeLayout, field(line, "EndTime"))
		if err := cmp.Or(errNodes, errStart, errEnd); err != nil {
			return nil, fmt.Errorf("scontrol's line on reservation %s cannot be read: %w", name, err)
		}
		slices.Sort(nodes)
		all[name] = reservation{
			nodes: nodes, start: start, end: end, active: field(line, "State") == "ACTIVE",
			users: joined(strings.Split(field(line, "Users"), ",")), accounts: joined(strings.Split(field(line, "Accounts"), ",")),
		}
	}
	return all, nil
}

// joined spells a set of names in one way.
func joined(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
}
