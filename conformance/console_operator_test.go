package conformance

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

const poolPage = "/fleet/" + zone + "/" + a4x

func readJSON[T any](s *session, command string) (out T) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.run(command+" --format=json").stdout), &out))
	return out
}

func (s *session) post(path, body string) {
	s.t.Helper()
	s.run("curl -fsS -d '" + body + "' " + s.url + "/berth/v1/zones/" + zone + path)
}

// wantAPIFigures holds a reservation's page, and the fleet's, against what the API says.
func (b *browser) wantAPIFigures(name string, available int) {
	b.t.Helper()
	r := readJSON[gce.Reservation](b.session, "berth compute reservations describe "+name)
	counts, m := r.SpecificReservation, r.ResourceStatus.ReservationMaintenance
	b.open(zonePage + "/reservations/" + name)
	b.shows(fmt.Sprintf("Reserved %d Assured %d In use %d Available %d ", *counts.Count, *counts.AssuredCount, *counts.InUseCount, available))
	maintenance := "None planned"
	if next := m.UpcomingGroupMaintenance; next != nil {
		maintenance = fmt.Sprintf("Hosts: %d ongoing, %d pending. ", *m.MaintenanceOngoingCount, *m.MaintenancePendingCount)
		if ongoing, pending := *m.SubblockInfraMaintenanceOngoingCount, *m.SubblockInfraMaintenancePendingCount; ongoing+pending > 0 {
			maintenance += fmt.Sprintf("Interconnects: %d ongoing, %d pending. ", ongoing, pending)
		}
		maintenance += `\w+, each host in its own window`
		if next.WindowStartTime != "" {
			maintenance = strings.Replace(maintenance, ", each host in its own window", " from "+b.inUTC(next.WindowStartTime)+" to "+b.inUTC(next.WindowEndTime), 1)
		}
	}
	b.shows("Maintenance " + maintenance)

	pool, held, down := readJSON[[]berthv1.Pool](b.session, "berth pools list")[0], 0, map[string]bool{}
	for _, h := range readJSON[[]berthv1.Host](b.session, "berth fleet list") {
		if h.Interconnect == "DEGRADED" {
			down[h.SubBlock] = true
		}
	}
	for _, a := range readJSON[[]berthv1.Alert](b.session, "berth fleet alerts") {
		if a.State == "HELD" {
			held++
		}
	}
	b.press("Fleet").shows(fmt.Sprintf("%s %d %d %d %d %d 2 ", a4x, pool.Hosts, pool.ForSale, pool.Failed, held, len(down)))
}

func (s *session) inUTC(stamp string) string {
	t, err := time.Parse(time.RFC3339, stamp)
	s.must(err)
	return t.UTC().Format("2006-01-02 15:04 UTC")
}

func TestConsoleFiguresAreTheAPIs(t *testing.T) {
	b := sandbox(t).browser()
	b.reserve(project, "grouped", 18, "--deployment-type=DENSE")
	b.reserve(project, "apart", 18, "--deployment-type=DENSE --scheduling-type=INDEPENDENT")
	b.run("berth compute instances create vm1 vm2 --reservation=grouped --machine-type=" + a4x)
	b.wantAPIFigures("grouped", 16)

	hosts := readJSON[[]berthv1.Host](b.session, "berth fleet list")
	host := func(i int) string { return hosts[i].Name }
	b.run("berth maintenance schedule --block=" + hosts[0].Block + " --start=+2d --end=+3d")
	b.wantAPIFigures("apart", 18)
	// An instance on a failed host takes none of those that work.
	b.run("berth compute instances create vm{3..18} --reservation=grouped --machine-type=" + a4x + " && berth fleet fail " + host(0))
	b.run("berth compute instances stop vm18 && berth fleet fail --sub-block=" + hosts[71].SubBlock)
	r := readJSON[[]berthv1.Host](b.session, "berth fleet list --filter='reservation=grouped AND health=HEALTHY AND -instance:*'")
	b.wantAPIFigures("grouped", len(r))

	// So many at once are over the failure cap.
	var reports []string
	for _, h := range hosts[20:60] {
		reports = append(reports, fmt.Sprintf(`{"host":%q,"health":"DEGRADED"}`, h.Name))
	}
	b.post("/health", `{"reports":[`+strings.Join(reports, ",")+"]}")
	b.post("/work", fmt.Sprintf(`{"scheduler":"Slurm","hosts":%q,"work":[{"id":"77","user":"stranger","hosts":%[1]q}]}`, host(30)))
	b.wantAPIFigures("apart", 17)
	b.open(poolPage).shows("1 occupied, 16 reported", "interconnect down")
	b.press(hosts[20].SubBlock).shows(host(20)+" Held ", regexp.QuoteMeta("Foreign: 77 (stranger)"))

	b.run("berth fleet fail " + host(22) + " --sub-block=" + hosts[20].SubBlock)
	b.press("Repair the whole rack").press("Mark all as repaired").hides("Degraded", "Held Pending")
	b.run("berth fleet alerts --filter=subBlock=" + hosts[20].SubBlock + " --format=json").is("[]")
}

func TestConsoleListsAndCancelsMaintenance(t *testing.T) {
	b := demo(t)
	b.open("/maintenance").press("Schedule maintenance").fill("Zone", zone, "Hosts", "gb[001-004]").press("Preview")
	b.shows("Instance example-project/dev-1 Its host is maintained from 2027-01-08", "Booking example-project/example-res1")
	b.press("Schedule").shows("Bookings hit .* example-project/example-res1 4 18")
	b.press("Maintenance").fill("Filter", "gb[001").press("Apply").shows(`Pending .* gb\[001-004\] example-project/example-res1`)
	b.press("Cancel").press("Cancel maintenance").hides("gb[001-004]")
	b.reservation("example-res1", "resourceStatus.reservationMaintenance.maintenancePendingCount").is("")
	b.fill("Filter", "hosts~+(").press("Apply").shows("is not a valid pattern").hides("regexp")
	b.fill("Filter", `hosts~"gb.+054"`).press("Apply").press("+1 hour").shows(`gb\[019-054\].*filter=hosts\S+%2B054`)
}

func TestConsoleSearchesTheAuditLogAndShowsBeforeAndAfter(t *testing.T) {
	b := demo(t)
	b.run(`berth projects add-iam-policy-binding ` + project + ` --member=user:dev@example.com --role=roles/owner && berth clock advance 2h
		export BERTH_TOKEN=$(berth tokens create user:dev@example.com)
		berth compute reservations update example-res1 --vm-count=17 && berth compute reservations update example-res1 --delete-at-time=2027-03-01`)
	b.open("/audit").fill("Who", "dev@example.com").press("Search").shows("reservations.update .*reservations.resize .* count 18 → 17").hides("tokens.create")
	b.fill("Before", "2027-01-01T01:00").press("Search").shows("No events match")
	b.fill("Before", "", "From", "2027-01-01T01:00", "Method", "update").press("Search").hides("resize")
	b.press("2027-01-01 02:00").shows("Field Before After .*window.end 2027-05-01 00:00 UTC 2027-03-01 00:00 UTC")
}

func TestConsoleShowsUsageAndTheCalendarAsFigures(t *testing.T) {
	b := demo(t).withoutJavaScript()
	const month = "berth usage --from=2026-12-02 --to=2027-01-01"
	b.with("CLOUDSDK_CORE_PROJECT=", "CLOUDSDK_COMPUTE_ZONE=")
	b.open("/usage").unfold("Each day's figures")
	page := strings.ReplaceAll(squeeze(b.text()), ",", "")
	for _, by := range []string{"project", "day"} {
		rows := readJSON[[]berthv1.Usage](b.session, month+" --by="+by)
		if want := map[string]int{"project": 4, "day": 30}[by]; len(rows) != want {
			t.Errorf("the demo has usage for %d of %s, want %d", len(rows), by, want)
		}
		for _, u := range rows {
			figures := []any{u.ReservedGPUHours, u.DeliveredGPUHours, u.UsedGPUHours, u.LentGPUHours, u.IdleGPUHours, u.BorrowedGPUHours, u.Cost}
			result{t: t, command: "the page", stdout: page}.says(u.Project + u.Day + fmt.Sprintf(" %.0f %.0f %.0f %.0f %.0f %.0f %.2f ", figures...))
		}
	}
	budget := readJSON[[]berthv1.Budget](b.session, "berth budget --project=vision --zone="+europe)[0]
	left := fmt.Sprintf("vision %s 2027-01 120000 %.0f %.0f ", europe, budget.ChargedGPUHours, *budget.LeftGPUHours)
	result{t: t, command: "the page", stdout: page}.says(left, `Lent [1-9]`, `By user .* user1 research [1-9]`)

	read := func(text string) [][]string {
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		b.must(err)
		return rows[1:]
	}
	b.press("vision").shows("labelling " + europe).hides("warm-up")
	link := b.eval(`[...document.querySelectorAll("a[href*='.csv']")].at(-1).href`)
	want := read(b.run(month + " --project=vision --by=project,user --format='csv(project,user,usedGpuHours,borrowedGpuHours)'").stdout)
	if diff := cmp.Diff(want, read(b.run("curl -fsS '"+link+"'").stdout)); diff != "" || len(want) == 0 {
		t.Errorf("the download differs from the API's %d rows: %s", len(want), diff)
	}
	b.fill("First day", "2027-02-01").press("Show").shows("The last day must be within")

	free := readJSON[[]berthv1.Outlook](b.session, "berth capacity --zone="+zone)[0].Free
	b.open(projectPage + "/calendar").unfold("Each day's figures").shows(fmt.Sprintf("Fri 1 Jan %d .* Fri 15 Jan %d ", free[0], free[14]))
}
