package conformance

import "testing"

func TestPerformMaintenanceAtEveryLevel(t *testing.T) {
	s := sandbox(t)
	const (
		of     = "resourceStatus.reservationMaintenance."
		hosts  = of + "maintenancePendingCount," + of + "maintenanceOngoingCount"
		parts  = of + "instanceMaintenanceOngoingCount," + of + "subblockInfraMaintenanceOngoingCount"
		counts = "reservations describe r --format='value(" + hosts + "," + parts + ")'"
	)
	s.run("berth compute " + create + "r --vm-count=72 --require-specific-reservation && berth compute " + launch + "a b" + target + "r")
	s.refuses("reservations perform-maintenance r --scope=all", "no pending maintenance")
	s.run("for pod in pod1 pod2; do berth maintenance schedule --block=$pod --start=2027-01-10 --end=2027-01-11; done")
	const pending = "upcomingMaintenance: canReschedule: true maintenanceReasons: - PLANNED_UPDATE maintenanceStatus: PENDING type: SCHEDULED"
	s.gcloud("instances describe a").says(pending)
	s.gcloud("instances perform-maintenance a")
	s.gcloud("reservations perform-maintenance r --scope=running")
	s.gcloud(counts).is("70 2 2 0")
	s.gcloud("reservations sub-blocks perform-maintenance" + inRack)
	s.gcloud(counts).is("52 20 2 1")
	s.gcloud("reservations blocks perform-maintenance" + inBlock + " --scope=unused")
	s.gcloud("reservations perform-maintenance r --scope=all")
	s.gcloud(counts).is("0 72 2 4")
}

func TestReportFaults(t *testing.T) {
	const slow = " --disruption-schedule=IMMEDIATE --fault-reasons=behavior=PERFORMANCE,description=Slow"
	const report = "reservations sub-blocks report-subblock-as-faulty" + inRack + slow + " --failure-component="
	const health = "reservations sub-blocks list" + inBlock + " --format='value(healthInfo.degradedHostCount,healthInfo.degradedInfraCount)'"
	const reportHost = "instances report-host-as-faulty a --disruption-schedule=IMMEDIATE --fault-reasons=behavior=SILENT_DATA_CORRUPTION,description=NaN"
	t.Run("where failed hosts stay", func(t *testing.T) {
		s := sandbox(t)
		s.run("berth compute " + create + "r --vm-count=36 --deployment-type=DENSE --require-specific-reservation")
		s.run("berth compute " + launch + "a" + target + "r")
		s.gcloud(reportHost)
		s.gcloud(report + "NVLINK_SWITCH")
		s.gcloud(health).is("1 0 0 1")
		s.gcloud(report + "MULTIPLE_FAULTY_HOSTS")
		const reasons = "- FAILURE_GPU_MULTIPLE_FAULTY_HOSTS_CUSTOMER_REPORTED - FAILURE_GPU_NVLINK_SWITCH_CUSTOMER_REPORTED"
		s.gcloud("reservations sub-blocks describe"+inRack).says("degradedHostCount: 18", reasons, "type: UNSCHEDULED")
		s.gcloud("reservations describe r").says("assuredCount: '17' count: '36' inUseCount: '1'")
	})
	t.Run("where they are swapped", func(t *testing.T) {
		s := sandbox(t)
		s.run("berth compute " + create + "r --vm-count=20 --require-specific-reservation && berth compute " + launch + "a" + target + "r")
		s.gcloud(reportHost)
		s.gcloud(report + "MULTIPLE_FAULTY_HOSTS")
		s.run("berth clock advance 1m")
		s.gcloud("reservations describe r").says("assuredCount: '20' count: '20' inUseCount: '1'")
	})
	t.Run("where the whole sub-block is swapped", func(t *testing.T) {
		s := sandbox(t)
		s.run("berth compute " + create + "r --vm-count=36")
		s.gcloud(report + "MULTIPLE_FAULTY_HOSTS")
		s.run("berth clock advance 1m")
		s.gcloud("reservations describe r").says("assuredCount: '36'", "reservationBlockCount: 2")
	})
}
