package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/sbatch"
)

func (a *app) bookCommand() *command {
	var need berthv1.Need
	about := help{
		Use:   "book [NAME]",
		Short: "Book GPUs or nodes for a time",
		Example: "book try --gpus=2 --type=gb200 --for=4:00:00\n" +
			"book --nodes=4 --type=gb200 --for=2d --at='tomorrow 9am' --latest=+7d --waitlist",
	}
	run := func(args []string) error {
		need.Name = cmp.Or(args...)
		project, err := a.onlyProject()
		if err != nil {
			return err
		}
		zone, err := a.onlyZone(need.Type)
		if err != nil {
			return err
		}
		return a.book(project, zone, need)
	}
	cmd := a.command(about, run).zonal().changes().checking(func() error { return a.checkUnits("for") }).durations("for").times("at", "latest")
	f := cmd.Flags()
	f.IntVar(&need.GPUs, "gpus", 0, "how many GPUs; more than a part of one node is rounded up to whole nodes")
	f.IntVar(&need.Nodes, "nodes", 0, "how many whole nodes")
	f.StringVar(&need.Duration, "for", "", "how long: 4h, 2d, or as in Slurm, 4:00:00 or 2-0")
	f.StringVar(&need.Type, "type", "", "a GPU's name, such as h100, or a machine type; needed only where there is a choice")
	f.StringVar(&need.StartTime, "at", "", "the start (default now): "+timeHelp)
	f.StringVar(&need.LatestStartTime, "latest", "", "take the first start that has room, up to this time")
	f.BoolVar(&need.Waitlist, "waitlist", false, "wait for room if no start has any, up to --latest or --at, or else within a week")
	f.BoolVar(&need.Dense, "dense", false, "keep the nodes in as few racks as can be")
	cmd.MarkFlagsOneRequired("gpus", "nodes")
	cmd.MarkFlagsMutuallyExclusive("gpus", "nodes")
	return cmd.requires("for")
}

// checkUnits refuses a bare number, which is minutes to Slurm and seconds to gcloud.
func (a *app) checkUnits(flag string) error {
	if text := strings.TrimSpace(a.cmd.Flags().Lookup(flag).Value.String()); onlyDigits.MatchString(text) {
		return usagef("--%s=%s has no unit; write %[2]sm for minutes, %[2]sh for hours or %[2]sd for days", flag, text)
	}
	return nil
}

// onlyProject returns the project that is set, or else the caller's only one.
func (a *app) onlyProject() (string, error) {
	if project := a.optionalProject(); project != "" {
		return project, nil
	}
	var projects []berthv1.Project
	if err := a.do(http.MethodGet, operator("projects"), nil, client.Into(&projects)); err != nil {
		return "", err
	}
	if len(projects) == 0 {
		return "", errors.New("you are in no project; ask the cluster's administrators to add you to an account or a namespace")
	}
	var ids []string
	for _, p := range projects {
		ids = append(ids, p.ProjectID)
	}
	return onlyOne("project", ids)
}

// onlyZone returns the zone that is set, or else the only one that has hosts of a kind. That is a GPU's name, a machine type, or "" for any.
func (a *app) onlyZone(kind string) (string, error) {
	if zone := a.optionalZone(); zone != "" {
		return zone, nil
	}
	zones := a.liveNames(a.cmd.Context(), "zone", zoneNames)
	if len(zones) == 0 {
		return "", errors.New("there is no zone in which you may book; 'berth projects list' shows your projects, and --zone names a zone")
	}
	if len(zones) == 1 || kind == "" {
		return onlyOne("zone", zones)
	}
	var pools []berthv1.Outlook
	if err := a.do(http.MethodGet, zoneNames, nil, client.Into(&pools)); err != nil {
		return "", err
	}
	var having []string
	for _, p := range pools {
		isSlice := slices.ContainsFunc(p.Slices, func(s berthv1.SliceOutlook) bool { return strings.EqualFold(s.MachineType, kind) })
		if isSlice || strings.EqualFold(p.MachineType, kind) || (&catalog.MachineType{GPU: p.GPU}).HasGPU(kind) {
			having = append(having, p.Zone)
		}
	}
	if having == nil {
		return "", fmt.Errorf("no zone has %s; 'berth capacity' shows what there is", problem.Clip(kind))
	}
	return onlyOne("zone", slices.Compact(having))
}

func onlyOne(setting string, choices []string) (string, error) {
	if len(choices) > 1 {
		const why = "there is more than one %s: %s; give --%[1]s, or keep one with 'berth config set %[1]s NAME'"
		return "", fmt.Errorf(why, setting, problem.Clip(strings.Join(choices, ", ")))
	}
	return choices[0], nil
}

func (a *app) book(project, zone string, need berthv1.Need) error {
	var booked berthv1.Booked
	home := operator("projects", project, "zones", zone)
	err := a.do(http.MethodPost, home+"/bookings", need, &booked)
	if err == nil {
		if err = a.showBooked(booked, need); err == nil && a.interactive() && !a.dryRun {
			a.awaitStart(booked.Holding)
		}
		return err
	}
	refusal, kind := plainError(err, project), cmp.Or(client.AsError(err), &client.Error{}).Kind
	if kind != problem.KindCapacity && kind != problem.KindQuota {
		return refusal
	}
	var near []berthv1.Alternative
	if a.do(http.MethodGet, home+"/alternatives", need, client.Into(&near)) != nil || len(near) == 0 {
		return refusal
	}
	if !a.interactive() || a.dryRun {
		return fmt.Errorf("%w\n%s", refusal, a.offers(near))
	}
	a.notef("%v\n%s", refusal, a.offers(near))
	if !a.agrees("Take the first? [y/N] ") {
		return errors.New("nothing was booked")
	}
	return a.book(project, zone, near[0].Need)
}

// awaitStart stays until the scheduler holds a booking that starts now, and tells of anything that keeps its jobs from starting.
// The grant went by the sync's last pass, and the batch queue may have taken the hosts since.
func (a *app) awaitStart(h berthv1.Holding) {
	const twoPasses = 25 * time.Second
	if !isStarting(h) {
		return
	}
	a.notef("Waiting for the scheduler to hold it. The booking stands if you interrupt this.")
	for deadline := time.Now().Add(twoPasses); isStarting(h) && time.Now().Before(deadline); {
		time.Sleep(300 * time.Millisecond)
		var err error
		if h, err = a.granted(h.Name); err != nil {
			return
		}
	}
	if h.State == berthv1.HoldingReady {
		a.notef("It is ready.")
	} else {
		a.notef("It is not ready yet. 'berth status' follows it.")
	}
	a.warnPlainly(h.Notes)
}

// isStarting reports whether a scheduler is about to hold a booking. One that is for now starts at the next whole second.
func isStarting(h berthv1.Holding) bool {
	if h.State != berthv1.HoldingBooked {
		return h.State == berthv1.HoldingStarting
	}
	start, _ := time.Parse(time.RFC3339, h.StartTime) // the server wrote it
	return (h.Run.Slurm != nil || h.Run.Kubernetes != nil) && time.Until(start).Abs() < 2*time.Second
}

// offers lists alternatives as commands to copy.
func (a *app) offers(near []berthv1.Alternative) string {
	text := "These would work:"
	for _, alt := range near {
		title := map[string]string{
			"LATER": "Later, from " + plain(alt.Need.StartTime), "FEWER": "Fewer", "OTHER_TYPE": "Another kind of GPU",
			"SHORTER": "For less time", "WAITLIST": "Wait for room",
		}[alt.Change]
		text += fmt.Sprintf("\n  %s:\n    %s", title, a.bookLine(alt.Need))
	}
	return text
}

func (a *app) bookLine(n berthv1.Need) string {
	words := []string{"berth", "book"}
	add := func(given bool, word string) {
		if given {
			words = append(words, word)
		}
	}
	add(n.Name != "", n.Name)
	add(n.GPUs > 0, fmt.Sprint("--gpus=", n.GPUs))
	add(n.Nodes > 0, fmt.Sprint("--nodes=", n.Nodes))
	add(n.Type != "", "--type="+n.Type)
	add(true, "--for="+n.Duration)
	add(n.StartTime != "", "--at="+typedTime(n.StartTime))
	add(n.LatestStartTime != "", "--latest="+typedTime(n.LatestStartTime))
	add(n.Waitlist, "--waitlist")
	add(n.Dense, "--dense")
	return shell.Join(append(words, a.placeFlags()...)...)
}

func (a *app) showBooked(b berthv1.Booked, need berthv1.Need) error {
	if need.GPUs > 0 && b.GPUs > need.GPUs {
		a.notef("It has %d GPUs, which is the smallest size on sale with at least %d.", b.GPUs, need.GPUs)
	}
	a.warnPlainly(b.Warnings)
	defer a.noteCost(b.Cost)
	if a.output.Format != "" {
		return a.printOne(b)
	}
	if b.Run == nil {
		const waits = "%s is not granted yet: %s in project %s. %s\n'berth status' follows it, and 'berth end %[1]s' takes it back."
		return a.printLine(fmt.Sprintf(waits, b.Name, b.Size, b.Project, plain(strings.Join(b.Notes, " "))))
	}
	verb := "Booked"
	if a.dryRun {
		verb = "Would book"
	}
	lines := []string{plain(fmt.Sprintf("%s %s: %s in project %s, from %s until %s.", verb, b.Name, b.Size, b.Project, b.StartTime, b.EndTime))}
	for _, note := range b.Notes {
		lines = append(lines, plain(note))
	}
	return a.printLine(strings.Join(append(lines, a.runLines(b.Holding)...), "\n"))
}

// runLines says how to run on a booking that is granted.
func (a *app) runLines(h berthv1.Holding) (lines []string) {
	run := "  " + shell.Join(slices.Concat([]string{"berth", "run", h.Name}, a.placeFlags())...)
	if job := h.Run.Slurm; job != nil {
		if limit := time.Duration(job.Minutes) * time.Minute; limit > 0 && limit+2*time.Minute < timeLeft(h) {
			lines = append(lines, "Slurm lets one job run for at most "+timeline.FormatDuration(limit)+" there.")
		}
		lines = append(lines, "To queue a job for it:", run+" -- job.sh", "Once Slurm has the reservation, that is the same as:", "  "+sbatch.Line(job))
	}
	if h.Run.Kubernetes != nil {
		lines = append(lines, "To run a pod or a job on it:", run+" -- job.yaml")
	}
	if lines == nil {
		const launch = "  berth compute instances create vm1 --project=%s --zone=%s --machine-type=%s --reservation=%s"
		return []string{"No scheduler has these nodes. To start an instance on it:", fmt.Sprintf(launch, h.Project, h.Zone, h.MachineType, h.Name)}
	}
	return lines
}

// timeLeft returns how much of a booking is still to come. It is negative for one with no end.
func timeLeft(h berthv1.Holding) time.Duration {
	start, _ := time.Parse(time.RFC3339, h.StartTime) // the server wrote both
	end, _ := time.Parse(time.RFC3339, h.EndTime)
	return min(end.Sub(start), time.Until(end))
}
