package bench

import (
	"context"
	"fmt"
)

const (
	manyClients = 64
	folders     = 1000

	kibibyte = 1 << 10
	mebibyte = 1 << 20
)

// step makes the nth request, or run of requests, of a workload.
type step func(ctx context.Context, c *client, n int) error

// workload is one row of the results: a number of steps, shared among some clients.
type workload struct {
	name    string
	clients int
	steps   int
	run     step
	unit    string
	amount  int // Of that unit, over all steps.
}

// plan returns the workloads in the order that they must run, and the objects that they store.
func plan(count int) ([]workload, []*objectSet) {
	named := func(prefix string) func(int) string {
		return func(n int) string { return fmt.Sprintf("%s/%08d", prefix, n) }
	}
	small := newObjectSet(count, 4*kibibyte, func(n int) string { return fmt.Sprintf("small/%04d/%08d", n%folders, n) })
	lone := newObjectSet(max(count/20, 1), 4*kibibyte, named("lone"))
	medium := newObjectSet(max(count/20, 1), 256*kibibyte, named("medium"))
	large := newObjectSet(min(max(count/800, 1), 16), 64*mebibyte, named("large"))

	requests := func(name string, clients, steps int, run step) workload {
		return workload{name, clients, steps, run, "requests", steps}
	}
	transfer := func(name string, clients, steps int, set *objectSet, run step) workload {
		return workload{name, clients, steps, run, "MiB", max(steps*set.size/mebibyte, 1)}
	}
	onePage := func(prefix, element string, wanted int) step {
		return func(ctx context.Context, c *client, _ int) error {
			listed, err := c.list(ctx, prefix, "/", "")
			if err != nil {
				return err
			}
			return expect(element+" under "+prefix, listed.count(element), min(wanted, pageSize))
		}
	}
	const rereads = 3 // Reads are quick, and a short run is a poor measure.
	return []workload{
		requests("PUT 4 KiB", manyClients, small.count, small.put),
		requests("GET 4 KiB", manyClients, rereads*small.count, small.get),
		requests("HEAD", manyClients, rereads*small.count, small.head),
		requests("PUT 4 KiB", 1, lone.count, lone.put),
		requests("GET 4 KiB", 1, rereads*lone.count, lone.get),
		transfer("PUT 256 KiB", 16, medium.count, medium, medium.put),
		transfer("PUT 64 MiB", 2, large.count, large, large.put),
		transfer("GET 64 MiB", 2, rereads*large.count, large, large.get),
		{"Flat listing", 1, rereads, func(ctx context.Context, c *client, _ int) error { return listAll(ctx, c, "small/", count) }, "keys", rereads * count},
		requests("Page of a small folder", 1, lone.count, onePage("small/0000/", "Key", (count+folders-1)/folders)),
		requests("Page of 1,000 folders", 1, max(count/1000, 1), onePage("small/", "CommonPrefixes", min(count, folders))),
		{"Batch delete", 1, small.batches(), small.deleteBatch, "keys", count},
	}, []*objectSet{small, lone, medium, large}
}

func listAll(ctx context.Context, c *client, prefix string, wanted int) error {
	found := 0
	for token, more := "", true; more; more = token != "" {
		listed, err := c.list(ctx, prefix, "", token)
		if err != nil {
			return err
		}
		found += listed.count("Key")
		if token, err = listed.nextToken(); err != nil {
			return err
		}
	}
	return expect("keys under "+prefix, found, wanted)
}
