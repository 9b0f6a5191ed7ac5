package cli

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/slurm"
	"github.com/berth/berth/internal/wire/inventory"
)

func (a *app) syncSlurm() *command {
	var users, accounts []string
	var file, scontrol string
	about := help{
		Use:   "slurm",
		Short: "Keep one Slurm reservation for each of Berth's",
		Example: "sync slurm --zone=us-central1-a --accounts=research=physics,biology --dry-run\n" +
			"sync slurm --zone=us-central1-a --map=examples/slurm-map.yaml",
	}
	connect := func() (scheduler.Scheduler, error) {
		access := slurm.Access{}
		if file != "" {
			data, err := inventory.ReadText(file)
			if err == nil {
				err = access.Read(data)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
		return &slurm.Cluster{Scontrol: scontrol, Access: access}, cmp.Or(
			eachMapping("users", users, func(project, list string) error { return access.Add(project, slurm.Members{Users: []string{list}}) }),
			eachMapping("accounts", accounts, func(project, list string) error { return access.Add(project, slurm.Members{Accounts: []string{list}}) }),
		)
	}
	cmd := a.syncer(about, false, connect)
	f := cmd.Flags()
	f.StringArrayVar(&users, "users", nil, "PROJECT=LIST: the Slurm users of a project; give it once for each")
	f.StringArrayVar(&accounts, "accounts", nil, "PROJECT=LIST: the Slurm accounts of a project")
	f.StringVar(&file, "map", "", "a YAML file of each project's users and accounts, read at each pass")
	f.StringVar(&scontrol, "scontrol", "scontrol", "the program")
	return cmd
}
