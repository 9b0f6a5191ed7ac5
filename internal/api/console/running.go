package console

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
)

const podFields = `nodeSelector:
  %[1]s: %[2]q
  %[3]s: %[4]q
tolerations:
  - {key: %[1]s, value: %[2]q, effect: NoSchedule}
  - {key: %[3]s, value: %[4]q, effect: NoSchedule}`

// howToRun returns what to copy for the schedulers that enforce a zone's bookings or, where none does, for every way.
func howToRun(z *zone.State, r *model.Reservation) []snippet {
	b := z.BookingOf(r)
	sbatch := "sbatch --reservation=" + berthv1.SlurmReservation(r.Project, r.Name) + fmt.Sprint(" --nodes=", r.Count, " job.sh")
	ways := []snippet{
		{Title: "Slurm", Text: sbatch},
		{Title: "Kubernetes", Text: fmt.Sprintf(podFields, berthv1.ProjectLabel, r.Project, berthv1.ReservationLabel, r.Name), Note: "Add this to the pod's spec."},
	}
	if b.Stage != model.Started {
		ways[0].Note = "Slurm knows this name once the hosts have been chosen, which is no later than the start."
	}
	synced := slices.DeleteFunc(slices.Clone(ways), func(way snippet) bool {
		return !slices.ContainsFunc(z.Syncs(), func(s *model.Sync) bool { return s.Scheduler == way.Title })
	})
	for i := range synced {
		synced[i].Open = true
	}
	if len(synced) > 0 {
		return synced
	}
	for i := range ways {
		ways[i].Note = "This works once an operator has connected " + ways[i].Title + " to the zone."
	}
	const launch = "berth compute instances create vm1 --project=%s --zone=%s --machine-type=%s --reservation=%s"
	return slices.Insert(ways, 0, snippet{Title: "An instance", Text: fmt.Sprintf(launch, r.Project, z.Name, r.Full.MachineType, r.Name), Open: true})
}

// deliveryNote says why a booking is not delivered. The cause can name hosts and others' work, so only an operator has it.
func (c *call) deliveryNote(d view.Delivery) string {
	switch {
	case d.Cause == "" || c.Can("berth.bookings.list"):
		return d.Cause
	case d.State == view.Occupied:
		return "Others' work is still on some of its hosts. Those are neither assured nor charged, and the operator has been alerted."
	case d.Expected:
		return "The scheduler does not hold all of its hosts just now: it has just changed, or a host is being maintained."
	}
	return "The scheduler does not hold its hosts for it. The operator has been alerted."
}

func nameOfWork(w *model.Work) string { return w.ID + either(w.User == "", "", " ("+w.User+")") }

func endOfWork(w *model.Work) string { return either(w.End == 0, "Not known", when(w.End)) }

// workSections lists the jobs and pods that a booking's tenants have on it, if they have any.
func (c *call) workSections(b *model.Booking) []section {
	if b.Stage != model.Started || !c.State.AnyWork() {
		return nil
	}
	t := newTable("Work", "", "Job or pod", "User", "Scheduler", "Hosts", "GPUs on each", "Latest end")
	for _, w := range c.State.WorkIn(b.Slots(), c.State.TenantsOf(b).Own) {
		t.add(text(w.ID), text(w.User), text(w.Scheduler), text(len(w.Hosts)), text(w.GPUs), text(endOfWork(w.Work)))
	}
	return either(t.Rows == nil, nil, []section{c.pagedTable("Work", "work", t)})
}

// workOn names the jobs and pods on a host, whose holder may be nil. Of foreign work a tenant learns only that there is some.
func (c *call) workOn(sb *model.SubBlock, host string, holder *model.Booking, asOperator bool) (names []string) {
	seen := c.State.WorkOn(host)
	for w := range seen.All {
		switch foreign := holder != nil && !c.State.TenantsOf(holder).Own(w); {
		case foreign && !asOperator:
			names = append(names, "Occupied by others' work")
		case foreign:
			names = append(names, "Foreign: "+nameOfWork(w))
		default:
			names = append(names, nameOfWork(w))
		}
	}
	if names == nil && holder.HasJobs(sb, host) {
		names = append(names, "A scheduler's jobs")
	}
	if seen != nil && seen.Closed != "" {
		names = append(names, "Closed by "+seen.Scheduler+either(asOperator, ": "+seen.Closed, ""))
	}
	return slices.Compact(names)
}
