package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const lentHosts, otherHosts, jobHours = 14, 4, 2

// lender is a sandbox in which one reservation is lent, and each of its hosts has had one borrower's job after another.
// Each other host has had one short reservation after another, and each of those leaves an account in the ledger.
type lender struct {
	b   *testing.B
	api *client.Client
	now timeline.Time
}

func newLender(b *testing.B, days int) lender {
	running, err := server.Start(b.Context(), server.Config{Listen: "127.0.0.1:0", Sandbox: true, Clock: newYear, Data: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = running.Close() })
	api := &client.Client{URL: running.URL}
	post := func(path string, body any) {
		if _, err := api.Operate(b.Context(), http.MethodPost, path, body); err != nil {
			b.Fatal(path, err)
		}
	}
	const hosts = `{"groups":[{"hosts":"h[1-%d]","zone":"z-a","block":"b","subBlock":"r","machineType":%q}]}`
	const reservation = `{"name":%q,"deleteAfterDuration":{"seconds":%d},"specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`
	reserve := func(name string, count, hours int) {
		post(tenantZone+"/reservations", json.RawMessage(fmt.Sprintf(reservation, name, hours*3600, count, machineType)))
	}
	post("/berth/v1/hosts", json.RawMessage(fmt.Sprintf(hosts, lentHosts+otherHosts, machineType)))
	post("/berth/v1/projects", json.RawMessage(`{"projectId":"team-b"}`))
	reserve("r", lentHosts, (days+1)*24)
	post("/berth/v1/projects/team-a/zones/z-a/bookings/r/lend", berthv1.Empty{})
	var schedule berthv1.Schedule
	if err := api.Do(b.Context(), http.MethodGet, "/berth/v1/zones/z-a/roster", nil, &schedule); err != nil {
		b.Fatal(err)
	}
	// Hours are lent only while the scheduler holds the reservation.
	held := []berthv1.Enforcement{{Reservation: "team-a/r", Version: schedule.Reservations[0].Version}}
	post("/berth/v1/zones/z-a/enforcement", berthv1.EnforcementReport{Scheduler: "Slurm", Interval: "1d", Reservations: held})
	for round := range days * 24 / jobHours {
		report := berthv1.WorkReport{Scheduler: "Slurm", Interval: "1d", Hosts: fmt.Sprintf("h[1-%d]", lentHosts+otherHosts)}
		for host := range lentHosts {
			report.Work = append(report.Work, berthv1.Work{
				ID: fmt.Sprint(round*lentHosts + host), Hosts: fmt.Sprint("h", host+1), GPUs: 1,
				User: fmt.Sprint("user", (round+host)%50), Projects: []string{"team-b"}, Preemptible: true,
			})
		}
		post("/berth/v1/zones/z-a/work", report)
		for i := range otherHosts {
			reserve(fmt.Sprint("short-", round, "-", i), 1, 1)
		}
		post("/berth/v1/clock", berthv1.ClockMove{Advance: timeline.FormatDuration(jobHours * time.Hour)})
	}
	return lender{b, api, newYear.Add(time.Duration(days) * timeline.Day)}
}

// reportOnTwoDays returns how many milliseconds a report on the latest two took.
func (l lender) reportOnTwoDays(by string) float64 {
	query := berthv1.UsageQuery{From: l.now.Add(-2 * timeline.Day).String(), To: l.now.String(), By: by}
	var rows []berthv1.Usage
	start := time.Now()
	err := l.api.Do(l.b.Context(), http.MethodGet, "/berth/v1/usage", query, client.Into(&rows))
	took, borrowed := time.Since(start), 0.0
	for _, row := range rows {
		borrowed += row.BorrowedGPUHours
	}
	if want := 48.0 * lentHosts; err != nil || borrowed != want {
		l.b.Fatalf("got %v borrowed GPU-hours and the error %v, want %v", borrowed, err, want)
	}
	return took.Seconds() * 1000
}

// The two servers take turns, so that both meet the same machine.
func BenchmarkReportAfterLoans(b *testing.B) {
	const reports = 100
	young, old := newLender(b, 30), newLender(b, 300)
	for _, by := range []string{"project,reservation,day", "host", "user"} {
		b.Run(by, func(b *testing.B) {
			var early, late float64
			for b.Loop() {
				for range reports {
					early += young.reportOnTwoDays(by) / reports
					late += old.reportOnTwoDays(by) / reports
				}
			}
			wantRatio(b, "ms", early, late, 2)
		})
	}
}
