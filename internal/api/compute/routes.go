package compute

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

// Route is one method of the API.
type Route struct {
	Verb, Path string
	// Method is Google's name for it.
	Method     string
	Permission string
	handler    handler
}

// Operates reports whether the route answers with a new operation.
func (rt Route) Operates() bool {
	return rt.Verb != http.MethodGet && !strings.HasSuffix(rt.Path, "/wait") && rt.handler.response == reflect.TypeFor[gce.Operation]()
}

// Changes reports whether the route changes anything.
func (rt Route) Changes() bool { return rt.Operates() || strings.HasSuffix(rt.Path, "/setIamPolicy") }

// customVerb returns the end of the path, such as /resize, if it is no part of the resource's own. A refusal leaves it out.
func (rt Route) customVerb() string {
	_, below, _ := strings.Cut(rt.Path, "{name}")
	reads := rt.Verb == http.MethodGet && !strings.HasSuffix(rt.Path, "Policy") && strings.Count(below, "/") != 1
	if last := gce.NameOf(rt.Path); !reads && !strings.HasSuffix(rt.Method, ".insert") && last[0] != '{' {
		return "/" + last
	}
	return ""
}

// Methods tells, for each method that is served, whether it answers with a new operation.
func Methods() map[string]bool {
	methods := map[string]bool{}
	for _, rt := range append(Routes(), ResourceManager) {
		methods[rt.Method] = rt.Operates()
	}
	return methods
}

// ResourceManager is the one method of that API that Terraform needs, served under /v1.
var ResourceManager = Route{
	Verb:       http.MethodGet,
	Path:       "projects/{project}",
	Method:     "cloudresourcemanager.projects.get",
	Permission: "resourcemanager.projects.get",
	handler:    serve(getManagedProject),
}

// same, as a route's permission, means that it has the method's name.
const same = ""

// Routes returns the methods served under each version of /compute.
func Routes() []Route {
	const (
		get, post, put, patch, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete

		project        = "projects/{project}"
		zone           = project + "/zones/{zone}"
		region         = project + "/regions/{region}"
		oneReservation = zone + "/reservations/{reservation}"
		block          = oneReservation + "/reservationBlocks/{block}"
		subBlock       = block + "/reservationSubBlocks/{subBlock}"
		oneRequest     = zone + "/futureReservations/{name}"
		oneInstance    = zone + "/instances/{name}"
	)
	routes := []Route{
		{post, zone + "/reservations", "reservations.insert", "reservations.create", serveResource(insertReservation)},
		{get, zone + "/reservations", "reservations.list", same, listOf(reservations)},
		{get, project + "/aggregated/reservations", "reservations.aggregatedList", "reservations.list", aggregateOf(reservations)},
		{get, oneReservation, "reservations.get", same, serve(getReservation).withETag(etag.Reservation)},
		{patch, oneReservation, "reservations.update", same, serveResource(updateReservation).withETag(etag.Reservation)},
		{del, oneReservation, "reservations.delete", same, serveDecision(changeReservation, request.DeleteReservation).withETag(etag.Reservation)},
		{post, oneReservation + "/resize", "reservations.resize", same, serveBody(resizeReservation).withETag(etag.Reservation)},
		// Terraform leaves /resize off when it has also changed the sharing.
		{post, oneReservation, "reservations.resize", same, serveBody(resizeReservation).withETag(etag.Reservation)},
		{post, oneReservation + "/performMaintenance", "reservations.performMaintenance", same, serveBody(performMaintenance).withETag(etag.Reservation)},
		{get, oneReservation + "/getIamPolicy", "reservations.getIamPolicy", same, serve(getPolicy)},
		{post, oneReservation + "/setIamPolicy", "reservations.setIamPolicy", same, serveBody(setPolicy).withETag(etag.Reservation)},
		{post, oneReservation + "/testIamPermissions", "reservations.testIamPermissions", "reservations.list", serveBody(testPermissions)},

		{get, oneReservation + "/reservationBlocks", "reservationBlocks.list", same, listOf(blocks)},
		{get, block, "reservationBlocks.get", same, serve(getBlock)},
		{post, block + "/performMaintenance", "reservationBlocks.performMaintenance", same, serveBody(performMaintenance)},
		{get, block + "/getIamPolicy", "reservationBlocks.getIamPolicy", same, serve(getPolicy)},
		{post, block + "/setIamPolicy", "reservationBlocks.setIamPolicy", same, serveBody(setPolicy)},
		{post, block + "/testIamPermissions", "reservationBlocks.testIamPermissions", "reservationBlocks.list", serveBody(testPermissions)},

		{get, block + "/reservationSubBlocks", "reservationSubBlocks.list", same, listOf(subBlocks)},
		{get, subBlock, "reservationSubBlocks.get", same, serve(getSubBlock)},
		{post, subBlock + "/performMaintenance", "reservationSubBlocks.performMaintenance", same, serveBody(performMaintenance)},
		{post, subBlock + "/reportFaulty", "reservationSubBlocks.reportFaulty", same, serveBody(reportSubBlock)},
		{get, subBlock + "/getIamPolicy", "reservationSubBlocks.getIamPolicy", same, serve(getPolicy)},
		{post, subBlock + "/setIamPolicy", "reservationSubBlocks.setIamPolicy", same, serveBody(setPolicy)},
		{post, subBlock + "/testIamPermissions", "reservationSubBlocks.testIamPermissions", "reservationSubBlocks.list", serveBody(testPermissions)},

		{post, zone + "/futureReservations", "futureReservations.insert", "futureReservations.create", serve(insertRequest)},
		{get, zone + "/futureReservations", "futureReservations.list", same, listOf(requests)},
		{get, project + "/aggregated/futureReservations", "futureReservations.aggregatedList", "futureReservations.list", aggregateOf(requests)},
		{get, oneRequest, "futureReservations.get", same, serve(getRequest).withETag(etag.Request)},
		{patch, oneRequest, "futureReservations.update", same, serveResource(updateRequest).withETag(etag.Request)},
		{post, oneRequest + "/cancel", "futureReservations.cancel", same, serveDecision(changeRequest, request.Cancel).withETag(etag.Request)},
		{del, oneRequest, "futureReservations.delete", same, serveDecision(changeRequest, request.Delete).withETag(etag.Request)},
		{post, region + "/advice/calendarMode", "advice.calendarMode", same, serveBody(adviseCalendar)},

		{post, zone + "/instances", "instances.insert", "instances.create", serve(insertInstance)},
		{post, zone + "/instances/bulkInsert", "instances.bulkInsert", "instances.create", serve(bulkInsert)},
		{post, region + "/instances/bulkInsert", "regionInstances.bulkInsert", "instances.create", serve(bulkInsert)},
		{get, zone + "/instances", "instances.list", same, listOf(instances)},
		{get, project + "/aggregated/instances", "instances.aggregatedList", "instances.list", aggregateOf(instances)},
		{get, oneInstance, "instances.get", same, serve(getInstance)},
		{del, oneInstance, "instances.delete", same, serve(deleteInstance)},
		{post, oneInstance + "/stop", "instances.stop", same, serveDecision(changeInstance, instance.Stop)},
		{post, oneInstance + "/start", "instances.start", same, serve(startInstance)},
		{post, oneInstance + "/suspend", "instances.suspend", same, serveDecision(changeInstance, instance.Suspend)},
		{post, oneInstance + "/resume", "instances.resume", same, serve(resumeInstance)},
		{post, oneInstance + "/setDeletionProtection", "instances.setDeletionProtection", same, serve(protectInstance)},
		{post, oneInstance + "/performMaintenance", "instances.performMaintenance", same, serveDecision(changeInstance, fleet.MaintainInstance)},
		{post, oneInstance + "/reportHostAsFaulty", "instances.reportHostAsFaulty", "instances.update", serveBody(reportHost)},
		{put, oneInstance, "instances.update", same, serve(updateInstance)},
		{post, oneInstance + "/setLabels", "instances.setLabels", same, serveGuestEdit(setLabels)},
		{post, oneInstance + "/setMetadata", "instances.setMetadata", same, serveGuestEdit(setMetadata)},
		{post, oneInstance + "/setTags", "instances.setTags", same, serveGuestEdit(setTags)},
		{post, oneInstance + "/setServiceAccount", "instances.setServiceAccount", same, serveGuestEdit(setServiceAccount)},
		{post, oneInstance + "/setScheduling", "instances.setScheduling", same, serveEdit(editMachine, setScheduling)},
		{post, oneInstance + "/setMachineType", "instances.setMachineType", same, serveBody(setMachineType)},
		{post, oneInstance + "/setMachineResources", "instances.setMachineResources", same, serveEdit(editMachine, setMachineResources)},
		{post, oneInstance + "/setMinCpuPlatform", "instances.setMinCpuPlatform", same, serveEdit(editMachine, setMinCPUPlatform)},
		{post, oneInstance + "/addResourcePolicies", "instances.addResourcePolicies", same, serveEdit(editMachine, addPolicies)},
		{post, oneInstance + "/removeResourcePolicies", "instances.removeResourcePolicies", same, serveEdit(editMachine, removePolicies)},
		{post, oneInstance + "/reset", "instances.reset", same, serveDecision(changeInstance, instance.Reset)},
		{post, oneInstance + "/simulateMaintenanceEvent", "instances.simulateMaintenanceEvent", same, serve(simulateMaintenance)},

		{get, project + "/aggregated/instanceTemplates", "instanceTemplates.aggregatedList", "instanceTemplates.list", aggregateOf(templates)},
		{post, project + "/global/instanceTemplates", "instanceTemplates.insert", "instanceTemplates.create", serveResource(insertTemplate)},
		{get, project + "/global/instanceTemplates", "instanceTemplates.list", same, listOf(templates)},
		{get, project + "/global/instanceTemplates/{name}", "instanceTemplates.get", same, serve(getTemplate)},
		{del, project + "/global/instanceTemplates/{name}", "instanceTemplates.delete", same, serve(deleteTemplate)},
		{post, region + "/instanceTemplates", "regionInstanceTemplates.insert", "instanceTemplates.create", serveResource(insertTemplate)},
		{get, region + "/instanceTemplates", "regionInstanceTemplates.list", "instanceTemplates.list", listOf(templates)},
		{get, region + "/instanceTemplates/{name}", "regionInstanceTemplates.get", "instanceTemplates.get", serve(getTemplate)},
		{del, region + "/instanceTemplates/{name}", "regionInstanceTemplates.delete", "instanceTemplates.delete", serve(deleteTemplate)},

		{get, project + "/aggregated/operations", "globalOperations.aggregatedList", "globalOperations.list", aggregateOf(operations)},
		{get, project + "/global/operations", "globalOperations.list", same, listOf(operations)},
		{get, project + "/global/operations/{name}", "globalOperations.get", same, serve(getOperation)},
		{post, project + "/global/operations/{name}/wait", "globalOperations.wait", "globalOperations.get", serve(getOperation)},
		{get, region + "/operations", "regionOperations.list", same, listOf(operations)},
		{get, region + "/operations/{name}", "regionOperations.get", same, serve(getOperation)},
		{post, region + "/operations/{name}/wait", "regionOperations.wait", "regionOperations.get", serve(getOperation)},
		{get, zone + "/operations", "zoneOperations.list", same, listOf(operations)},
		{get, zone + "/operations/{name}", "zoneOperations.get", same, serve(getOperation)},
		{post, zone + "/operations/{name}/wait", "zoneOperations.wait", "zoneOperations.get", serve(awaitOperation)},

		{get, project, "projects.get", same, serve(getProject)},
		{get, project + "/zones", "zones.list", same, listOf(zones)},
		{get, project + "/zones/{name}", "zones.get", same, serve(zones.find)},
		{get, project + "/regions", "regions.list", same, listOf(regions)},
		{get, project + "/regions/{name}", "regions.get", same, serve(regions.find)},
		{get, zone + "/machineTypes", "machineTypes.list", same, listOf(machineTypes)},
		{get, zone + "/machineTypes/{name}", "machineTypes.get", same, serve(getMachineType)},
		{get, project + "/aggregated/machineTypes", "machineTypes.aggregatedList", "machineTypes.list", aggregateOf(machineTypes)},
		{get, zone + "/acceleratorTypes", "acceleratorTypes.list", same, listOf(acceleratorTypes)},
		{get, zone + "/acceleratorTypes/{name}", "acceleratorTypes.get", same, serve(acceleratorTypes.find)},
		{get, project + "/aggregated/acceleratorTypes", "acceleratorTypes.aggregatedList", "acceleratorTypes.list", aggregateOf(acceleratorTypes)},
		{get, "projects/{owner}/global/images/{name}", "images.get", control.SignedIn, serve(getImage)},
		{get, "projects/{owner}/global/images/family/{family}", "images.getFromFamily", control.SignedIn, serve(getImage)},
	}
	routes = slices.Concat(routes, storedRoutes(), groupRoutes())
	for i := range routes {
		rt := &routes[i]
		rt.Method = "compute." + rt.Method
		switch rt.Permission {
		case same:
			rt.Permission = rt.Method
		case control.SignedIn:
		default:
			rt.Permission = "compute." + rt.Permission
		}
	}
	return routes
}
