package zone

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/problem"
)

// swapDelay keeps a reported sub-block in its reservation for a moment. gcloud reads it
// back after the report, and fails if healing has already taken it away.
const swapDelay = time.Minute

// ReportHost fails the host of a running instance on its tenant's word.
func (tx *Tx) ReportHost(project, name, note string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "reported", Running)
	if err != nil {
		return nil, err
	}
	if err := tx.env.Rules.checkReport(in); err != nil {
		return nil, err
	}
	sb := tx.SubBlockOf(in.Host)
	if sb.Host(in.Host).Fault != nil {
		return nil, problem.New(problem.KindState, "The host of instance '%s' is already known to be faulty.", in.Name)
	}
	// Where hosts are swapped, each report earns a fresh one, so one tenant could fail the whole pool.
	if b := tx.Holders(sb)[in.Host]; (b == nil || !b.KeepsFailed) && tx.overCap(sb.Pool, 1) {
		return nil, errTooManyReports
	}
	if in.NoRestart {
		tx.halt(in, Stopped)
	}
	return in, tx.reportFaulty(Parts{Hosts: []string{in.Host}}, Fault{Note: note})
}

var errTooManyReports = problem.New(problem.KindRateLimited, "Too many hosts of this pool have been reported as faulty. An operator must confirm or repair them first.")

// ReportSubBlock fails a reservation's sub-block on its tenant's word: its
// interconnect, or else every host that the reservation has in it.
func (tx *Tx) ReportSubBlock(at Target, interconnect bool, note string) (Located, error) {
	found, err := tx.Locate(at)
	if err != nil {
		return found, err
	}
	view := found.SubBlock
	switch {
	case interconnect && view.SubBlock.Interconnect.Fault != nil, !interconnect && view.Health.Healthy == 0:
		return found, problem.New(problem.KindState, "Sub-block '%s' is already known to be faulty.", view.Name())
	case !found.View.Booking.KeepsFailed && tx.overCap(view.SubBlock.Pool, 1):
		return found, errTooManyReports
	case interconnect:
		return found, tx.reportFaulty(Parts{SubBlocks: []string{view.SubBlock.Name}}, Fault{Note: note, Repair: "FAILURE_GPU_NVLINK_SWITCH_CUSTOMER_REPORTED"})
	}
	return found, tx.reportFaulty(Parts{Hosts: view.Share.Hosts}, Fault{Note: note, Repair: "FAILURE_GPU_MULTIPLE_FAULTY_HOSTS_CUSTOMER_REPORTED", SwapAt: tx.Now.Add(swapDelay)})
}

func (tx *Tx) reportFaulty(parts Parts, fault Fault) error {
	fault.Since, fault.Source, fault.Note = tx.Now, ByTenant, problem.Clip(fault.Note)
	return tx.setHealth(parts, func(_ *SubBlock, h *Health) { *h = Health{Fault: cmp.Or(h.Fault, &fault)} })
}
