package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/inventory"
)

// fleetFlags adds the flags that say what a fleet file does not.
func fleetFlags(f *pflag.FlagSet, o *inventory.Options) {
	f.StringVar(&o.Zone, "zone", "", "the zone, for a fleet file that gives none")
	f.StringVar(&o.MachineType, "machine-type", "", "the machine type, for a fleet file that gives none")
	f.StringToStringVar(&o.Names, "columns", nil, "a CSV's heading for each field, where it is not the usual one: host=Name,sub_block=Rack")
	f.Var(f.Lookup("columns").Value, "labels", "a node's label for each field, where it is not GKE's: sub_block=nvidia.com/gpu.clique")
	f.StringToStringVar(&o.Types, "types", nil, "the machine type for each of the file's own names: 'DGX B200=dgx-b200'")
	f.StringVar(&o.Topology, "topology", "", "which of a topology.yaml's topologies to read (default the cluster's)")
	for _, name := range []string{"columns", "labels", "types"} {
		f.Lookup(name).DefValue = ""
	}
}

func (a *app) fleetImport() *command {
	var options inventory.Options
	var remove bool
	const example = "fleet import examples/new-hall.csv --dry-run\nfleet import examples/topology.conf --zone=us-east4-b --machine-type=a4x-highgpu-4g"
	cmd := a.command("import FILE", "Import hosts from CSV, Slurm's topology or Kubernetes' nodes, all of them or none", example, func(args []string) error {
		var result berthv1.FleetChange
		file, err := inventory.ReadFile(args[0], options)
		if err == nil {
			err = a.do(http.MethodPost, operator("hosts"), berthv1.Import{Groups: file.Groups, Remove: remove, MachineType: options.MachineType}, &result)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		for _, notice := range file.Notices {
			a.notef("Note: %s.", notice)
		}
		a.noteFleetChange(result)
		return a.printIfAsked(result)
	}).changes()
	fleetFlags(cmd.Flags(), &options)
	cmd.Flags().BoolVar(&remove, "remove", false, "remove the hosts of the file's zones, or only of --machine-type, that it does not list")
	return cmd
}

func (a *app) noteFleetChange(c berthv1.FleetChange) {
	const most = 20
	a.notef("Added %s, moved %d and removed %d; %d were already in the fleet as listed.", plural(c.Added, "host"), c.Moved, c.Removed, c.Unchanged)
	for _, h := range c.Changes[:min(most, len(c.Changes))] {
		move := ""
		if h.To != "" {
			move = " from " + h.From + " to " + h.To
		}
		a.notef("  %-8s  %s in %s%s", strings.ToLower(h.Change), problem.Clip(h.Hosts), h.Zone, move)
	}
	if len(c.Changes) > most {
		a.notef("  and %d more changes, which --format=json shows", len(c.Changes)-most)
	}
	if c.Unlisted > 0 {
		a.notef("The file lacks %s of the fleet, which stay; --remove removes them.", plural(c.Unlisted, "host"))
	}
	a.noteHarm(c.Impact)
}

func (a *app) noteHarm(impact berthv1.Impact) {
	for _, b := range impact.Mended {
		a.notef("Mended %s/%s: %s.", b.Project, b.Name, describePlan(b.Plan))
	}
	for _, b := range impact.Short {
		a.notef("This endangers %s/%s: it is short of %d of %s, from %s.", b.Project, b.Name, b.Short, plural(b.Count, "host"), b.StartTime)
	}
	for _, b := range impact.Spread {
		a.notef("This endangers %s/%s: it is no longer as dense as promised, with %s.", b.Project, b.Name, describePlan(b.Plan))
	}
	for _, key := range impact.Stopped {
		a.notef("This stops instance %s, which has no other host.", key)
	}
}

func (a *app) serviceStateCommand(verb, short, done string) *command {
	return a.command(verb+" HOST...", short, "fleet "+verb+" 'gb[001-002]' --zone=us-central1-a --dry-run", func(args []string) error {
		path, err := a.inZone(verb)
		if err == nil && verb == "retire" {
			err = a.confirmf("%s will be taken from whoever holds them.", strings.Join(args, ","))
		}
		var impact berthv1.Impact
		if err == nil {
			err = a.do(http.MethodPost, path, berthv1.Hosts{Hosts: args}, &impact)
		}
		if err != nil {
			return err
		}
		a.notef("%s %s.", done, strings.Join(args, ","))
		a.noteHarm(impact)
		return a.printIfAsked(impact)
	}).zonal().changes().completes("name", fixed("/berth/v1/hosts"))
}

// export is what 'berth topology export' is asked for.
type export struct {
	format, reservation, machineType string
	namespaces                       []string
}

func (a *app) topologyCommand() *cobra.Command {
	var e export
	formats := append(slices.Clone(inventory.Formats), "kueue")
	const example = "topology export --zone=us-central1-a --format=slurm-tree\ntopology export --zone=us-central1-a --format=kueue --reservation=example-res1"
	cmd := a.command("export", "Write a zone's hosts, or one reservation's, for a scheduler", example, func([]string) error {
		if !slices.Contains(formats, e.format) {
			return usagef("--format must be one of %s", strings.Join(formats, ", "))
		}
		zone, err := a.zone()
		if err != nil {
			return err
		}
		write := a.exportHosts
		if e.format == "kueue" {
			write = a.exportKueue
		}
		text, err := write(zone, e)
		if err == nil {
			_, err = a.cmd.OutOrStdout().Write(text)
		}
		return err
	}).zonal()
	f := cmd.Flags()
	f.StringVar(&e.format, "format", "", strings.Join(formats, ", "))
	f.StringVar(&e.reservation, "reservation", "", "only this reservation of the project")
	f.StringVar(&e.machineType, "machine-type", "", "only hosts of this type")
	f.StringArrayVar(&e.namespaces, "namespaces", nil, namespacesHelp)
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return group("topology", "Write the fleet out for Slurm or Kueue", cmd.requires("format").Command)
}

// chosen returns the project of the reservation that an export is narrowed to. With no project set, the name must be only one project's.
func (a *app) chosen(name string, owners []string) (project string, err error) {
	owners = slices.Compact(slices.Sorted(slices.Values(owners)))
	switch project = a.optionalProject(); {
	case project == "" && len(owners) == 1:
		return owners[0], nil
	case project == "" && len(owners) > 1:
		return "", fmt.Errorf("%s each have a reservation %s; choose one with --project", strings.Join(owners, " and "), name)
	case !slices.Contains(owners, project):
		return "", fmt.Errorf("the zone has no reservation %s with hosts to export; one gets them at its start", path.Join(project, name))
	}
	return project, nil
}

func (a *app) exportHosts(zone string, e export) ([]byte, error) {
	var list berthv1.List[berthv1.Host]
	if err := a.do(http.MethodGet, operator("hosts"), berthv1.InZone{Zone: zone}, &list); err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(list.Items, func(h berthv1.Host) bool {
		return h.ServiceState == "RETIRED" || cmp.Or(e.machineType, h.MachineType) != h.MachineType || cmp.Or(e.reservation, h.Reservation) != h.Reservation
	})
	if e.reservation != "" {
		var owners []string
		for _, h := range hosts {
			owners = append(owners, h.Project)
		}
		project, err := a.chosen(e.reservation, owners)
		if err != nil {
			return nil, err
		}
		hosts = slices.DeleteFunc(hosts, func(h berthv1.Host) bool { return h.Project != project })
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("zone %s has no such hosts to export", zone)
	}
	groups := make([]inventory.Group, len(hosts))
	for i, h := range hosts {
		groups[i] = inventory.Group{Hosts: h.Name, Zone: h.Zone, Cluster: h.Cluster, Block: h.Block, SubBlock: h.SubBlock, MachineType: h.MachineType}
	}
	text, notices, err := inventory.Write(e.format, groups)
	if e.format != "csv" && slices.ContainsFunc(hosts, func(h berthv1.Host) bool { return h.MachineType != hosts[0].MachineType }) {
		notices = append(notices, "the hosts are of several machine types, which Slurm's topology cannot tell; --machine-type exports one")
	}
	for _, notice := range notices {
		a.notef("Note: %s.", notice)
	}
	return text, err
}

func (a *app) exportKueue(zone string, e export) ([]byte, error) {
	namespaces, err := readNamespaces(e.namespaces)
	if err != nil {
		return nil, err
	}
	schedule, err := scheduler.Fetch(a.cmd.Context(), a.client(), scheduler.Query{Zone: zone, Planned: true})
	if err != nil {
		return nil, err
	}
	var owners []string
	schedule.Reservations = slices.DeleteFunc(schedule.Reservations, func(r scheduler.Reservation) bool {
		return cmp.Or(e.reservation, r.Name) != r.Name || cmp.Or(e.machineType, r.MachineType) != r.MachineType
	})
	for _, r := range schedule.Reservations {
		owners = append(owners, r.Project)
	}
	if e.reservation != "" {
		project, err := a.chosen(e.reservation, owners)
		if err != nil {
			return nil, err
		}
		schedule.Reservations = slices.DeleteFunc(schedule.Reservations, func(r scheduler.Reservation) bool { return r.Project != project })
	} else if owners == nil {
		a.notef("Zone %s has no reservations, so there is nothing for Kueue.", zone)
	}
	return kube.Export(schedule, namespaces)
}
