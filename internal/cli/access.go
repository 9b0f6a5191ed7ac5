package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) accessCommands() []*cobra.Command {
	return []*cobra.Command{
		group("iam", "Give roles on the whole installation: operators, and health feeds", cobras(a.policyCommands("iam", "", "", berthPolicy(""))...)...),
		a.rolesCommand(), a.tokensCommand(), a.servicesCommand(),
	}
}

func (a *app) rolesCommand() *cobra.Command {
	id := func(name string) string { return strings.TrimPrefix(name, "roles/") }
	names := fixed("/berth/v1/roles")
	var role berthv1.Role
	create := a.command("create ID", "Create or replace a custom role, named roles/ID", "roles create resizer --permissions=compute.reservations.get,compute.reservations.resize", func(args []string) error {
		return a.show(http.MethodPut, operator("roles", id(args[0])), role)
	}).changes()
	create.Flags().StringSliceVar(&role.Permissions, "permissions", nil, "its permissions")
	return group("roles", "See the predefined roles, and make your own", cobras(
		a.plainList("roles", "List roles", "table(name, custom.yesno(yes, ''), permissions.len())"), create.requires("permissions"),
		a.command("describe ID", "Show a role's permissions", "roles describe compute.futureReservationUser", func(args []string) error {
			var list berthv1.List[berthv1.Role]
			if err := a.do(http.MethodGet, operator("roles"), nil, &list); err != nil {
				return err
			}
			for _, r := range list.Items {
				if id(r.Name) == id(args[0]) {
					return a.printOne(r)
				}
			}
			return fmt.Errorf("there is no role %s; 'berth roles list' shows them all", args[0])
		}).completes("name", names),
		a.command("delete ID", "Delete a custom role that nobody holds", "roles delete resizer", func(args []string) error {
			return a.tell(http.MethodDelete, operator("roles", id(args[0])), nil, "Deleted role %s.", args[0])
		}).changes().completes("name", names),
	)...)
}

func (a *app) tokensCommand() *cobra.Command {
	var spec berthv1.NewToken
	create := a.command("create MEMBER", "Issue a token, and print it this once", "tokens create user:dev@example.com --lifetime=30d", func(args []string) error {
		if err := a.readDurations("lifetime"); err != nil {
			return err
		}
		spec.Member = args[0]
		var t berthv1.Token
		if err := a.do(http.MethodPost, operator("tokens"), spec, &t); err != nil {
			return err
		}
		a.notef("Issued token %s, which expires at %s.", t.ID, t.ExpireTime)
		return a.printOne(t)
	}).shows("value(token)")
	create.Flags().StringVar(&spec.Lifetime, "lifetime", "90d", "how long it lasts")
	create.Flags().StringVar(&spec.Description, "description", "", "what it is for")

	var data string
	reset := a.command("reset-operator", "On the server's machine: replace a lost operator token, and print the new one", "tokens reset-operator --data=/var/lib/berth", func([]string) error {
		// With PostgreSQL, the folder has only the token.
		_, errToken := os.Stat(filepath.Join(data, auth.OperatorFile))
		if _, err := os.Stat(filepath.Join(data, "berth.db")); err != nil && errToken != nil {
			return fmt.Errorf("%s is not a server's data folder: %w", data, err)
		}
		token, err := auth.ResetOperatorToken(data)
		if err != nil {
			return err
		}
		a.notef("A running server takes it at once, unless it was started with BERTH_OPERATOR_TOKEN.")
		return a.printLine(token)
	})
	reset.Flags().StringVar(&data, "data", defaultData, "the server's data folder")

	return group("tokens", "Issue, list and revoke API tokens", cobras(
		create, reset, a.plainList("tokens", "List tokens, without their secrets", "table(id, member, state, createTime, expireTime, description)"),
		a.command("revoke ID", "End a token now", "tokens revoke t-1a2b3c4d5e6f7a8b", func(args []string) error {
			if err := a.confirmf("Token %s will stop working.", args[0]); err != nil {
				return err
			}
			return a.tell(http.MethodDelete, operator("tokens", args[0]), nil, "Revoked token %s.", args[0])
		}).changes().completes("id", fixed("/berth/v1/tokens")),
	)...)
}

func (a *app) servicesCommand() *cobra.Command {
	const usual = "table(member, name)"
	var name string
	register := a.command("register MEMBER", "Mark a principal as a managed service", "services register serviceAccount:trainer@example.com --name=TRAINING", func(args []string) error {
		return a.show(http.MethodPost, operator("services"), berthv1.Service{Member: args[0], Name: name})
	}).changes().shows(usual)
	register.Flags().StringVar(&name, "name", "", "what its use shows as in a reservation's utilizations")
	return group("services", "Manage the services that need ALLOW_ALL to consume a GPU reservation", cobras(
		register.requires("name"), a.plainList("services", "List managed services", usual),
		a.command("unregister MEMBER", "Make a managed service an ordinary principal", "services unregister serviceAccount:trainer@example.com", func(args []string) error {
			return a.tell(http.MethodDelete, operator("services"), berthv1.Service{Member: args[0]}, "Unregistered %s.", args[0])
		}).changes().completes("member", fixed("/berth/v1/services")),
	)...)
}
