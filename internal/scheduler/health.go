package scheduler

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/berthv1"
)

// reportHealth returns whether it had anything to say. It takes back only the failures
// that this scheduler reported, and leaves out a node that is down for maintenance.
func (p *pass) reportHealth(ctx context.Context, nodes map[string]Node) bool {
	var feed berthv1.HealthFeed
	byHealth, prefix, maintained := map[string][]string{}, p.scheduler.Name()+": ", p.schedule.Maintained()
	for _, host := range slices.Sorted(maps.Keys(p.schedule.Racks)) {
		node, known := nodes[host]
		reason, reported := p.schedule.Reported[host]
		report := berthv1.HealthReport{Host: host}
		switch troubled := node.Trouble != ""; {
		case troubled && !reported && !maintained[host] && !p.schedule.Out[host]:
			report.Health, report.Reason = "DEGRADED", problem.Clip(prefix+node.Trouble)
		case known && !troubled && strings.HasPrefix(reason, prefix):
			report.Health = "HEALTHY"
		default:
			continue
		}
		feed.Reports = append(feed.Reports, report)
		byHealth[report.Health] = append(byHealth[report.Health], host)
	}
	send := sync.OnceValue(func() error { return p.post(ctx, "health", feed, nil) })
	for _, health := range slices.Sorted(maps.Keys(byHealth)) {
		_ = p.report.Make(Change{Action: "report", Object: hostlist.Compress(byHealth[health]), Detail: health}, send)
	}
	return feed.Reports != nil
}
