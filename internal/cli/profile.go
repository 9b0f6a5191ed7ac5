package cli

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (a *app) profileCommand() *command {
	var profile berthv1.Profile
	about := help{
		Use:     "profile",
		Short:   "Show or choose the time zone of your email and console",
		Example: "profile --time-zone=America/Los_Angeles\nprofile",
	}
	run := func([]string) (err error) {
		if !a.changed("time-zone") {
			var me berthv1.Identity
			if err := a.do(http.MethodGet, operator("whoami"), nil, &me); err != nil {
				return err
			}
			return a.printOne(berthv1.Profile{TimeZone: cmp.Or(me.TimeZone, "UTC")})
		}
		if strings.EqualFold(profile.TimeZone, "local") {
			if profile.TimeZone, err = machineTimeZone(); err != nil {
				return err
			}
		}
		if err := a.tell(http.MethodPut, operator("profile"), profile, "Your email and console give times in %s.", profile.TimeZone); err != nil {
			return err
		}
		return a.printIfAsked(profile)
	}
	cmd := a.command(about, run).changes()
	cmd.Flags().StringVar(&profile.TimeZone, "time-zone", "", "a name such as Europe/Berlin or UTC, or local for this machine's")
	return cmd
}

// machineTimeZone returns the name of the zone that time.Local calls only "Local".
func machineTimeZone() (string, error) {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set {
		name = "/etc/localtime"
	}
	if filepath.IsAbs(name) {
		if target, err := os.Readlink(name); err == nil && !strings.Contains(name, "zoneinfo/") {
			name = target
		}
		if _, below, found := strings.Cut(name, "zoneinfo/"); found {
			name = strings.TrimPrefix(below, "posix/")
		}
	}
	if name == "" || name == "Etc/UTC" {
		name = "UTC"
	}
	if _, err := recurrence.Location(name); err != nil {
		return "", errors.New("this machine's time zone has no name that can be told; give one, such as --time-zone=Europe/Berlin")
	}
	return name, nil
}
