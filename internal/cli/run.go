package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/scheduler/kube"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/sbatch"
)

func (a *app) runCommand() *command {
	about := help{
		Use:     "run NAME ARGS...",
		Short:   "Submit a job to a booking, even before it starts: sbatch's arguments, or a Kubernetes manifest",
		Example: "run try -- job.sh\nrun try -- --gpus=1 --wrap='python train.py'\nrun try -- job.yaml",
	}
	var printOnly bool
	run := func(args []string) error {
		h, err := a.granted(args[0])
		if err != nil {
			return err
		}
		a.warnPlainly(h.Notes)
		switch file := manifestIn(args[1:]); {
		case h.Run.Kubernetes != nil && file != "":
			return a.runPods(h, file, printOnly)
		case h.Run.Slurm != nil:
			return a.runJob(h, args[1:], printOnly)
		case h.Run.Kubernetes != nil:
			return usagef("%s is on Kubernetes; give one manifest, as in: berth run %[1]s -- job.yaml", h.Name)
		}
		return fmt.Errorf("no scheduler has the nodes of %s; an operator connects one with 'berth connect'", h.Name)
	}
	cmd := a.command(about, run).zonal().completes("name", fixed(operator("status")))
	cmd.Flags().BoolVar(&printOnly, "dry-run", false, "print the command or the manifest, and submit nothing")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before the job's own arguments", err)
	})
	return cmd
}

// manifestIn returns the file in arguments that are one manifest, with or without kubectl's -f. Otherwise it returns "".
func manifestIn(args []string) string {
	switch {
	case len(args) == 2 && args[0] == "-f":
		return args[1]
	case len(args) == 1 && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(args[0]))):
		return args[0]
	}
	return ""
}

func (a *app) runJob(h berthv1.Holding, args []string, printOnly bool) error {
	job, submission := h.Run.Slurm, sbatch.Parse(args)
	// sbatch says what is wrong with one that cannot be read. A pipe can be read only once.
	if info, err := os.Stat(cmp.Or(submission.Script...)); err == nil && info.Mode().IsRegular() {
		if script, err := os.Open(submission.Script[0]); err == nil {
			submission.ReadDirectives(script)
			_ = script.Close() // it was only read
		}
	}
	submission.ReadEnvironment(os.Getenv)
	if asked := submission.GPUsPerNode(); asked > h.GPUs && h.GPUs > 0 {
		return fmt.Errorf("the job asks for %d GPUs, and would wait for ever, since %s has %s", asked, h.Name, h.Size)
	}
	ctx, options := a.cmd.Context(), sbatch.Options(job, submission)
	held := !job.Exists || exec.CommandContext(ctx, "scontrol", "show", "reservation", job.Reservation).Run() != nil
	if err := sbatch.Check(job, submission, held); err != nil {
		return err
	}
	if held {
		options = sbatch.HeldOptions(job, submission)
	}
	words := slices.Concat([]string{"sbatch"}, submission.Options, options, submission.Script)
	if printOnly {
		return a.printLine(shell.Join(words...))
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.cmd.InOrStdin(), a.cmd.OutOrStdout(), a.cmd.ErrOrStderr()
	if err := cmd.Run(); err != nil {
		return jobError{fmt.Errorf("%w, from: %s", err, shell.Join(words...)), max(1, cmd.ProcessState.ExitCode())}
	}
	if held {
		a.notef("It is held until Slurm has the reservation, and then released by itself.")
	}
	a.noteStart(h)
	return nil
}

// jobError is sbatch's failure, whose exit status berth takes for its own. With --wait, that is the job's.
type jobError struct {
	error
	status int
}

func (a *app) noteStart(h berthv1.Holding) {
	if start, _ := time.Parse(time.RFC3339, h.StartTime); time.Until(start) > time.Minute {
		a.notef("%s starts at %s.", h.Name, plain(h.StartTime))
	}
}

func (a *app) runPods(h berthv1.Holding, file string, printOnly bool) error {
	manifests, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	objects, err := kube.Place(bytes.NewReader(manifests), h.Run.Kubernetes)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if printOnly {
		return a.printList(objects)
	}
	var cluster kube.Cluster
	if err := cluster.Connect("", ""); err != nil {
		return err
	}
	const threePasses = 30 * time.Second
	created, err := cluster.Submit(a.cmd.Context(), objects, h.Run.Kubernetes.Namespace, threePasses)
	if kube.IsRefusedByPolicy(err) {
		if now, _ := a.granted(h.Name); now.State == berthv1.HoldingStarting || now.State == berthv1.HoldingNotDelivered {
			const unheard = "the cluster has yet to hear of %s from Berth's sync, and so refuses its pods; 'berth status' follows it: %w"
			return fmt.Errorf(unheard, h.Name, err)
		}
	}
	for _, name := range created {
		err = errors.Join(err, a.printLine(name+" created"))
	}
	if err == nil {
		a.noteStart(h)
	}
	return err
}
