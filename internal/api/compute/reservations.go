package compute

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/gce"
)

var reservations = collection[gce.Reservation]{
	name: "reservations", kind: "reservationList", aggregateKind: "reservationAggregatedList",
	entries: zonal((*zone.State).Reservations, (*call).reservation),
}

func getReservation(c *call) (*gce.Reservation, error) {
	r, err := c.State.Reservation(c.Project.ID, c.Target.Reservation)
	if err := cmp.Or(err, c.ifMatch.Check(c.State)); err != nil {
		return nil, err
	}
	etag.Set(c.w, view.ReservationVersion(c.State, r))
	return c.reservation(c.State, r), nil
}

func insertReservation(c *call) (*gce.Operation, error) {
	body, err := readBody[gce.Reservation](c, "resource")
	if err != nil {
		return nil, err
	}
	r, err := c.readReservation(body)
	if err != nil {
		return nil, err
	}
	expiry, err := readExpiry(body)
	if err != nil {
		return nil, err
	}
	return change(c, "insert", "reservations", body.Name, func(tx *zone.Tx) (*model.Reservation, error) { return tx.Reserve(r, *expiry) })
}

func (c *call) readReservation(body *gce.Reservation) (r model.Reservation, err error) {
	sku := gce.Value(body.SpecificReservation)
	r = model.Reservation{
		Meta: record.Meta{Project: c.Project.ID, Name: body.Name, Description: body.Description},
		ReservationSpec: model.ReservationSpec{
			Count: whole(sku.Count), SpecificOnly: gce.Value(body.SpecificReservationRequired), Deployment: body.DeploymentType,
			Mode: gce.Value(body.AdvancedDeploymentControl).ReservationOperationalMode,
		},
		Maintenance:    model.MaintenanceSettings{Scheduling: body.SchedulingType, Emergent: body.EnableEmergentMaintenance, EarlyAccess: body.EarlyAccessMaintenance},
		ServiceSharing: gce.Value(body.ReservationSharingPolicy).ServiceShareType == "ALLOW_ALL",
		Policies:       body.ResourcePolicies,
		Protection:     body.ProtectionTier,
	}
	if err := cmp.Or(
		problem.CheckName("resource.name", body.Name), c.checkZone(body.Zone),
		refuseUnsupported("resource", body, "aggregateReservation", "commitment", "confidentialComputeType", "params.resourceManagerTags"),
		c.readMachine(&r.ReservationSpec, "resource.specificReservation", sku.InstanceProperties, sku.SourceInstanceTemplate),
	); err != nil {
		return r, err
	}
	if body.ReservationMode == "CALENDAR" {
		return r, problem.Invalid("resource.reservationMode", body.ReservationMode, "Calendar mode belongs to future reservations.")
	}
	if len(r.Policies) > 0 {
		if r.Full.Policy, err = onePolicy(slices.Collect(maps.Values(r.Policies))); err != nil {
			return r, problem.Within("resource", err)
		}
	}
	if err := c.ensureProjects(projectsIn(body.ShareSettings)); err != nil {
		return r, err
	}
	r.Sharing, err = c.readSharing(body.ShareSettings)
	return r, err
}

func onePolicy(refs []string) (string, error) {
	if len(refs) > 1 {
		return "", problem.Invalid("resourcePolicies", len(refs), "Berth supports one placement policy.")
	}
	return gce.NameOf(cmp.Or(refs...)), nil
}

func readExpiry(body *gce.Reservation) (*zone.Expiry, error) {
	at, errAt := gce.ParseTime("resource.deleteAtTime", body.DeleteAtTime)
	after, errAfter := body.DeleteAfterDuration.Std("resource.deleteAfterDuration")
	expiry := &zone.Expiry{At: at, After: after}
	if strings.Contains(body.DeleteAtTime, "T") {
		expiry.Text = body.DeleteAtTime
	}
	return expiry, cmp.Or(errAt, errAfter)
}

func resizeReservation(c *call) (*gce.Operation, error) {
	// Terraform's malformed resize repeats a change of sharing that it has already made.
	body, err := readBody[struct {
		Count   *gce.Int64         `json:"specificSkuCount"`
		Name    string             `json:"name"`
		Zone    string             `json:"zone"`
		Sharing *gce.ShareSettings `json:"shareSettings"`
	}](c, "")
	if err != nil {
		return nil, err
	}
	if err := c.checkZone(body.Zone); err != nil {
		return nil, err
	}
	if body.Sharing != nil && strings.HasSuffix(c.r.Pattern, "/resize") {
		return nil, problem.Invalid("shareSettings", "", "A resize changes only the count.")
	}
	return c.changeReservation("resize", func(tx *zone.Tx, project, name string) (*model.Reservation, error) {
		return tx.Resize(project, name, whole(body.Count))
	})
}

func deleteReservation(c *call) (*gce.Operation, error) {
	return c.changeReservation("delete", (*zone.Tx).DeleteReservation)
}

func (c *call) changeReservation(opType string, decide func(tx *zone.Tx, project, name string) (*model.Reservation, error)) (*gce.Operation, error) {
	return change(c, opType, "reservations", c.Target.Reservation, func(tx *zone.Tx) (*model.Reservation, error) {
		return decide(tx, c.Project.ID, c.Target.Reservation)
	})
}

func updateReservation(c *call) (*gce.Operation, error) {
	body, err := readBody[gce.Reservation](c, "resource")
	if err != nil {
		return nil, err
	}
	edit, err := c.readEdit(body)
	if err != nil {
		return nil, err
	}
	return c.changeReservation("compute.allocations.update", func(tx *zone.Tx, project, name string) (*model.Reservation, error) {
		return tx.UpdateReservation(project, name, edit)
	})
}

// maskPaths returns the fields that an update names, in camelCase.
func (c *call) maskPaths() (paths []string) {
	for _, value := range slices.Concat(c.query["paths"], c.query["updateMask"]) {
		// Terraform joins two paths with a second "?paths=".
		for path := range strings.SplitSeq(strings.ReplaceAll(value, "?paths=", ","), ",") {
			if path = gce.CamelCase(strings.TrimSpace(path)); path != "" {
				paths = append(paths, strings.Replace(path, "shareSetting.", "shareSettings.", 1))
			}
		}
	}
	return paths
}

// sharedProject returns the project in a path such as shareSettings.projectMap.PROJECT.
func sharedProject(path string) (string, bool) {
	for _, prefix := range []string{"shareSettings.projectMap.", "shareSettings.projects."} {
		if project, ok := strings.CutPrefix(path, prefix); ok {
			return project, true
		}
	}
	return "", false
}

// readEdit obeys the paths: a field that is named and absent from the body is cleared.
func (c *call) readEdit(body *gce.Reservation) (edit zone.ReservationEdit, err error) {
	paths := c.maskPaths()
	if len(paths) == 0 {
		return edit, problem.Invalid("paths", "", "Name the fields to change, in paths or updateMask.")
	}
	var present model.Sharing
	if r, err := c.State.Reservation(c.Project.ID, c.Target.Reservation); err == nil {
		present = r.Sharing
	}
	sharing, named, err := c.readMaskedSharing(body.ShareSettings, paths, present)
	if err != nil {
		return edit, err
	}
	for _, consumer := range named {
		if slices.Contains(sharing.Consumers, consumer) {
			edit.AddConsumers = append(edit.AddConsumers, consumer)
		} else {
			edit.RemoveConsumers = append(edit.RemoveConsumers, consumer)
		}
	}
	var expiry gce.Reservation
	for _, path := range paths {
		switch path {
		case "deleteAtTime":
			edit.Expiry, expiry.DeleteAtTime = &zone.Expiry{}, body.DeleteAtTime
		case "deleteAfterDuration", "deleteAfterDuration.seconds", "deleteAfterDuration.nanos":
			edit.Expiry, expiry.DeleteAfterDuration = &zone.Expiry{}, body.DeleteAfterDuration
		case "shareSettings":
			edit.Shared, edit.ClearConsumers, edit.AddConsumers = &sharing.Shared, true, sharing.Consumers
		case "shareSettings.projectMap", "shareSettings.projects":
			edit.ClearConsumers, edit.AddConsumers = true, sharing.Consumers
		case "shareSettings.shareType":
			edit.Shared = &sharing.Shared
		case "reservationSharingPolicy", "reservationSharingPolicy.serviceShareType":
			edit.ServiceSharing = new(gce.Value(body.ReservationSharingPolicy).ServiceShareType == "ALLOW_ALL")
		case "enableEmergentMaintenance":
			edit.Emergent = new(gce.Value(body.EnableEmergentMaintenance))
		case "schedulingType":
			edit.Scheduling = &body.SchedulingType
		case "earlyAccessMaintenance":
			edit.EarlyAccess = &body.EarlyAccessMaintenance
		case "specificReservation.count":
			return edit, problem.Invalid("paths", path, "The count is changed with the resize method.")
		default:
			if _, ok := sharedProject(path); !ok {
				return edit, problem.Invalid("paths", path, "This property cannot be modified. To change it, create a replacement reservation, then delete this one.")
			}
		}
	}
	if edit.Expiry != nil {
		edit.Expiry, err = readExpiry(&expiry)
	}
	return edit, err
}

// readMaskedSharing returns the body's sharing, and the ids of the projects that the paths name one by one.
func (c *call) readMaskedSharing(settings *gce.ShareSettings, paths []string, present model.Sharing) (sharing model.Sharing, named []string, err error) {
	if !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "shareSettings") }) {
		return sharing, nil, nil
	}
	for _, path := range paths {
		if project, ok := sharedProject(path); ok {
			named = append(named, project)
		}
	}
	if err := cmp.Or(c.ensureProjects(named), c.ensureProjects(projectsIn(settings))); err != nil {
		return sharing, nil, err
	}
	if sharing, err = c.readSharing(settings); err != nil {
		return sharing, nil, err
	}
	for i, ref := range named {
		if named[i], err = c.namedConsumer(ref, present); err != nil {
			return sharing, nil, err
		}
	}
	return sharing, named, nil
}

// namedConsumer returns the id of a project that a path names. One that is a consumer at present can be
// taken off even if it has been deleted, or made again in another organization.
func (c *call) namedConsumer(ref string, present model.Sharing) (string, error) {
	id := ref
	if p := c.World.Global.Project(ref); p != nil {
		id = p.ID
	}
	if slices.Contains(present.Consumers, id) {
		return id, nil
	}
	return c.World.Global.Consumer(c.Project, ref)
}

func (c *call) reservation(z *zone.State, r *model.Reservation) *gce.Reservation {
	v := view.Of(z, r)
	out := &gce.Reservation{
		Kind: "compute#reservation", Id: id(r.ID), Name: r.Name, Description: r.Description, Status: "READY",
		CreationTimestamp: gce.Timestamp(r.Created), Zone: c.projectLink("zones/" + z.Name), SelfLink: c.Link(z.Path(r.Project, "reservations", r.Name)),
		SpecificReservation: &gce.AllocationSpecificSKUReservation{
			Count: count(0), InUseCount: count(v.InUse), AssuredCount: count(v.Assured), InstanceProperties: propertiesOf(r.Shown()),
		},
		SpecificReservationRequired: &r.SpecificOnly, ShareSettings: c.shareSettings(r.Sharing),
		ReservationSharingPolicy:  &gce.AllocationReservationSharingPolicy{ServiceShareType: "DISALLOW_ALL"},
		AdvancedDeploymentControl: &gce.ReservationAdvancedDeploymentControl{ReservationOperationalMode: model.HighlyAvailable},
		DeploymentType:            r.Deployment, DeleteAtTime: r.DeleteAtText, ResourcePolicies: r.Policies, ProtectionTier: r.Protection,
		SchedulingType: r.Maintenance.Scheduling, EnableEmergentMaintenance: r.Maintenance.Emergent, EarlyAccessMaintenance: r.Maintenance.EarlyAccess,
		ResourceStatus: &gce.AllocationResourceStatus{
			ReservationBlockCount:  new(len(v.Blocks)),
			ReservationMaintenance: groupMaintenance(r, v.Maintenance, false),
			HealthInfo:             &gce.AllocationResourceStatusHealthInfo{HealthStatus: healthStatus(v.Status), HealthyBlockCount: new(v.Health.Healthy), DegradedBlockCount: new(v.Health.Degraded)},
			SpecificSkuAllocation:  skuAllocation(z, r),
		},
	}
	if v.Booking.Stage == model.Started {
		out.SpecificReservation.Count = count(r.Count)
	}
	if out.DeleteAtTime == "" {
		out.DeleteAtTime = gce.UTC(v.Booking.Window.End)
	}
	if v.Booking.KeepsFailed {
		out.AdvancedDeploymentControl.ReservationOperationalMode = model.AllCapacity
	}
	if r.ServiceSharing {
		out.ReservationSharingPolicy.ServiceShareType = "ALLOW_ALL"
	}
	if r.Deployment == model.Dense {
		out.SchedulingType, out.EnableEmergentMaintenance = cmp.Or(r.Maintenance.Scheduling, model.Grouped), new(r.Maintenance.IsEmergent())
	}
	if r.Template != nil {
		out.SpecificReservation.SourceInstanceTemplate = c.Link(r.Template.Path)
	}
	if c.Version == gce.Beta && r.Origin != nil && r.Origin.Calendar {
		out.ReservationMode = "CALENDAR"
	}
	return out
}

func skuAllocation(z *zone.State, r *model.Reservation) *gce.AllocationResourceStatusSpecificSKUAllocation {
	byService := z.Utilizations(r)
	if r.Template == nil && byService == nil {
		return nil
	}
	out := &gce.AllocationResourceStatusSpecificSKUAllocation{Utilizations: map[string]gce.Int64{}}
	for service, n := range byService {
		out.Utilizations[service] = gce.Int64(n)
	}
	if r.Template != nil {
		out.SourceInstanceTemplateId = strconv.FormatUint(r.Template.ID, 10)
	}
	return out
}
