package saved

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// Plan is what the files describe.
type Plan struct {
	Reservations []Reservation
	// Notices tells where the result will differ from the files.
	Notices []string

	now timeline.Time
}

// Reservation is one to recreate. Its consumers are named by number, as Google saved them.
type Reservation struct {
	File, Path, Zone string
	fleet.SavedReservation
}

// Read works out the reservations in the files. Where they lack a reservation's blocks or
// sub-blocks, it makes up some that add up to the figures that they do have.
func Read(files []berthv1.SavedFile, types catalog.Catalog, now timeline.Time) (*Plan, error) {
	s := snapshot{map[string]filed[gce.Reservation]{}, map[string]filed[gce.ReservationBlock]{}, map[string]filed[gce.ReservationSubBlock]{}}
	for _, file := range files {
		if err := s.read(file); err != nil {
			return nil, refusal(file.Name, err)
		}
	}
	blocksOf, errBlocks := children(s.blocks, s.reservations, "reservations describe")
	subBlocksOf, errSubBlocks := children(s.subBlocks, s.blocks, "reservations blocks list")
	if err := cmp.Or(errBlocks, errSubBlocks); err != nil {
		return nil, err
	}
	if len(s.reservations) == 0 {
		return nil, problem.New(problem.KindInvalid, "The files hold no reservation.")
	}
	plan, hosts := &Plan{now: now}, 0
	for _, path := range slices.Sorted(maps.Keys(s.reservations)) {
		saved := s.reservations[path]
		top := reservationPart(path, saved.resource)
		for _, block := range blocksOf[path] {
			part := blockPart(block, s.blocks[block].resource)
			for _, subBlock := range subBlocksOf[block] {
				part.parts = append(part.parts, subBlockPart(subBlock, s.subBlocks[subBlock].resource))
			}
			top.parts = append(top.parts, part)
		}
		if hosts += max(0, min(top.hosts, maxHosts+1)); hosts > maxHosts {
			return nil, refusal(saved.file, fmt.Errorf("the reservations come to more than the limit of %d hosts", maxHosts))
		}
		if err := plan.add(saved, top, types); err != nil {
			return nil, refusal(saved.file, fmt.Errorf("%s: %w", problem.Clip(path), err))
		}
	}
	return plan, nil
}

const maxHosts = 200_000

func (p *Plan) notef(path, format string, args ...any) {
	p.Notices = append(p.Notices, path+": "+fmt.Sprintf(format, args...))
}

func (p *Plan) add(saved filed[gce.Reservation], top *part, types catalog.Catalog) error {
	in, at := saved.resource, resourcePath.FindStringSubmatch(top.path)
	props, sharing := gce.Value(in.SpecificReservation).InstanceProperties, gce.Value(in.ShareSettings)
	switch {
	case props == nil:
		return errors.New("it has no specificReservation.instanceProperties; Berth has no TPUs")
	case top.hosts == 0:
		p.notef(top.path, "it has no hosts yet, and is left out")
		return nil
	}
	r := model.Reservation{
		Meta: record.Meta{Project: at[1], Name: at[3], ID: uint64(gce.Value(in.Id)), Created: top.created, Description: in.Description},
		ReservationSpec: model.ReservationSpec{
			Count: top.hosts, SpecificOnly: gce.Value(in.SpecificReservationRequired), Deployment: in.DeploymentType,
			Mode:    gce.Value(in.AdvancedDeploymentControl).ReservationOperationalMode,
			Sharing: model.Sharing{Shared: len(sharing.ProjectMap) > 0, Consumers: slices.Collect(maps.Keys(sharing.ProjectMap))},
		},
		Maintenance:    model.MaintenanceSettings{Scheduling: in.SchedulingType, Emergent: in.EnableEmergentMaintenance, EarlyAccess: in.EarlyAccessMaintenance},
		ServiceSharing: gce.Value(in.ReservationSharingPolicy).ServiceShareType == "ALLOW_ALL",
		DeleteAtText:   in.DeleteAtTime, Policies: in.ResourcePolicies, Protection: in.ProtectionTier,
	}
	var errs [3]error
	r.AsWritten = new(catalog.Spec)
	*r.AsWritten, errs[0] = props.Spec()
	r.Machine, errs[1] = types.Full(*r.AsWritten)
	r.Machine.Policy = gce.NameOf(cmp.Or(slices.Sorted(maps.Values(r.Policies))...))
	end, errEnd := gce.ParseTime("deleteAtTime", in.DeleteAtTime)
	if errs[2] = problem.CheckName("zone", at[2]); at[2] == "global" {
		errs[2] = errors.New("'global' is no zone")
	}
	if err := cmp.Or(cmp.Or(errs[:]...), errEnd, top.complete(0)); err != nil {
		return err
	}
	if end != 0 && end <= p.now {
		p.notef(top.path, "its delete time, %s, has passed, so it has none; to keep it, start the sandbox with an earlier --clock", end)
		end, r.DeleteAtText = 0, ""
	}
	if n := top.sum(func(rack *part) int { return rack.failed }); n != top.failed {
		p.notef(top.path, "the files disagree on its health: %d hosts are failed, as its blocks and sub-blocks say, and assuredCount follows", n)
	}
	if n := top.sum(func(rack *part) int { return rack.inUse }); n != top.inUse {
		p.notef(top.path, "the files disagree on its use: %d hosts are in use, as its blocks and sub-blocks say", n)
	}
	racks, err := p.racks(top, at[2])
	recreated := fleet.SavedReservation{Reservation: r, End: cmp.Or(end, timeline.Forever), Racks: racks}
	p.Reservations = append(p.Reservations, Reservation{saved.file, top.path, at[2], recreated})
	return err
}

func (p *Plan) racks(top *part, zoneName string) (racks []fleet.SavedSubBlock, err error) {
	seen, moved := map[string]bool{}, false
	for _, block := range top.parts {
		cluster, blockID := block.cluster, block.blockID
		for _, rack := range block.parts {
			cluster, blockID = cmp.Or(cluster, rack.cluster), cmp.Or(blockID, rack.blockID)
		}
		for _, rack := range block.parts {
			out := fleet.SavedSubBlock{
				Cluster: cmp.Or(cluster, zoneName+"-cluster"), Block: cmp.Or(blockID, madeUpID(block.path)), SubBlock: cmp.Or(rack.subBlockID, madeUpID(rack.path)),
				BlockLabel: model.Label{Number: block.number, Since: block.created}, Label: model.Label{Number: rack.number, Since: rack.created},
				Hosts: rack.hosts, Failed: rack.failed, InUse: rack.inUse, InterconnectFailed: rack.linksFailed, Pending: rack.pending, Ongoing: rack.ongoing,
			}
			if seen[out.SubBlock] {
				return nil, fmt.Errorf("two of its sub-blocks have the physical id %.80s", out.SubBlock)
			}
			seen[out.SubBlock] = true
			moved = p.schedule(&out, rack) || moved
			racks = append(racks, out)
		}
	}
	if moved {
		p.notef(top.path, "its maintenance does not fit the sandbox's clock, so it is moved: what was ongoing is so now, and what was pending is ahead")
	}
	return racks, nil
}

// schedule keeps each host's maintenance in the state that it was saved in, and reports whether that took another window.
func (p *Plan) schedule(out *fleet.SavedSubBlock, rack *part) (moved bool) {
	next := gce.Value(rack.next)
	start, _ := gce.ParseTime("", next.WindowStartTime) // a group that is scheduled independently has no window
	end, _ := gce.ParseTime("", next.WindowEndTime)
	work := model.MaintenanceTask{Type: cmp.Or(next.Type, model.Scheduled), Reasons: next.MaintenanceReasons, Window: timeline.Window{Start: start, End: end}}
	if start == 0 || end <= start {
		work.Window = timeline.Window{Start: p.now, End: p.now.Add(4 * time.Hour)}
	}
	out.OngoingTask, out.PendingTask = work, work
	out.OngoingTask.Interconnect, out.PendingTask.Interconnect = rack.linksOngoing, rack.linksPending
	if work.Window.Start > p.now || work.Window.End <= p.now {
		out.OngoingTask.Window, moved = work.Window.MoveTo(p.now), rack.ongoing > 0
	}
	if work.Window.Start <= p.now {
		out.PendingTask.Window, moved = work.Window.MoveTo(p.now.Add(7*timeline.Day)), moved || rack.pending > 0
	}
	return moved
}

func madeUpID(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}
