package control

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/request"
)

// waysToMakeRoom tells an operator whose hosts would let in what was refused for lack of room. It is empty for anyone else.
func (a *Access) waysToMakeRoom(ctx context.Context, refusal error) string {
	if !a.MakeRoom || !a.IsOperator() {
		return ""
	}
	var takes []request.Take
	_ = a.Search(ctx, func() error { // it fails only if the caller has hung up
		takes = request.MakeRoom(ctx, refusal)
		return nil
	})
	if t := trialsIn(ctx); t != nil {
		t.Takes, t.Zone = takes, calendar.UnmetIn(refusal).Zone
		return ""
	}
	if takes == nil {
		return ""
	}
	var text strings.Builder
	text.WriteString("It would fit with the hosts of these bookings. Each command hands them over; then book any that are still lacking.")
	for _, take := range takes {
		b := take.Booking
		fmt.Fprintf(&text, "\n  berth bookings give %s --project=%s --zone=%s --to=%s --count=%d", b.Holder.Name, b.Holder.Project,
			calendar.UnmetIn(refusal).Zone, take.To, take.Count)
		if take.From != 0 {
			fmt.Fprintf(&text, " --from=%s", take.From)
		}
		if take.Until != 0 {
			fmt.Fprintf(&text, " --until=%s", take.Until)
		}
		text.WriteString(" --reason=WHY")
		if person := iam.NameOf(b.Booker); person != "" {
			text.WriteString("  # booked by " + person)
		}
	}
	return text.String()
}

// withWays returns a refusal that ends in the ways to make room, or nil if there are none.
func withWays(refusal error, ways string) error {
	if ways == "" {
		return nil
	}
	whole := *problem.As(refusal)
	whole.Detail += "\n" + ways
	return &whole
}
