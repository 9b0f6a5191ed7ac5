package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const defaultURL = "http://" + server.DefaultAddress

// config is what 'berth config' and 'berth login' keep. A flag beats the environment, which beats this.
type config struct {
	URL     string `json:"url,omitempty"`
	Project string `json:"project,omitempty"`
	Zone    string `json:"zone,omitempty"`
	// Tokens is by server, so that one is never sent to another. Those from MUNGE are by user too: see unixKey.
	Tokens map[string]string `json:"tokens,omitempty"`
	// Syncs holds their tokens by server and scheduler, and then by zone.
	Syncs map[string]map[string]string `json:"syncs,omitempty"`

	// site is apart, so that saving never copies it.
	site siteConfig
	// unreadable is why the user's own file could not be read. It must not be replaced then.
	unreadable error
}

// siteConfig is an operator's defaults for all the users of a machine. Their own beat it.
type siteConfig struct {
	URL         string `json:"url"`
	Project     string `json:"project"`
	Zone        string `json:"zone"`
	MungeSocket string `json:"mungeSocket"`
}

const siteConfigPath = "/etc/berth/config.json"

func configPath() (string, error) {
	if path := os.Getenv("BERTH_CONFIG"); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "berth", "config.json"), err
}

func loadConfig() (config, error) {
	c := config{Tokens: map[string]string{}, Syncs: map[string]map[string]string{}}
	if err := readSettings(cmp.Or(os.Getenv("BERTH_SITE_CONFIG"), siteConfigPath), &c.site); err != nil && !errors.Is(err, fs.ErrPermission) {
		return c, err
	}
	path, errNoHome := configPath()
	if errNoHome != nil {
		return c, nil //nolint:nilerr // with no home there are no settings
	}
	err := readSettings(path, &c)
	if c.Tokens == nil { // the file may say null
		c.Tokens = map[string]string{}
	}
	if c.Syncs == nil {
		c.Syncs = map[string]map[string]string{}
	}
	// sudo and setpriv can leave HOME as another user's.
	if errors.Is(err, fs.ErrPermission) {
		c.unreadable, err = err, nil
	}
	return c, err
}

// readSettings takes a missing file for an empty one.
func readSettings(path string, into any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("the settings in %s: %w", path, err)
	}
	return nil
}

func (c config) save() error {
	path, errPath := configPath()
	data, errData := json.MarshalIndent(c, "", "  ")
	if err := cmp.Or(c.unreadable, errPath, errData); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Commands that run at once may each be saving a token.
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*") // mode 0600
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func (a *app) serverURL() string {
	url := strings.TrimRight(cmp.Or(os.Getenv("BERTH_URL"), a.config.URL, a.config.site.URL, defaultURL), "/")
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	return url
}

// client returns one that signs in by itself, unless it is given a Token.
func (a *app) client() *client.Client {
	token := strings.TrimSpace(os.Getenv("BERTH_TOKEN"))
	return &client.Client{URL: a.serverURL(), Token: token, Source: keptToken{a}, DryRun: a.dryRun, MakeRoom: true, Hits: &a.hits}
}

func (a *app) optionalProject() string {
	return cmp.Or(a.projectFlag, os.Getenv("CLOUDSDK_CORE_PROJECT"), a.config.Project, a.config.site.Project, a.only.project)
}

// project returns the one that is set, or else the caller's only one.
func (a *app) project() (string, error) {
	a.only.project, _ = a.onlyProject() // the error below says more about how to set one
	if project := a.optionalProject(); project != "" {
		return project, nil
	}
	return "", errors.New("no project is set; give --project, set CLOUDSDK_CORE_PROJECT, or run 'berth config set project ID'")
}

// givenZone returns that of this run, and no default that is kept.
func (a *app) givenZone() string { return cmp.Or(a.zoneFlag, os.Getenv("CLOUDSDK_COMPUTE_ZONE")) }

func (a *app) optionalZone() string {
	return cmp.Or(a.givenZone(), a.config.Zone, a.config.site.Zone, a.only.zone)
}

// zone returns the one that is set, or else the only one that has hosts.
func (a *app) zone() (string, error) {
	a.only.zone, _ = a.onlyZone("") // the error below says more about how to set one
	if zone := a.optionalZone(); zone != "" {
		return zone, nil
	}
	return "", errors.New("no zone is set; give --zone, set CLOUDSDK_COMPUTE_ZONE, or run 'berth config set zone ZONE'")
}

func (a *app) configCommand() *command {
	store := func(setting *string, args []string) error {
		*setting = strings.Join(args[1:], "")
		return a.config.save()
	}
	show := func(setting *string, _ []string) error { return a.printLine(*setting) }
	set := help{Use: "set NAME VALUE", Short: "Keep a default: url, project or zone", Example: "config set project example-project"}
	return group("config", "Keep defaults for this user",
		a.settingCommand(set, store),
		a.settingCommand(help{Use: "unset NAME", Short: "Forget a default", Example: "config unset zone"}, store),
		a.settingCommand(help{Use: "get NAME", Short: "Print a default", Example: "config get project"}, show),
		a.configList(),
	)
}

// settingCommand returns a command whose first argument names a setting, by its own name or by gcloud's, such as compute/zone.
func (a *app) settingCommand(about help, use func(setting *string, args []string) error) *command {
	run := func(args []string) error {
		name := strings.TrimPrefix(strings.TrimPrefix(args[0], "core/"), "compute/")
		setting := map[string]*string{"url": &a.config.URL, "project": &a.config.Project, "zone": &a.config.Zone}[name]
		if setting == nil {
			return usagef("there is no setting %q; the settings are url, project and zone", args[0])
		}
		return use(setting, args)
	}
	cmd := a.command(about, run)
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"url", "project", "zone"}, cobra.ShellCompDirectiveNoFileComp)
	return cmd
}

func (a *app) configList() *command {
	about := help{
		Use:     "list",
		Short:   "Print the settings in force, after the environment",
		Example: "config list",
	}
	run := func([]string) error {
		return a.printOne(config{URL: a.client().URL, Project: a.optionalProject(), Zone: a.optionalZone()})
	}
	return a.command(about, run)
}

func (a *app) initCommand() *command {
	about := help{
		Use:     "init",
		Short:   "Check the server, and choose a default project and zone",
		Example: "init --project=example-project --zone=us-central1-a",
	}
	run := func([]string) error {
		var me berthv1.Identity
		if err := a.do(http.MethodGet, operator("whoami"), nil, &me); err != nil {
			return err
		}
		a.config.URL = a.client().URL
		a.notef("The server at %s takes you for %s.", a.config.URL, me.Member)
		a.config.Project = a.choose("project", a.optionalProject(), a.liveNames(a.cmd.Context(), "projectId", operator("projects")))
		a.config.Zone = a.choose("zone", a.optionalZone(), a.liveNames(a.cmd.Context(), "zone", zoneNames))
		return a.config.save()
	}
	return a.command(about, run).zonal()
}

// choose keeps the present value or takes the only choice, unless a person at a terminal types another.
func (a *app) choose(setting, value string, choices []string) string {
	if value == "" && len(choices) == 1 {
		value = choices[0]
	}
	if a.interactive() && !a.changed(setting) {
		value = cmp.Or(a.ask(fmt.Sprintf("Which %s? (%s) [%s] ", setting, strings.Join(choices, ", "), value)), value)
	}
	if value == "" {
		a.notef("No %[1]s is set. Choose one with 'berth config set %[1]s NAME', from: %s", setting, strings.Join(choices, ", "))
	} else {
		a.notef("The default %s is %s.", setting, value)
	}
	return value
}
