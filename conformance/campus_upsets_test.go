package conformance

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

// upset is one thing that a site does during the soak.
type upset struct {
	name string
	// do and undo are commands. Slurm may refuse the first, and nothing has then happened.
	do, undo string
	// host is the one that it takes away, and projects are those that it shuts out of every h100 node.
	host     string
	projects []string
	// rereads is true if doing and undoing it have slurmctld start afresh.
	rereads bool
	// until is the step at which it is undone.
	until int
}

// doings returns one round of what the site does.
func (s *siteSoak) doings() []func() upset {
	const partition = "scontrol update PartitionName=h100 "
	return []func() upset{
		s.reserves("a reservation", "StartTime=now Flags=IGNORE_JOBS"),
		s.reserves("an overlapping reservation", "StartTime=now Flags=IGNORE_JOBS,OVERLAP"),
		s.reserves("a daily reservation", "StartTime=now+5 Flags=IGNORE_JOBS,DAILY"),
		s.reserves("a reservation for repairs", "StartTime=now Flags=IGNORE_JOBS,MAINT"),
		s.takesHost("a drain", "scontrol update NodeName=HOST State=DRAIN Reason='Xid 79'",
			"scontrol update NodeName=HOST State=UNDRAIN; berth fleet repair HOST"),
		s.takesHost("maintenance", "berth maintenance schedule --hosts=HOST --start=+2s --end=+12s", ""),
		s.reconfigures("a node goes to the private partition", "slurm.conf",
			`s/^\(PartitionName=h100 Nodes=\).*/\1OTHERS/; s/^PartitionName=biology Nodes=a3/&,HOST/`),
		s.reconfigures("a node is in no partition", "slurm.conf", `s/^\(PartitionName=h100 Nodes=\).*/\1OTHERS/`),
		s.reconfigures("a node loses its GPUs", "slurm.conf gres.conf", `/^NodeName=HOST /s/ Gres=.*//; s/^NodeName=h\[[^ ]* Name/NodeName=OTHERS Name/`),

		s.shuts("the partition denies an account", partition+"DenyAccounts=ACCOUNT", partition+"DenyAccounts="),
		s.shuts("the partition allows only other accounts", partition+"AllowAccounts=outsiders,OTHERS", partition+"AllowAccounts=ALL"),
		s.shuts("an account may have no GPUs", "sacctmgr -i modify account ACCOUNT set GrpTRES=gres/gpu=0",
			"sacctmgr -i modify account ACCOUNT set GrpTRES=gres/gpu=-1"),
		s.shuts("an account's jobs may have one h100", "sacctmgr -i modify account ACCOUNT set MaxTRES=gres/gpu:h100=1",
			"sacctmgr -i modify account ACCOUNT set MaxTRES=gres/gpu:h100=-1"),
		s.shuts("an account may run no jobs", "sacctmgr -i modify account ACCOUNT set MaxJobs=0", "sacctmgr -i modify account ACCOUNT set MaxJobs=-1"),
		s.shuts("an account may submit no jobs", "sacctmgr -i modify account ACCOUNT set GrpSubmitJobs=0",
			"sacctmgr -i modify account ACCOUNT set GrpSubmitJobs=-1"),
		always(upset{
			name: "a parent account may have no GPUs", projects: []string{"vision", "speech"},
			do: "sacctmgr -i modify account science set GrpTRES=gres/gpu:h100=0", undo: "sacctmgr -i modify account science set GrpTRES=gres/gpu:h100=-1",
		}),
		always(upset{name: "the partition is down", projects: campusProjects, do: partition + "State=DOWN", undo: partition + "State=UP"}),
		always(upset{name: "the partition wants another QOS", projects: campusProjects, do: partition + "AllowQos=urgent", undo: partition + "AllowQos=ALL"}),
		always(upset{
			name: "everyone's QOS may have no GPUs", projects: campusProjects,
			do: "sacctmgr -i modify qos normal set MaxTRESPerUser=gres/gpu:h100=0", undo: "sacctmgr -i modify qos normal set MaxTRESPerUser=gres/gpu:h100=-1",
		}),

		always(upset{name: "a shorter MaxTime", do: partition + "MaxTime=4:00:00", undo: partition + "MaxTime=2-0"}),
		s.deletesAccount, s.deletesReservation, s.lends, s.lends, s.restores,
		s.restartsController,
		s.restarts("Berth is killed", func() {
			s.server.Stop(syscall.SIGKILL)
			s.server.Restart()
			s.server.Ready()
		}),
		s.restarts("slurmdbd restarts", func() {
			s.slurm.daemons.Accounting.Stop(syscall.SIGTERM)
			s.slurm.daemons.Accounting.Restart()
			s.pollUntil("slurmctld is back in touch with it", s.slurm.daemons.Accounted)
		}),
	}
}

func always(u upset) func() upset { return func() upset { return u } }

const addInterns = "sacctmgr -i add account interns"

// addSpares makes the account and the QOS that upsets use, and that no job does.
func (s *siteSoak) addSpares() { s.run(addInterns + " && sacctmgr -i add qos urgent") }

// upset lasts for three steps if it takes a host, and otherwise for one.
func (s *siteSoak) upset(u upset) {
	s.look()
	if r := s.try(u.do); r.err != nil {
		r.says("overlaps with another|nodes are busy")
		return
	}
	u.until = s.step + 1
	if u.host != "" {
		u.until += 2
		for _, h := range s.holders {
			// A booking that starts later than any job in its way can end has time to move.
			h.robbed = h.robbed || time.Until(h.start) < queueLimit && slices.Contains(s.namedHosts(h.shown), u.host)
		}
	}
	s.upsets = append(s.upsets, &u)
}

func (s *siteSoak) undoUpsets() {
	s.upsets = slices.DeleteFunc(s.upsets, func(u *upset) bool {
		if u.until > s.step || u.rereads && !s.mayStartAfresh() {
			return false
		}
		s.run(u.undo)
		return true
	})
}

// mayStartAfresh spaces out the restarts of slurmctld. It looks for jobs whose time is up only 30 seconds after one.
func (s *siteSoak) mayStartAfresh() bool {
	if time.Since(s.startedAfresh) < 35*time.Second {
		return false
	}
	s.startedAfresh = time.Now()
	return true
}

func (s *siteSoak) restartsController() upset {
	if !s.mayStartAfresh() {
		return upset{name: "nothing"}
	}
	s.slurm.Restart()
	return upset{name: "slurmctld restarts"}
}

func (s *siteSoak) shutsOut(project string) bool {
	return slices.ContainsFunc(s.upsets, func(u *upset) bool { return slices.Contains(u.projects, project) })
}

// pickHost returns an h100 node that the site has not taken already, and a list of the others.
func (s *siteSoak) pickHost() (host, others string) {
	var all []string
	for i := range soakH100s {
		all = append(all, fmt.Sprint("h", i+1))
	}
	for host == "" || slices.ContainsFunc(s.upsets, func(u *upset) bool { return u.host == host }) {
		host = all[s.IntN(len(all))]
	}
	return host, strings.Join(slices.DeleteFunc(all, func(other string) bool { return other == host }), ",")
}

// takesHost fills in HOST and OTHERS.
func (s *siteSoak) takesHost(name, do, undo string) func() upset {
	return func() upset {
		host, others := s.pickHost()
		fill := strings.NewReplacer("HOST", host, "OTHERS", others).Replace
		return upset{name: name + " (" + host + ")", host: host, do: fill(do), undo: fill(undo)}
	}
}

func (s *siteSoak) reserves(name, options string) func() upset {
	return s.takesHost(name, siteReserves+"ReservationName=site_HOST Nodes=HOST Duration=10 "+options, "scontrol delete ReservationName=site_HOST")
}

// reconfigures edits files with sed. Only one such change is in force at a time, since undoing it puts the files back.
func (s *siteSoak) reconfigures(name, files, script string) func() upset {
	in, reread := "cd "+s.slurm.dir+" && ", " && scontrol reconfigure"
	edit := s.takesHost(name, in+"sed -i.old '"+script+"' "+files+reread, in+"for file in "+files+"; do mv $file.old $file; done"+reread)
	return func() upset {
		if s.slurm.try("test -e slurm.conf.old").err == nil || !s.mayStartAfresh() {
			return upset{name: "nothing"}
		}
		u := edit()
		u.rereads = true
		return u
	}
}

// shuts fills in ACCOUNT, and OTHERS with the other projects' accounts.
func (s *siteSoak) shuts(name, do, undo string) func() upset {
	return func() upset {
		i := s.IntN(len(campusProjects))
		project, others := campusProjects[i], slices.Concat(campusProjects[:i], campusProjects[i+1:])
		fill := strings.NewReplacer("ACCOUNT", project, "OTHERS", strings.Join(others, ",")).Replace
		return upset{name: name + " (" + project + ")", projects: []string{project}, do: fill(do), undo: fill(undo)}
	}
}

func (*siteSoak) restarts(name string, restart func()) func() upset {
	return func() upset {
		restart()
		return upset{name: name}
	}
}

// deletesAccount takes one from the resident's reservation, just as that needs a new end.
func (s *siteSoak) deletesAccount() upset {
	s.extendResident()
	return upset{name: "an account is deleted", do: "sacctmgr -i delete account interns", undo: addInterns}
}

// deletesReservation takes that of a booking that is more than a job's length away, so that nothing can get into its way for good.
// It spares one that a restore has lost, of which that reservation is all that is left.
func (s *siteSoak) deletesReservation() upset {
	s.look()
	for _, h := range s.holders {
		if time.Until(h.start) > queueLimit+patience && h.shown.Name != "" {
			return upset{name: "a reservation of Berth's is deleted", do: "scontrol delete ReservationName=berth_" + h.project + "_" + h.name + " || true"}
		}
	}
	return upset{name: "nothing"}
}

// lends has a borrower on a booking's host before its holder's job comes.
func (s *siteSoak) lends() upset {
	for _, h := range slices.Backward(s.current()) {
		if h.machineType != eightGPUs || h.shown.Delivery != "DELIVERED" || time.Since(h.start) > stay-pause-3*patience {
			continue
		}
		s.run(fmt.Sprintf("berth bookings lend %s --project=%s --notice=%v", h.name, h.project, lendNotice))
		s.try("berth sync " + s.args + " --once")
		borrower := s.slurm.submit(as("outsiders") + "-t 1 --signal=R:CONT@1 " + wholeOf[eightGPUs] + " -w " + s.namedHosts(h.shown)[0])
		for deadline := time.Now().Add(patience / 2); !s.slurm.hasStarted(borrower) && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
		if s.slurm.hasStarted(borrower) {
			s.loans++
			// A job counts as waiting once Slurm has looked at it.
			s.submit([]*holder{h})
			s.slurm.Settle()
		}
		return upset{name: h.name + " is lent", undo: "scancel --quiet " + borrower}
	}
	return upset{name: "nothing"}
}

// restores goes back to a backup that lacks an extension and a booking, whose holder is judged like any other.
func (s *siteSoak) restores() upset {
	s.run("berth backup backup --force")
	end := s.residentEnd
	s.extendResident()
	s.bookOne()
	s.try("berth sync " + s.args + " --once")
	s.restore("backup")
	// Berth has the end that it had before, so the resident must not wait for the later one.
	s.residentEnd = end
	return upset{name: "a restore"}
}
