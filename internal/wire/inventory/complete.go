package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/catalog"
)

const longestName = 63

func isName(text string) bool { return problem.CheckName("", text) == nil }

func isZone(text string) bool { return isName(text) && text != "global" }

func zoneNamedAfter(site string) string { return catalog.Slug(site, longestName) }

// choose keeps only the hosts that a list names.
func (f *File) choose(list string) error {
	wanted, err := hostlist.Expand(list)
	if err != nil {
		return fmt.Errorf("--hosts: %w", err)
	}
	found := make(map[string]bool, len(wanted))
	for _, host := range wanted {
		found[host] = false
	}
	var chosen []Group
	total := 0
	for _, g := range f.Groups {
		hosts, err := hostlist.ExpandAtMost(g.Hosts, hostlist.MaxNames-total)
		// A device with a name that no host could have is one that --hosts leaves out.
		if total += len(hosts); err != nil && strings.ContainsAny(g.Hosts, "[],") {
			return fmt.Errorf("line %d: host %q: %w", g.Line, problem.Clip(g.Hosts), err)
		}
		hosts = slices.DeleteFunc(hosts, func(host string) bool {
			_, isWanted := found[host]
			return !isWanted
		})
		for _, host := range hosts {
			found[host] = true
		}
		if len(hosts) > 0 {
			g.Hosts = hostlist.Compress(hosts)
			chosen = append(chosen, g)
		}
	}
	if len(chosen) == 0 && len(f.Groups) > 0 {
		first := f.Groups[0]
		return fmt.Errorf("--hosts names none of the file's hosts, such as %s on line %d", problem.Clip(first.Hosts), first.Line)
	}
	if missing := slices.DeleteFunc(wanted, func(host string) bool { return found[host] }); len(missing) > 0 {
		f.Notices = append(f.Notices, fmt.Sprintf("--hosts names %s, which the file lacks", problem.Clip(hostlist.Compress(missing))))
	}
	f.Groups, f.Within = chosen, list
	return nil
}

// complete fills in each group's zone and machine type, and drops those that are no hosts for the fleet.
func (f *File) complete(o Options) error {
	types := map[string]string{}
	for name, machineType := range o.Types {
		types[strings.ToLower(name)] = machineType
	}
	var groups []Group
	var noGPUs, unmapped []string
	unmappedTypes, kinds := map[string]bool{}, map[string]bool{}
	for _, g := range f.Groups {
		own := g.MachineType
		mapped := g.mappedType(types)
		if g.Hardware != nil && g.Hardware.GPUs == 0 {
			if askedFor := mapped != "" || o.Hosts != "" && o.MachineType != ""; !askedFor {
				noGPUs = append(noGPUs, g.Hosts)
				continue
			}
			g.Hardware = nil
		}
		switch lower := strings.ToLower(own); {
		case mapped != "":
			g.MachineType = mapped
		case isName(lower):
			g.MachineType = lower
		case own == "" || g.Hardware != nil:
			g.MachineType = cmp.Or(o.MachineType, catalog.Slug(own, longestName))
		case len(types) > 0:
			unmapped, unmappedTypes[own] = append(unmapped, g.Hosts), true
			continue
		default:
			return fmt.Errorf("line %d: %.80q is not the name of a machine type; say which it is with %s", g.Line, own, typesFlag(own))
		}
		if g.Zone = strings.ToLower(g.Zone); !isZone(g.Zone) {
			g.Zone = cmp.Or(o.Zone, g.Zone)
		}
		if err := g.agreesWith(o); err != nil {
			return atLine(g.Line, err)
		}
		if o.MachineType != "" && g.Hardware != nil {
			kinds[strings.TrimSpace(fmt.Sprintf("%d %s", g.Hardware.GPUs, g.Hardware.GPU))] = true
		}
		// A cluster is a block's, so hosts of two clusters cannot share the block that those without one get.
		if g.Block == "" && g.Cluster != "" && g.BlockUnnamed {
			g.Block = g.Cluster + "-block"
		}
		groups = append(groups, g)
	}
	f.Groups = groups
	f.passOver(noGPUs, "for which the file shows no GPUs; --hosts with --machine-type imports such hosts")
	f.passOver(unmapped, "since --types gives no machine type for "+listOf(unmappedTypes))
	if len(kinds) > 1 {
		const notice = "every host becomes %s, though their GPUs differ (%s); --hosts chooses among them"
		f.Notices = append(f.Notices, fmt.Sprintf(notice, o.MachineType, listOf(kinds)))
	}
	return nil
}

func listOf(set map[string]bool) string {
	return problem.Clip(strings.Join(slices.Sorted(maps.Keys(set)), ", "))
}

// typesFlag returns the flag that maps a file's name for a machine type, quoted for a shell.
func typesFlag(name string) string {
	return "--types=" + shell.Quote(problem.Clip(name)+"=TYPE")
}

// mappedType returns what --types gives for the group's machine type: under the file's name for it, the name that it would get, or its GPU's.
func (g Group) mappedType(types map[string]string) string {
	mapped := types[strings.ToLower(g.MachineType)]
	if mapped != "" || len(types) == 0 || g.Hardware == nil {
		return mapped
	}
	h := *g.Hardware
	h.Name = g.MachineType
	m, _ := catalog.Catalog{}.TypeFor(h, "")
	return cmp.Or(types[m.Name], types[strings.ToLower(h.GPU)])
}

func (g Group) agreesWith(o Options) error {
	untyped := g.MachineType == "" && g.Hardware == nil
	switch {
	case g.Zone == "" && untyped:
		return errors.New("the file gives no zone or machine type; add --zone and --machine-type")
	case g.Zone == "":
		return errors.New("the file gives no zone; add --zone")
	case !isZone(g.Zone):
		return fmt.Errorf("%w; --zone takes its place", checkZone(g.Zone))
	case untyped:
		return errors.New("the machine type is empty; fill it in, or add --machine-type")
	case o.Zone != "" && g.Zone != o.Zone:
		return fmt.Errorf("the zone is %.80q, but --zone is %s; --columns=zone= ignores the file's zones", g.Zone, o.Zone)
	case o.MachineType != "" && g.MachineType != o.MachineType:
		const advice = "--types can map one to the other, or --hosts leave the host out"
		return fmt.Errorf("the machine type is %.80q, but --machine-type is %s; %s", g.MachineType, o.MachineType, advice)
	}
	return nil
}

// passOver is skipped for hosts that the fleet may have all the same, and that --remove must then leave there.
func (f *File) passOver(lists []string, why string) {
	f.skipped(lists, why)
	f.Skipped = append(f.Skipped, lists...)
}

// limitToOwnHosts has a file that could not be read whole speak only for the hosts that it lists.
func (f *File) limitToOwnHosts() {
	lists := make([]string, len(f.Groups))
	for i, g := range f.Groups {
		lists[i] = g.Hosts
	}
	f.Within = strings.Join(lists, ",")
}
