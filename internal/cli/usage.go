package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/cli/output"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

func (a *app) usageCommand() *cobra.Command {
	const hours = "reservedHostHours, deliveredHostHours, usedHostHours, idleHostHours, reservedGpuHours, deliveredGpuHours, usedGpuHours, idleGpuHours"
	keys := map[string]string{"project": "project", "reservation": "project, zone, reservation, machineType", "day": "day", "host": "zone, host"}
	var query berthv1.UsageQuery
	var by []string
	const example = "usage --from=2027-01-01 --to=2027-02-01 --format=csv\nusage --from=-7d --by=project"
	cmd := a.command("usage", "Add up reserved, delivered, used and idle hours", example, func([]string) (err error) {
		var columns []string
		for _, key := range []string{"project", "reservation", "day", "host"} {
			for column := range strings.SplitSeq(keys[key], ", ") {
				if slices.Contains(by, key) && !slices.Contains(columns, column) {
					columns = append(columns, column)
				}
			}
		}
		if a.printer, err = output.New(a.output, "table("+strings.Join(append(columns, hours), ", ")+")"); err != nil {
			return err
		}
		if err := a.readTimes("from", "to"); err != nil {
			return err
		}
		query.Project, query.Zone, query.By, query.To = a.projectFlag, a.zoneFlag, strings.Join(by, ","), cmp.Or(query.To, timeline.Last.String())
		err = a.listFrom(operator("usage"), query)
		if project := a.optionalProject(); client.StatusOf(err) == http.StatusForbidden && project != "" {
			return a.listFrom(operator("projects", project, "usage"), query)
		}
		return err
	}).narrows().lists("table(" + hours + ")")
	cmd.Flags().StringVar(&query.From, "from", "", "the start: "+timeHelp)
	cmd.Flags().StringVar(&query.To, "to", "", "the end, which is not included (default now)")
	cmd.Flags().StringSliceVar(&by, "by", []string{"project", "reservation", "day"}, "what to break it down by: project, reservation, day or host")
	return cmd.requires("from").Command
}

func (a *app) webhooksCommand() *cobra.Command {
	var hook berthv1.Webhook
	names := fixed("/berth/v1/webhooks")
	const example = "webhooks create on-call --url=http://127.0.0.1:9000/berth --events=reservation.degraded,reservation.at_risk"
	create := a.command("create NAME", "Have an address told of events, and print its signing secret this once", example, func(args []string) error {
		hook.Name = args[0]
		return a.show(http.MethodPost, operator("webhooks"), hook)
	}).changes().shows("value(secret)")
	create.Flags().StringVar(&hook.URL, "url", "", "where its messages are posted")
	create.Flags().StringSliceVar(&hook.Events, "events", nil, "only these types of event (default all)")
	create.Flags().StringSliceVar(&hook.Projects, "projects", nil, "only these projects' events (default all)")
	return group("webhooks", "Tell other systems of approvals, starts, ends, failures and idleness", cobras(
		create.requires("url"), a.plainList("webhooks", "List webhooks", "table(name, url, events.list(), projects.list(), state)"),
		a.rotateSecretCommand().completes("name", names),
		a.command("enable NAME", "Resume a webhook that its receiver has disabled or throttled", "webhooks enable on-call", func(args []string) error {
			return a.tell(http.MethodPost, operator("webhooks", args[0], "enable"), nil, "Enabled webhook %s.", args[0])
		}).changes().completes("name", names),
		a.command("deliveries NAME", "List the messages that have not arrived", "webhooks deliveries on-call", func(args []string) error {
			return a.listFrom(operator("webhooks", args[0], "deliveries"), nil)
		}).lists("table(id, event.type, event.data.project, event.data.name, attempts, nextTime.default(never), failure)").completes("name", names),
		a.command("delete NAME", "Delete a webhook, with the messages that wait for it", "webhooks delete on-call", func(args []string) error {
			if err := a.confirmf("Webhook %s will be deleted.", args[0]); err != nil {
				return err
			}
			return a.tell(http.MethodDelete, operator("webhooks", args[0]), nil, "Deleted webhook %s.", args[0])
		}).changes().completes("name", names),
	)...)
}

func (a *app) rotateSecretCommand() *command {
	var rotation berthv1.SecretRotation
	const short = "Replace a webhook's signing secret, and print the new one this once"
	cmd := a.command("rotate NAME", short, "webhooks rotate on-call --overlap=2d", func(args []string) error {
		if err := a.readDurations("overlap"); err != nil {
			return err
		}
		return a.show(http.MethodPost, operator("webhooks", args[0], "rotate"), rotation)
	}).changes().shows("value(secret)")
	cmd.Flags().StringVar(&rotation.Overlap, "overlap", "1d", "how long the old secret signs beside the new one, from 0 to 30d")
	return cmd
}
