package compute

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/etag"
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
		get, post, patch, del = http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete

		project     = "projects/{project}"
		zone        = project + "/zones/{zone}"
		region      = project + "/regions/{region}"
		reservation = zone + "/reservations/{reservation}"
		block       = reservation + "/reservationBlocks/{block}"
		subBlock    = block + "/reservationSubBlocks/{subBlock}"
		request     = zone + "/futureReservations/{name}"
		instance    = zone + "/instances/{name}"
	)
	routes := []Route{
		{post, zone + "/reservations", "reservations.insert", "reservations.create", serve(insertReservation)},
		{get, zone + "/reservations", "reservations.list", same, listOf(reservations)},
		{get, project + "/aggregated/reservations", "reservations.aggregatedList", "reservations.list", aggregateOf(reservations)},
		{get, reservation, "reservations.get", same, serve(getReservation).withETag(etag.Reservation)},
		{patch, reservation, "reservations.update", same, serve(updateReservation).withETag(etag.Reservation)},
		{del, reservation, "reservations.delete", same, serve(deleteReservation).withETag(etag.Reservation)},
		{post, reservation + "/resize", "reservations.resize", same, serve(resizeReservation).withETag(etag.Reservation)},
		// Terraform leaves /resize off when it has also changed the sharing.
		{post, reservation, "reservations.resize", same, serve(resizeReservation).withETag(etag.Reservation)},
		{post, reservation + "/performMaintenance", "reservations.performMaintenance", same, serve(performMaintenance).withETag(etag.Reservation)},
		{get, reservation + "/getIamPolicy", "reservations.getIamPolicy", same, serve(getPolicy)},
		{post, reservation + "/setIamPolicy", "reservations.setIamPolicy", same, serve(setPolicy).withETag(etag.Reservation)},
		{post, reservation + "/testIamPermissions", "reservations.testIamPermissions", "reservations.list", serve(testPermissions)},

		{get, reservation + "/reservationBlocks", "reservationBlocks.list", same, listOf(blocks)},
		{get, block, "reservationBlocks.get", same, serve(getBlock)},
		{post, block + "/performMaintenance", "reservationBlocks.performMaintenance", same, serve(performMaintenance)},
		{get, block + "/getIamPolicy", "reservationBlocks.getIamPolicy", same, serve(getPolicy)},
		{post, block + "/setIamPolicy", "reservationBlocks.setIamPolicy", same, serve(setPolicy)},
		{post, block + "/testIamPermissions", "reservationBlocks.testIamPermissions", "reservationBlocks.list", serve(testPermissions)},

		{get, block + "/reservationSubBlocks", "reservationSubBlocks.list", same, listOf(subBlocks)},
		{get, subBlock, "reservationSubBlocks.get", same, serve(getSubBlock)},
		{post, subBlock + "/performMaintenance", "reservationSubBlocks.performMaintenance", same, serve(performMaintenance)},
		{post, subBlock + "/reportFaulty", "reservationSubBlocks.reportFaulty", same, serve(reportSubBlock)},
		{get, subBlock + "/getIamPolicy", "reservationSubBlocks.getIamPolicy", same, serve(getPolicy)},
		{post, subBlock + "/setIamPolicy", "reservationSubBlocks.setIamPolicy", same, serve(setPolicy)},
		{post, subBlock + "/testIamPermissions", "reservationSubBlocks.testIamPermissions", "reservationSubBlocks.list", serve(testPermissions)},

		{post, zone + "/futureReservations", "futureReservations.insert", "futureReservations.create", serve(insertRequest)},
		{get, zone + "/futureReservations", "futureReservations.list", same, listOf(requests)},
		{get, project + "/aggregated/futureReservations", "futureReservations.aggregatedList", "futureReservations.list", aggregateOf(requests)},
		{get, request, "futureReservations.get", same, serve(getRequest).withETag(etag.Request)},
		{patch, request, "futureReservations.update", same, serve(updateRequest).withETag(etag.Request)},
		{post, request + "/cancel", "futureReservations.cancel", same, serve(cancelRequest).withETag(etag.Request)},
		{del, request, "futureReservations.delete", same, serve(deleteRequest).withETag(etag.Request)},
		{post, region + "/advice/calendarMode", "advice.calendarMode", same, serve(adviseCalendar)},

		{post, zone + "/instances", "instances.insert", "instances.create", serve(insertInstance)},
		{post, zone + "/instances/bulkInsert", "instances.bulkInsert", "instances.create", serve(bulkInsert)},
		{post, region + "/instances/bulkInsert", "regionInstances.bulkInsert", "instances.create", serve(bulkInsert)},
		{get, zone + "/instances", "instances.list", same, listOf(instances)},
		{get, project + "/aggregated/instances", "instances.aggregatedList", "instances.list", aggregateOf(instances)},
		{get, instance, "instances.get", same, serve(getInstance)},
		{del, instance, "instances.delete", same, serve(deleteInstance)},
		{post, instance + "/stop", "instances.stop", same, serve(stopInstance)},
		{post, instance + "/start", "instances.start", same, serve(startInstance)},
		{post, instance + "/suspend", "instances.suspend", same, serve(suspendInstance)},
		{post, instance + "/resume", "instances.resume", same, serve(resumeInstance)},
		{post, instance + "/setDeletionProtection", "instances.setDeletionProtection", same, serve(protectInstance)},
		{post, instance + "/performMaintenance", "instances.performMaintenance", same, serve(maintainInstance)},
		{post, instance + "/reportHostAsFaulty", "instances.reportHostAsFaulty", "instances.update", serve(reportHost)},

		{get, project + "/aggregated/instanceTemplates", "instanceTemplates.aggregatedList", "instanceTemplates.list", aggregateOf(templates)},
		{post, project + "/global/instanceTemplates", "instanceTemplates.insert", "instanceTemplates.create", serve(insertTemplate)},
		{get, project + "/global/instanceTemplates", "instanceTemplates.list", same, listOf(templates)},
		{get, project + "/global/instanceTemplates/{name}", "instanceTemplates.get", same, serve(getTemplate)},
		{del, project + "/global/instanceTemplates/{name}", "instanceTemplates.delete", same, serve(deleteTemplate)},
		{post, region + "/instanceTemplates", "regionInstanceTemplates.insert", "instanceTemplates.create", serve(insertTemplate)},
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
	routes = slices.Concat(routes, instanceChangeRoutes(), storedRoutes(), groupRoutes())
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
