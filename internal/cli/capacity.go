package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

func (a *app) capacityCommand() *command {
	var query berthv1.OutlookQuery
	var weeks int
	about := help{
		Use:     "capacity",
		Short:   "Draw each pool's free hosts and slices over the coming weeks",
		Example: "capacity --zone=us-central1-a --weeks=6",
	}
	run := func([]string) error {
		if weeks < 1 || weeks > 104 {
			return usagef("--weeks must be from 1 to 104")
		}
		query.Zone, query.Project, query.Days = a.zoneFlag, a.projectFlag, 7*weeks
		if answer, err := a.mayRead(a.cmd.Context(), operator("pools")); query.Project == "" && err == nil && !answer.Allowed {
			query.Project, _ = a.project() // a tenant with several sees what is open to any project
		}
		var list berthv1.List[berthv1.Outlook]
		if err := a.do(http.MethodGet, operator("outlook"), query, &list); err != nil {
			return err
		}
		if a.output.Format != "" || len(list.Items) == 0 {
			return a.printList(list.Items)
		}
		var drawings []string
		for _, o := range list.Items {
			if cmp.Or(query.MachineType, o.MachineType) == o.MachineType {
				drawings = append(drawings, drawOutlook(o, "hosts"))
			}
			// Unless a type is asked for, the smallest slice stands for them all.
			for i, s := range o.Slices {
				if s.MachineType == query.MachineType || query.MachineType == "" && i == 0 {
					o.MachineType, o.Hosts, o.Free = s.MachineType, s.Total, s.Free
					drawings = append(drawings, drawOutlook(o, "slices"))
				}
			}
		}
		return a.printLine(strings.Join(drawings, "\n\n"))
	}
	cmd := a.command(about, run).narrows()
	cmd.Flags().StringVar(&query.MachineType, "machine-type", "", "draw only this machine type")
	cmd.Flags().IntVar(&weeks, "weeks", 8, "how many weeks to draw")
	cmd.AddCommand(a.capacityFind().Command)
	return cmd
}

// drawOutlook gives a line to each week: what is free on each day, and a bar of the fewest.
func drawOutlook(o berthv1.Outlook, units string) string {
	const barWidth = 24
	first, _ := time.Parse(time.DateOnly, o.FirstDay) // the server wrote it
	width := max(3, len(fmt.Sprint(o.Hosts))) + 2
	text := fmt.Sprintf("%s  %s  free %s of %d, by day in UTC\n%-10s", o.Zone, o.MachineType, units, o.Hosts, "FROM")
	for day := range 7 {
		text += fmt.Sprintf("%*s", width, strings.ToUpper(first.AddDate(0, 0, day).Format("Mon")))
	}
	lines := []string{text + "  FREE ALL WEEK"}
	for week := range slices.Chunk(o.Free, 7) {
		line := first.AddDate(0, 0, 7*(len(lines)-1)).Format(time.DateOnly)
		for _, free := range week {
			line += fmt.Sprintf("%*d", width, free)
		}
		filled := max(0, slices.Min(week)*barWidth+o.Hosts-1) / max(1, o.Hosts)
		lines = append(lines, fmt.Sprintf("%s  %s%s %d", line, strings.Repeat("█", filled), strings.Repeat("·", barWidth-filled), slices.Min(week)))
	}
	return strings.Join(lines, "\n")
}

func (a *app) capacityFind() *command {
	var query berthv1.WindowQuery
	about := help{
		Use:     "find",
		Short:   "Find the earliest windows that can be booked",
		Example: "capacity find --zone=us-central1-a --machine-type=a4x-highgpu-4g --count=144 --duration=7d --dense",
	}
	run := func([]string) error {
		path := a.inZone("windows")
		query.Limit, query.Project = a.output.Limit, a.optionalProject()
		var list berthv1.List[berthv1.Window]
		err := a.do(http.MethodGet, path, query, &list)
		if status := client.StatusOf(err); query.Project != "" && (status == http.StatusForbidden || status == http.StatusNotFound) {
			a.notef("These windows leave out the quota of project %s: %v", query.Project, err)
			query.Project = ""
			err = a.do(http.MethodGet, path, query, &list)
		}
		if err != nil {
			return err
		}
		if len(list.Items) == 0 {
			a.notef("There is no such window: the pool is too small, or is held by bookings with no end. 'berth capacity' shows what is free.")
		}
		return a.printList(list.Items)
	}
	cmd := a.command(about, run).needsZone().times("not-before").durations("duration").lists("table(startTime, endTime)")
	f := cmd.Flags()
	f.Lookup("limit").Usage = "how many windows to find (default 3)"
	f.StringVar(&query.MachineType, "machine-type", "", "the machine type")
	f.IntVar(&query.Count, "count", 0, "how many hosts or slices")
	f.StringVar(&query.Duration, "duration", "", "for how long, such as 12h or 7d")
	f.BoolVar(&query.Dense, "dense", false, "in the fewest sub-blocks and blocks that the count could take")
	f.StringVar(&query.NotBefore, "not-before", "", "the earliest start: "+timeHelp)
	return cmd.requires("machine-type", "count", "duration")
}

func (a *app) pickCommand() *command {
	var job berthv1.Job
	about := help{
		Use:     "pick RESERVATION",
		Short:   "Name a reservation's best healthy, free sub-blocks for a job, with the --reservation value for each",
		Example: "pick example-res1 --count=8 --zone=us-central1-a",
	}
	run := func(args []string) error {
		var list berthv1.List[berthv1.Pick]
		if err := a.do(http.MethodGet, a.inProjectZone("bookings", args[0], "pick"), job, &list); err != nil {
			return err
		}
		if a.output.Format != "" {
			return a.printList(list.Items)
		}
		lines := make([]string, len(list.Items))
		for i, p := range list.Items {
			a.notef("Put %s in %s, which has %d healthy and free.", plural(p.Count, "instance"), p.SubBlock, p.Free)
			lines[i] = "--reservation=" + p.Reservation
		}
		return a.printLine(strings.Join(lines, "\n"))
	}
	cmd := a.command(about, run).needsProjectZone().shows("table(subBlock, count, free, reservation)").completes("name", a.namesIn("reservations"))
	cmd.Flags().IntVar(&job.Count, "count", 0, "how many instances the job has")
	return cmd.requires("count")
}
