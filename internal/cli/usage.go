package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/cli/output"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

func (a *app) usageCommand() *command {
	const hours = "reservedHostHours, deliveredHostHours, usedHostHours, idleHostHours, reservedGpuHours, deliveredGpuHours, usedGpuHours, idleGpuHours"
	keys := map[string]string{
		"project": "project", "reservation": "project, zone, reservation, machineType", "day": "day", "host": "zone, host", "user": "user",
	}
	var query berthv1.UsageQuery
	var by []string
	about := help{
		Use:     "usage",
		Short:   "Add up reserved, delivered, used and idle hours",
		Example: "usage --from=2027-01-01 --to=2027-02-01 --format=csv\nusage --from=-7d --by=project,user",
	}
	run := func([]string) (err error) {
		var columns []string
		for _, key := range []string{"project", "reservation", "day", "host", "user"} {
			for column := range strings.SplitSeq(keys[key], ", ") {
				if slices.Contains(by, key) && !slices.Contains(columns, column) {
					columns = append(columns, column)
				}
			}
		}
		if slices.Contains(by, "user") {
			columns = append(columns, "usedHostHours, usedGpuHours")
		} else {
			columns = append(columns, hours)
		}
		if a.printer, err = output.New(a.output, "table("+strings.Join(columns, ", ")+")"); err != nil {
			return err
		}
		if err := a.readTimes("from", "to"); err != nil {
			return err
		}
		query.Project = a.projectFlag
		query.Zone = a.zoneFlag
		query.By = strings.Join(by, ",")
		query.To = cmp.Or(query.To, timeline.Last.String())
		err = a.listFrom(operator("usage"), query)
		if project := a.optionalProject(); client.StatusOf(err) == http.StatusForbidden && project != "" {
			return a.listFrom(operator("projects", project, "usage"), query)
		}
		return err
	}
	cmd := a.command(about, run).narrows().lists("table(" + hours + ")")
	cmd.Flags().StringVar(&query.From, "from", "", "the start: "+timeHelp)
	cmd.Flags().StringVar(&query.To, "to", "", "the end, which is not included (default now)")
	cmd.Flags().StringSliceVar(&by, "by", []string{"project", "reservation", "day"},
		"what to break it down by: project, reservation, day, and host or user")
	return cmd.requires("from")
}
