package cli

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/wire/berthv1"
)

// plainList returns a command that prints a list from /berth/v1 that takes no query.
func (a *app) plainList(collection, short, usual string) *command {
	return a.command("list", short, collection+" list", func([]string) error { return a.listFrom(operator(collection), nil) }).lists(usual)
}

func (a *app) projectsCommand() *cobra.Command {
	const usual = "table(projectId, projectNumber, organization)"
	names := fixed("/berth/v1/projects")
	var organization string
	create := a.command("create ID", "Create a project", "projects create team-a --organization=example.com", func(args []string) error {
		return a.show(http.MethodPost, operator("projects"), berthv1.NewProject{ProjectID: args[0], Organization: organization})
	}).changes().shows(usual)
	create.Flags().StringVar(&organization, "organization", "", "its organization, which appears on first use (default \"default\")")
	commands := []*command{
		create, a.plainList("projects", "List the projects in which you hold a role", usual), a.setQuota().completes("projectId", names),
		a.command("describe ID", "Show a project, with its quota and policy", "projects describe research", func(args []string) error {
			return a.show(http.MethodGet, operator("projects", args[0]), nil)
		}).completes("projectId", names),
		a.command("delete ID", "Delete a project that holds nothing", "projects delete team-a", func(args []string) error {
			if err := a.confirmf("Project %s will be deleted, with its templates and role bindings.", args[0]); err != nil {
				return err
			}
			return a.tell(http.MethodDelete, operator("projects", args[0]), nil, "Deleted project %s.", args[0])
		}).changes().completes("projectId", names),
	}
	for _, cmd := range a.policyCommands("projects", " ID", " research", berthPolicy("projects")) {
		commands = append(commands, cmd.completes("projectId", names))
	}
	return group("projects", "Manage projects, their roles and their quota", cobras(commands...)...)
}

func (a *app) setQuota() *command {
	var limits berthv1.Limits
	var hosts []string
	var autoApprove int
	cmd := a.command("set-quota ID", "Change a project's quota and policy", "projects set-quota research --hosts=72 --hosts=a4x-highgpu-4g=288 --longest-booking=90d --auto-approve=8", func(args []string) error {
		limits.Hosts, limits.AutoApproveHosts = map[string]int{}, ifChanged(a, "auto-approve", &autoApprove)
		for _, quota := range hosts {
			pool, text, ok := strings.Cut(quota, "=")
			if !ok {
				pool, text = "*", quota
			}
			n, err := strconv.Atoi(text)
			if text == "none" {
				n = -1
			} else if err != nil || n < 0 {
				return usagef("--hosts: write COUNT, MACHINE_TYPE=COUNT or MACHINE_TYPE=none, not %q", quota)
			}
			limits.Hosts[pool] = n
		}
		if err := a.readDurations("longest-booking"); err != nil {
			return err
		}
		return a.show(http.MethodPatch, operator("projects", args[0], "limits"), limits)
	}).changes()
	cmd.Flags().StringSliceVar(&hosts, "hosts", nil, "the most hosts in one pool at any one time: COUNT for every pool, or MACHINE_TYPE=COUNT; 'none' lifts it")
	cmd.Flags().StringVar(&limits.LongestBooking, "longest-booking", "", "the longest that a booking may last; 0 lifts it")
	cmd.Flags().IntVar(&autoApprove, "auto-approve", 0, "approve requests of up to this many hosts with no operator, if they fit")
	return cmd
}

func (a *app) organizationsCommand() *cobra.Command {
	const usual = "table(name, number)"
	return group("organizations", "Manage organizations: groups of projects that may share capacity", cobras(append(
		a.policyCommands("organizations", " NAME", " default", berthPolicy("organizations")),
		a.plainList("organizations", "List organizations", usual),
		a.command("create NAME", "Create an organization", "organizations create example.org", func(args []string) error {
			return a.show(http.MethodPost, operator("organizations"), berthv1.Organization{Name: args[0]})
		}).changes().shows(usual),
	)...)...)
}

func (a *app) auditCommand() *cobra.Command {
	var query berthv1.AuditQuery
	cmd := a.command("audit", "List who did or tried what, newest first", "audit --refused --from=-1d\naudit --method=reservations.insert --format=json", func([]string) error {
		if err := a.readTimes("from", "to"); err != nil {
			return err
		}
		query.Project, query.Limit = a.projectFlag, 1000
		var events []json.RawMessage
		// A --filter or --sort-by is applied here, so it needs every event.
		everything := a.output.Filter != "" || a.output.SortBy != nil || a.changed("limit") && a.output.Limit == 0
		for wanted := cmp.Or(a.output.Limit, 100); everything || len(events) < wanted; {
			var page berthv1.List[json.RawMessage]
			if !everything {
				query.Limit = min(1000, wanted-len(events))
			}
			if err := a.do(http.MethodGet, operator("audit"), query, &page); err != nil {
				return err
			}
			if events, query.PageToken = append(events, page.Items...), page.NextPageToken; query.PageToken == "" {
				break
			}
		}
		return a.printList(events)
	}).lists("table(time, actor, method, target, outcome, refusal)")
	f := cmd.Flags()
	f.Lookup("limit").Usage = "print at most this many; 0 prints all (default 100)"
	f.StringVar(&query.Actor, "actor", "", "only this member's, such as user:dev@example.com, operator or clock")
	f.StringVar(&query.Method, "method", "", "only methods that hold this text")
	f.StringVar(&query.Target, "target", "", "only targets that hold this text")
	f.StringVar(&query.From, "from", "", "only from this time on: "+timeHelp)
	f.StringVar(&query.To, "to", "", "only before this time")
	f.BoolVar(&query.Refused, "refused", false, "only attempts that were refused")
	return cmd.Command
}
