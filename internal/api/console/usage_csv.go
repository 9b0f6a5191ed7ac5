package console

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/wire/berthv1"
)

// usageKeys is the columns that each breakdown brings to a spreadsheet.
var usageKeys = []struct {
	column string
	by     []string
	of     func(*berthv1.Usage) string
}{
	{"project", []string{"project", "reservation"}, func(u *berthv1.Usage) string { return u.Project }},
	{"zone", []string{"reservation", "host"}, func(u *berthv1.Usage) string { return u.Zone }},
	{"reservation", []string{"reservation"}, func(u *berthv1.Usage) string { return u.Reservation }},
	{"machineType", []string{"reservation"}, func(u *berthv1.Usage) string { return u.MachineType }},
	{"day", []string{"day"}, func(u *berthv1.Usage) string { return u.Day }},
	{"host", []string{"host"}, func(u *berthv1.Usage) string { return u.Host }},
	{"user", []string{"user"}, func(u *berthv1.Usage) string { return u.User }},
}

func downloadUsage(c *call) error {
	by := cmp.Or(c.r.FormValue("by"), "project,reservation,day")
	r, err := c.report()
	if err != nil {
		return err
	}
	rows, err := c.usage(r, by)
	if err != nil {
		return err
	}
	chosen := func(key string) bool { return slices.Contains(strings.Split(by, ","), key) }
	lines := make([][]string, 1+len(rows))
	addColumn := func(heading string, of func(*berthv1.Usage) string) {
		lines[0] = append(lines[0], heading)
		for i := range rows {
			lines[1+i] = append(lines[1+i], of(&rows[i]))
		}
	}
	for _, key := range usageKeys {
		if slices.ContainsFunc(key.by, chosen) {
			addColumn(key.column, func(u *berthv1.Usage) string { return asText(key.of(u)) })
		}
	}
	for _, m := range measures {
		if !chosen("user") || m.heading == "Used" || m.heading == "Borrowed" {
			addColumn(m.column, func(u *berthv1.Usage) string { return strconv.FormatFloat(*m.of(u), 'f', -1, 64) })
		}
	}
	c.setHeaders("text/csv; charset=utf-8")
	c.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="usage-%s-to-%s.csv"`, date(r.window.Start), date(r.window.End-1)))
	_ = csv.NewWriter(c.w).WriteAll(lines) // the caller has gone
	return nil
}

// asText keeps a spreadsheet from running a name as a formula.
func asText(name string) string {
	return either(strings.IndexAny(name, "=+-@\t\r") == 0, "'", "") + name
}
