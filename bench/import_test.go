package bench

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/inventory"
)

// A CSV with a row for each host is read, sent to a new production server, and committed.
func BenchmarkImport(b *testing.B) {
	spent, allocated := map[size]time.Duration{}, map[size]float64{}
	for b.Loop() {
		for _, s := range []size{small, large} {
			text := []byte("host,zone,cluster,block,sub_block,machine_type\n")
			for i := range s.hosts {
				text = fmt.Appendf(text, "%s,z-a,c,b%d,r%d,%s\n", hostName(i), i/288, i/18, machineType)
			}
			running, err := server.Start(b.Context(), server.Config{Listen: "127.0.0.1:0", Data: b.TempDir(), OperatorToken: "operator"})
			if err != nil {
				b.Fatal(err)
			}
			var before, after runtime.MemStats
			var result berthv1.FleetChange
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			file, err := inventory.Read(text, inventory.Options{})
			if err == nil {
				operator := &client.Client{URL: running.URL, Token: "operator"}
				err = operator.Do(b.Context(), http.MethodPost, "/berth/v1/hosts", berthv1.Import{Groups: file.Groups}, &result)
			}
			spent[s] += time.Since(start)
			runtime.ReadMemStats(&after)
			allocated[s] += float64(after.TotalAlloc - before.TotalAlloc)
			if err := errors.Join(err, running.Close()); err != nil || result.Added != s.hosts {
				b.Fatalf("%d hosts were added: %v", result.Added, err)
			}
		}
	}
	report(b, "ms", spent, float64(b.N)*1e6, 12)
	b.ReportMetric(allocated[small]/float64(b.N)/1e6, "small-MB")
	b.ReportMetric(allocated[large]/float64(b.N)/1e6, "large-MB")
	if b.ReportMetric(allocated[large]/allocated[small], "memory-ratio"); allocated[large] > 12*allocated[small] {
		b.Error("memory grows more than 12-fold")
	}
}
