package berthtest

import (
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// Now returns the time on the server's clock.
func (s *Server) Now() time.Time {
	s.t.Helper()
	var clock struct{ Time time.Time }
	s.call(http.MethodGet, "clock", nil, &clock)
	return clock.Time
}

// Advance moves the clock forward, and returns when all that fell due has run.
func (s *Server) Advance(d time.Duration) {
	s.t.Helper()
	s.call(http.MethodPost, "clock", berthv1.ClockMove{Advance: d.String()}, nil)
}

// SetClock is Advance to a given time.
func (s *Server) SetClock(t time.Time) {
	s.t.Helper()
	s.call(http.MethodPost, "clock", berthv1.ClockMove{Time: t.Format(time.RFC3339Nano)}, nil)
}

// Approve approves a submitted future reservation, or its amendment.
func (s *Server) Approve(project, zone, name string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("projects", project, "zones", zone, "requests", name, "approve"), nil, nil)
}

// Decline declines a submitted future reservation, or its amendment.
func (s *Server) Decline(project, zone, name, reason string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("projects", project, "zones", zone, "requests", name, "decline"), berthv1.Declination{Reason: reason}, nil)
}

// Host is one machine, with what it is doing now.
type Host struct {
	Name, Block, SubBlock, MachineType string
	// Health is HEALTHY or DEGRADED.
	Health string
	// Project owns the reservation or, outside one, the instance.
	Project, Reservation, Instance string
}

// Hosts returns a zone's hosts, rack by rack.
func (s *Server) Hosts(zone string) []Host {
	s.t.Helper()
	var list berthv1.List[Host]
	s.call(http.MethodGet, "hosts", berthv1.InZone{Zone: zone}, &list)
	return list.Items
}

// HostsOf returns the hosts that a reservation has now.
func (s *Server) HostsOf(project, zone, reservation string) []Host {
	s.t.Helper()
	return slices.DeleteFunc(s.Hosts(zone), func(h Host) bool { return h.Project != project || h.Reservation != reservation })
}

// FailHosts fails hosts at once. A name may hold ranges, as in host-[0001-0004].
func (s *Server) FailHosts(zone string, hosts ...string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("zones", zone, "fail"), berthv1.HealthChange{Hosts: hosts}, nil)
}

// RepairHosts undoes FailHosts.
func (s *Server) RepairHosts(zone string, hosts ...string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("zones", zone, "repair"), berthv1.HealthChange{Hosts: hosts}, nil)
}

// FailInterconnect fails the links between a sub-block's hosts.
func (s *Server) FailInterconnect(zone, subBlock string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("zones", zone, "fail"), berthv1.HealthChange{SubBlocks: []string{subBlock}}, nil)
}

// RepairInterconnect undoes FailInterconnect.
func (s *Server) RepairInterconnect(zone, subBlock string) {
	s.t.Helper()
	s.call(http.MethodPost, client.Path("zones", zone, "repair"), berthv1.HealthChange{SubBlocks: []string{subBlock}}, nil)
}

// ScheduleMaintenance plans maintenance on hosts.
func (s *Server) ScheduleMaintenance(zone string, start, end time.Time, hosts ...string) {
	s.t.Helper()
	plan := berthv1.MaintenancePlan{Hosts: hosts, StartTime: start.Format(time.RFC3339Nano), EndTime: end.Format(time.RFC3339Nano)}
	s.call(http.MethodPost, client.Path("zones", zone, "maintenance"), plan, nil)
}
