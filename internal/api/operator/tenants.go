package operator

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// changeGlobal runs a decision in the global scope, and renders what it returns.
func changeGlobal[R, Out any](c *call, render func(R) Out, decide func(*global.Tx) (R, error)) (out Out, err error) {
	err = c.ChangeGlobal(c.r.Context(), func(tx *global.Tx) error {
		r, err := decide(tx)
		if err == nil {
			out = render(r)
		}
		return err
	})
	return out, err
}

func listOrganizations(c *call, _ *berthv1.Empty) (iter.Seq[berthv1.Organization], error) {
	return convertEach(c.World.Global.Organizations(), organization), nil
}

func createOrganization(c *call, in *berthv1.Organization) (berthv1.Organization, error) {
	return changeGlobal(c, organization, func(tx *global.Tx) (*global.Organization, error) { return tx.CreateOrganization(in.Name) })
}

func organization(o *global.Organization) berthv1.Organization {
	out := berthv1.Organization{Name: o.Name, Number: strconv.FormatUint(o.Number, 10)}
	if !o.Limits.IsZero() {
		out.Limits = &berthv1.SharedLimits{Hosts: o.Limits.Hosts, MonthlyGPUHours: o.Limits.MonthlyGPUHours}
	}
	return out
}

// setOrganizationLimits holds every zone, as setLimits does.
func setOrganizationLimits(c *call, in *berthv1.SharedLimits) (out berthv1.Organization, err error) {
	name := c.r.PathValue("organization")
	_, err = c.changeEverywhere(func(tx *control.Tx) error {
		o := tx.Global.Organization(name)
		if o == nil {
			return problem.NotFound("organizations/" + name)
		}
		limits, _ := changedLimits(o.Limits, &berthv1.Limits{Hosts: in.Hosts, MonthlyGPUHours: in.MonthlyGPUHours}) // only a duration can be wrong
		o, err := tx.Global.SetOrganizationLimits(name, limits.Hosts, limits.MonthlyGPUHours)
		if err != nil {
			return err
		}
		for _, z := range tx.Zones {
			zone.LimitsChanged(z, slices.Collect(tx.Global.ProjectsIn(name))...)
		}
		out = organization(o)
		return nil
	})
	return out, err
}

func moveProject(c *call, in *berthv1.ProjectMove) (out berthv1.Project, err error) {
	_, err = c.changeEverywhere(func(tx *control.Tx) error {
		concerned := slices.Collect(tx.Global.ProjectsIn(c.Project.Organization))
		p, err := tx.Global.MoveProject(c.Project.ID, in.Organization, c.World.StoredZones())
		if err != nil {
			return err
		}
		for _, z := range tx.Zones {
			zone.MoveProject(z, p.ID, c.Project.Organization, p.Organization)
			zone.LimitsChanged(z, concerned...)
		}
		out = project(p)
		return nil
	})
	return out, err
}

func closeProject(c *call, in *berthv1.Closing) (out berthv1.Closed, err error) {
	if err := c.Require(operatesBookings); err != nil {
		return out, err
	}
	_, err = c.changeEverywhere(func(tx *control.Tx) error {
		out = berthv1.Closed{Resources: append([]string{}, tx.Global.ReferencesTo(c.Project.ID, c.World.StoredZones())...)}
		out.Digest = strconv.FormatUint(record.DerivedID(c.Project.Number, strings.Join(out.Resources, " ")), 36)
		if !c.DryRun && in.Digest != out.Digest {
			return problem.New(problem.KindConflict, "That is not the digest of what project %s holds now. Look at a dry run, and give its digest.", c.Project.ID)
		}
		err := tx.Global.CloseProject(c.Project, tx.Zones)
		for _, z := range tx.Zones {
			out.Warnings = append(out.Warnings, z.Warnings...)
		}
		return err
	})
	return out, err
}

func listProjects(c *call, _ *berthv1.Empty) (iter.Seq[berthv1.Project], error) {
	return listOf(c.World.Global.VisibleProjects(c.Caller), project), nil
}

func createProject(c *call, in *berthv1.NewProject) (berthv1.Project, error) {
	return changeGlobal(c, project, func(tx *global.Tx) (*global.Project, error) { return tx.CreateProject(in.ProjectID, in.Organization) })
}

func getProject(c *call, _ *berthv1.Empty) (berthv1.Project, error) { return project(c.Project), nil }

func deleteProject(c *call, _ *berthv1.Empty) (berthv1.Empty, error) {
	return c.changeEverywhere(func(tx *control.Tx) error {
		for _, z := range tx.Zones {
			zone.ForgetProject(z, c.Project.ID, c.Project.Organization)
		}
		return tx.Global.DeleteProject(c.Project, c.World.StoredZones())
	})
}

// changeEverywhere runs a decision that must see every zone standing still.
func (c *call) changeEverywhere(decide func(*control.Tx) error) (berthv1.Empty, error) {
	_, err := c.Write(c.r.Context(), control.Command{Global: true, EveryZone: true, Decide: decide})
	return berthv1.Empty{}, err
}

// setLimits holds every zone, so that none grants under the old limits once it has returned, and those who wait meet the new ones.
func setLimits(c *call, in *berthv1.Limits) (out berthv1.Project, err error) {
	_, err = c.changeEverywhere(func(tx *control.Tx) error {
		limits, err := changedLimits(c.Project.Limits, in)
		if err != nil {
			return err
		}
		p, err := tx.Global.SetLimits(c.Project.ID, limits)
		if err != nil {
			return err
		}
		for _, z := range tx.Zones {
			zone.LimitsChanged(z, p.ID)
		}
		out = project(p)
		return nil
	})
	return out, err
}

func changedLimits(limits state.Limits, in *berthv1.Limits) (state.Limits, error) {
	hosts := map[string]int{}
	maps.Copy(hosts, limits.Hosts)
	maps.Copy(hosts, in.Hosts)
	maps.DeleteFunc(hosts, func(_ string, n int) bool { return n == berthv1.NoLimit })
	if limits.Hosts = hosts; len(hosts) == 0 {
		limits.Hosts = nil
	}
	readInt(&limits.AutoApprove, in.AutoApproveHosts)
	readLimit(&limits.MonthlyGPUHours, in.MonthlyGPUHours)
	readLimit(&limits.HostsPerPerson, in.HostsPerPerson)
	readLimit(&limits.ReviewAbove, in.ReviewAboveHosts)
	err := cmp.Or(readDuration(&limits.Longest, "longestBooking", in.LongestBooking), readOptional(&limits.LendNotice, "lendNotice", in.LendNotice, berthv1.Off))
	return limits, err
}

func readLimit(to **int, from *int) {
	switch {
	case from == nil:
	case *from == berthv1.NoLimit:
		*to = nil
	default:
		*to = from
	}
}

func project(p *global.Project) berthv1.Project {
	out := berthv1.Project{
		ProjectID: p.ID, ProjectNumber: strconv.FormatUint(p.Number, 10), Organization: p.Organization, CreateTime: gce.UTC(p.Created),
		Limits: berthv1.Limits{
			Hosts: p.Limits.Hosts, AutoApproveHosts: &p.Limits.AutoApprove,
			MonthlyGPUHours: p.Limits.MonthlyGPUHours, ReviewAboveHosts: p.Limits.ReviewAbove, HostsPerPerson: p.Limits.HostsPerPerson,
		},
	}
	if p.Limits.LendNotice != nil {
		out.Limits.LendNotice = timeline.FormatDuration(*p.Limits.LendNotice)
	}
	if p.Limits.Longest > 0 {
		out.Limits.LongestBooking = timeline.FormatDuration(p.Limits.Longest)
	}
	return out
}
