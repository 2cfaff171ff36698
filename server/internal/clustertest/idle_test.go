package clustertest

import (
	"context"
	"net/http"
	"testing"

	"github.com/howdah-store/howdah/server/internal/howdahtest"
	"github.com/howdah-store/howdah/server/internal/id"
)

// BenchmarkIdleShards measures a node process that has attached 10,000 shards, each with a timeline
// on three keepers.
func BenchmarkIdleShards(b *testing.B) {
	const tenants, shardsEach, mebibyte = 1000, 10, 1 << 20
	w := newWorld(b, howdahtest.Options{Keepers: 3, ControllerFlags: []string{"--heartbeat-interval=5s"}})
	w.concurrently(tenants, func(ctx context.Context, _ int) error {
		tenant := id.NewTenant()
		_, err := w.API().Call(ctx, http.MethodPost, "/v1/tenant", object{
			"new_tenant_id": tenant, "shard_parameters": object{"count": shardsEach, "stripe_size": 2048},
		}, nil)
		if err == nil {
			_, err = w.API().Call(ctx, http.MethodPost, "/v1/tenant/"+tenant.String()+"/timeline", object{"new_timeline_id": id.NewTimeline()}, nil)
		}
		return err
	})
	w.awaitLogs()

	node := w.on(w.Node[1])
	for b.Loop() {
		w.crashNode(1)
		w.await("every shard is attached", func() bool { return node.metric(`jobs_total{job="attach",outcome="ok"}`) > tenants*shardsEach })
		node.runDeletions()
	}
	b.ReportMetric(node.metric("shards"), "shards")
	b.ReportMetric(node.sample("process_resident_memory_bytes")/mebibyte, "MiB-resident")
	b.ReportMetric(node.sample("go_memstats_sys_bytes")/mebibyte, "MiB-ever-mapped")
	b.ReportMetric(node.sample("go_goroutines"), "goroutines")
	b.ReportMetric(node.sample("process_open_fds"), "descriptors")
	b.ReportMetric(node.sample("process_cpu_seconds_total"), "cpu-s")
}
