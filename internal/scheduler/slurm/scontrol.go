package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/wire/gres"
)

const timeLayout = "2006-01-02T15:04:05"

// commandTimeout keeps a command that hangs from stopping the sync for good.
const commandTimeout = 2 * time.Minute

// command runs one of Slurm's programs with arguments, and never through a shell.
func (c *Cluster) command(ctx context.Context, program string, args ...string) (string, error) {
	if c.standIn != nil {
		return c.standIn(program, args)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.path(program), args...)
	// An operator's own defaults, such as SQUEUE_USERS, would hide jobs.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "SQUEUE_") || strings.HasPrefix(setting, "SCANCEL_")
	})
	// Slurm reads and writes times in its caller's zone and format.
	cmd.Env = append(cmd.Env, "TZ=UTC", "SLURM_TIME_FORMAT=standard")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)+string(out)), "\n")
		return "", fmt.Errorf("%s: %s", program, cmp.Or(said, exit.Error()))
	}
	return string(out), err
}

// path finds a program beside scontrol, or else leaves it to PATH.
func (c *Cluster) path(program string) string {
	if program == "scontrol" {
		return c.Scontrol
	}
	dir, _ := filepath.Split(c.Scontrol)
	if _, err := exec.LookPath(dir + program); err == nil {
		return dir + program
	}
	return program
}

func (c *Cluster) scontrol(ctx context.Context, args ...string) (string, error) {
	return c.command(ctx, "scontrol", args...)
}

// field returns the first value of a key in one of scontrol's lines, or "".
func field(line, key string) string {
	rest, found := strings.CutPrefix(line, key+"=")
	if !found {
		_, rest, _ = strings.Cut(line, " "+key+"=")
	}
	value, _, _ := strings.Cut(strings.TrimRight(rest, "\r\n"), " ")
	return orNothing(value)
}

func orNothing(value string) string {
	if value == "(null)" {
		return ""
	}
	return value
}

func (c *Cluster) readReservations(ctx context.Context) (own map[string]reservation, site []siteReservation, err error) {
	text, err := c.scontrol(ctx, "--oneliner", "show", "reservations")
	if err != nil {
		return nil, nil, err
	}
	own, err = parseReservations(text)
	return own, parseSiteReservations(text, time.Now()), err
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
		flags := split(field(line, "Flags"))
		r := reservation{
			nodes: nodes, start: start, end: end, active: field(line, "State") == "ACTIVE",
			members:  Members{Users: sorted(split(field(line, "Users"))), Accounts: sorted(split(field(line, "Accounts")))},
			magnetic: slices.Contains(flags, "MAGNETIC"), maintenance: slices.Contains(flags, "MAINT"), flex: slices.Contains(flags, "FLEX"),
			gpus: gres.GPUs(field(line, "TRES")), coreIDs: parseCoreIDs(line),
		}
		r.coreCount, _ = strconv.Atoi(field(line, "CoreCnt"))
		if delay := field(line, "MaxStartDelay"); delay != "" {
			r.loan = parseLimit(delay)
		}
		all[name] = r
	}
	return all, nil
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// sorted spells a set of names in one way.
func sorted(all []string) names { return slices.Compact(slices.Sorted(slices.Values(all))) }
