package apitest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/testing/discovery"
)

// The page's table has a row for each resource: the methods that are served, then the rest of Google's.
func TestCompatibilityPageIsInStepWithTheRoutes(t *testing.T) {
	t.Parallel()
	docs, err := discovery.Load()
	page, errPage := os.ReadFile("../../../docs/reference/compatibility.md")
	if err := errors.Join(err, errPage); err != nil {
		t.Fatal(err)
	}
	served := compute.Methods()
	for _, resource := range strings.Fields("reservations reservationBlocks reservationSubBlocks reservationSlots futureReservations advice instances") {
		all := slices.Concat(slices.Collect(maps.Keys(docs.V1.Resources[resource].Methods)), slices.Collect(maps.Keys(docs.Beta.Resources[resource].Methods)))
		slices.Sort(all)
		columns := map[bool][]string{}
		for _, method := range slices.Compact(all) {
			_, ok := served["compute."+resource+"."+method]
			columns[ok] = append(columns[ok], method)
		}
		row := fmt.Sprintf("| `%s` | %s | %s |\n", resource, cmp.Or(strings.Join(columns[true], ", "), "None"), cmp.Or(strings.Join(columns[false], ", "), "None"))
		if len(all) == 0 || !strings.Contains(string(page), row) {
			t.Errorf("the page lacks this row:\n%s", row)
		}
	}
	for method := range served {
		if resource := strings.Split(method, ".")[1]; !strings.Contains(string(page), "`"+resource+"`") {
			t.Errorf("the page does not name %s", resource)
		}
	}
}
