package webhook

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/view"
)

func TestABudgetThatIsSpentSaysZero(t *testing.T) {
	month := timeline.At(time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC))
	event := view.Event{Type: view.BudgetLow, Zone: "z", At: month, Month: month, BudgetHours: 100}
	event.Project = "team-a"
	const want = `{"type":"budget.low","timestamp":"2027-02-01T00:00:00Z",` +
		`"data":{"project":"team-a","zone":"z","count":0,"month":"2027-02","budgetGpuHours":100,"leftGpuHours":0}}`
	if got := Payload(event); got != want {
		t.Errorf("got %s", got)
	}
}
