// Package bench owns the measuring of any S3 endpoint.
//
// It works in a bucket of its own, checks every byte and count that it reads, never retries, and
// stops at the first error: a figure from a server that fails is no figure.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-store/howdah/server/internal/secret"
)

const cleanUpTimeout = 5 * time.Minute

// Config says what to measure.
type Config struct {
	Endpoint  string      `default:"http://127.0.0.1:9000" placeholder:"URL" help:"The S3 endpoint. It need not be a Howdah."`
	AccessKey string      `required:"" placeholder:"KEY" help:"A key that may create a bucket there."`
	SecretKey secret.Text `required:"" placeholder:"SECRET" help:"Its secret."`
	Region    string      `default:"us-east-1" help:"The region to sign for."`
	Objects   int         `default:"20000" help:"How many small objects to store. The other workloads scale with it."`
	Fill      bool        `help:"Only store the small objects, and leave them there, to see what space they take."`
}

// Result is what one workload measured. Latencies are those of one step, in milliseconds.
type Result struct {
	Workload  string  `json:"workload"`
	Clients   int     `json:"clients"`
	PerSecond float64 `json:"per_second"`
	Unit      string  `json:"unit"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
}

// Progress is told of each workload as it begins, and returns what to call after each of its steps.
type Progress func(workload string, steps int) (stepped func())

// Run runs every workload once, and then removes what it stored.
func Run(ctx context.Context, config Config, progress Progress) (results []Result, err error) {
	if config.Objects < 1 {
		return nil, fmt.Errorf("--objects must be at least 1, not %d", config.Objects)
	}
	endpoint, err := url.Parse(strings.TrimSuffix(config.Endpoint, "/"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.Path != "" {
		return nil, fmt.Errorf("--endpoint must be like http://HOST:PORT or https://HOST, not %q", config.Endpoint)
	}
	bucket := "bench-" + strings.ToLower(rand.Text())
	clients := make([]*client, manyClients)
	for i := range clients {
		clients[i] = &client{endpoint: endpoint, bucket: bucket, signer: signer{
			accessKey: config.AccessKey, secretKey: config.SecretKey.Reveal(), region: config.Region,
		}}
		defer clients[i].close()
	}
	if err := clients[0].call(ctx, http.MethodPut, "", nil, nil, nil); err != nil {
		return nil, fmt.Errorf("create a bucket: %w", err)
	}
	workloads, sets := plan(config.Objects)
	if config.Fill {
		workloads = workloads[:1]
	} else {
		defer func() { err = errors.Join(err, cleanUp(ctx, clients[0], sets)) }()
	}

	for _, w := range workloads {
		result, err := measure(ctx, w, clients[:w.clients], progress(w.name, w.steps))
		if err != nil {
			return results, fmt.Errorf("%s: %w", w.name, err)
		}
		results = append(results, result)
	}
	return results, nil
}

func measure(ctx context.Context, w workload, clients []*client, stepped func()) (Result, error) {
	latencies := make([]time.Duration, w.steps)
	var taken atomic.Int64
	running, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, c := range clients {
		running.Go(func() error {
			for n := int(taken.Add(1)) - 1; n < w.steps; n = int(taken.Add(1)) - 1 {
				begun := time.Now()
				if err := w.run(ctx, c, n); err != nil {
					return err
				}
				latencies[n] = time.Since(begun)
				stepped()
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		return Result{}, err
	}
	elapsed := time.Since(start)
	slices.Sort(latencies)
	percentile := func(p int) float64 { return latencies[w.steps*p/100].Seconds() * 1000 }
	return Result{w.name, w.clients, float64(w.amount) / elapsed.Seconds(), w.unit, percentile(50), percentile(99)}, nil
}

// cleanUp also runs after an interrupt.
func cleanUp(ctx context.Context, c *client, sets []*objectSet) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	for _, set := range sets {
		for batch := range set.batches() {
			if err := set.deleteBatch(ctx, c, batch); err != nil {
				return fmt.Errorf("empty the bucket: %w", err)
			}
		}
	}
	return c.call(ctx, http.MethodDelete, "", nil, nil, nil)
}
