# The predefined roles, cut to the methods that Berth serves. A name may hold '*'.
# Each line is a prefix, then the verbs that follow it.
roles/owner:
  compute.*: ["*"]
  resourcemanager.projects: ["*"]
roles/viewer:
  compute.*: [get, list, getIamPolicy]
  resourcemanager.projects: [get, getIamPolicy]
roles/compute.admin:
  compute.reservations: [get, list, create, delete, update, resize, performMaintenance]
  compute.futureReservations: ["*"]
  compute.reservationBlocks: [get, list, performMaintenance]
  compute.reservationSubBlocks: [get, list, performMaintenance, reportFaulty]
  compute.instances: ["*"]
  compute.instanceTemplates: ["*"]
  compute.*Operations: ["*"]
  compute.advice: [calendarMode]
  compute.zones: [get, list]
  compute.regions: [get, list]
  compute.*Types: [get, list]
  "*.projects": [get]
roles/compute.viewer:
  compute.*: [get, list]
  resourcemanager.projects: [get]
roles/compute.instanceAdmin.v1:
  compute.instances: ["*"]
  compute.instanceTemplates: ["*"]
  compute.reservation*: [get, list]
  compute.*Operations: [get, list]
  compute.zones: [get, list]
  compute.regions: [get, list]
  compute.*Types: [get, list]
  "*.projects": [get]
roles/compute.futureReservationAdmin:
  compute.futureReservations: [get, list, create, delete, update, cancel]
  compute.reservations: [create, performMaintenance]
  compute.reservationBlocks: [performMaintenance]
  compute.reservationSubBlocks: [performMaintenance, reportFaulty]
  compute.advice: [calendarMode]
  compute.zones: [list]
  compute.regions: [list]
  compute.*Types: [list]
  compute.instanceTemplates: [list]
# Unlike Google's, this role can read reservations and operations, as Google's guide says it can.
roles/compute.futureReservationUser:
  compute.futureReservations: [get, list, create, delete, update]
  compute.reservations: [create]
  compute.reservation*: [get, list]
  compute.zoneOperations: [get, list]
  compute.advice: [calendarMode]
  compute.zones: [list]
  compute.regions: [list]
  compute.*Types: [list]
  compute.instanceTemplates: [list]
roles/compute.futureReservationViewer:
  compute.futureReservations: [get, list]
  compute.zones: [list]
  compute.regions: [list]
  compute.*Types: [list]
  compute.instanceTemplates: [list]
roles/berth.operator:
  "*": ["*"]
# For health feeds, scheduler sync and Prometheus.
roles/berth.agent:
  berth.fleet: [get]
  berth.health: [report]
  berth.bookings: [list]
  berth.maintenance: [list]
  berth.usage: [report]
  berth.metrics: [get]
