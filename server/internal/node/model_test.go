package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/howdah-store/howdah/server/internal/blob"
	"github.com/howdah-store/howdah/server/internal/id"
	"github.com/howdah-store/howdah/server/internal/layer"
	"github.com/howdah-store/howdah/server/internal/protocol"
)

// TestModel takes random steps on nodes of which all but one are stale and never told. No
// acknowledged blob may be lost, and no node may return wrong bytes. A seed fixes the steps, but
// not how background work interleaves with them. HOWDAH_MODEL_SEEDS asks for more seeds.
func TestModel(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("HOWDAH_MODEL_SEEDS"))
	for seed := range uint64(max(seeds, 3)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			for range 300 {
				m.step()
			}
			m.finish()
		})
	}
}

type model struct {
	*cluster
	random    *rand.Rand
	processes []*process // The last is the newest.
	live      []stored
	deleted   []stored
	mend      func() // Of the keeper that is down.

	faultsMu sync.Mutex
	faults   *rand.Rand
	late     []func() error // Index uploads that were reported as failed, and have yet to land.
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{cluster: newCluster(t, 3), random: rand.New(rand.NewPCG(seed, 1)), faults: rand.New(rand.NewPCG(seed, 2)), mend: func() {}}
	m.config.Timelines.SmallBlobLimit = small
	m.config.Timelines.CheckpointDistance, m.config.Timelines.CompactionThreshold = 8*small, 2
	m.config.Timelines.MaxRetryDelay = 10 * time.Millisecond
	m.processes = []*process{m.first()}
	return m
}

func (m *model) flaky(operation, key string, call func() error) error {
	m.faultsMu.Lock()
	roll := m.faults.IntN(60)
	if roll == 0 && operation == "put" && layer.IsIndex(key) {
		m.late = append(m.late, call)
	}
	m.faultsMu.Unlock()
	switch {
	case roll == 0:
		return errInjected
	case roll == 1 && operation == "put":
		return errors.Join(call(), errInjected)
	}
	return call()
}

func (m *model) step() {
	ctx := m.t.Context()
	p := m.processes[len(m.processes)-1]
	if m.random.IntN(3) == 0 {
		p = m.processes[m.random.IntN(len(m.processes))]
	}
	// Any of these may fail: the node may be stale, and remote storage is flaky.
	switch roll := m.random.IntN(100); {
	case roll < 35:
		if written, err := p.tryPut(m.random.IntN(small * 5 / 4)); err == nil {
			m.live = append(m.live, written)
		}
	case roll < 47:
		m.delete(p)
	case roll < 57:
		m.checkReads(p)
	case roll < 65:
		_ = p.Checkpoint(ctx, m.shard, m.timeline)
	case roll < 71:
		_ = p.Compact(ctx, m.shard, m.timeline)
	case roll < 77:
		_, _ = p.Scrub(ctx, m.shard)
	case roll < 87:
		_ = p.FlushDeletions(ctx, true)
	case roll < 91:
		m.mend()
		m.mend = m.keepers[m.random.IntN(3)].fail(m.t)
	case roll < 94:
		m.landLateUploads()
	case roll < 95:
		m.issue(m.shard, 99, protocol.AttachedSingle) // To a node that never starts.
	case roll < 97:
		p.crash()
		m.add(m.launch(p.ID(), p.dir), p)
	default:
		m.add(m.launch(id.Node(1+m.random.IntN(3)), m.t.TempDir()), nil)
	}
}

func (m *model) delete(p *process) {
	if len(m.live) == 0 {
		return
	}
	at := m.random.IntN(len(m.live))
	victim := m.live[at]
	m.live = slices.Delete(m.live, at, at+1) // After a failure it may be either.
	if p.DeleteBlobs(m.t.Context(), m.shard, []id.Blob{victim.ID}) == nil {
		m.deleted = append(m.deleted, victim)
	}
}

func (m *model) checkReads(p *process) {
	for _, b := range m.live {
		if data, err := p.read(b); err != nil {
			require.ErrorIs(m.t, err, blob.ErrUnavailable, "a live blob is never missing or damaged")
		} else {
			require.True(m.t, bytes.Equal(b.data, data))
		}
	}
}

func (m *model) landLateUploads() {
	m.faultsMu.Lock()
	defer m.faultsMu.Unlock()
	for _, upload := range m.late {
		require.NoError(m.t, upload())
	}
	m.late = nil
}

// add attaches the shard on a new process, without waiting for that to finish.
func (m *model) add(p, replaced *process) {
	const mostProcesses = 4
	p.started().intercept(m.flaky)
	if _, err := p.Location(m.shard); err != nil {
		require.NoError(m.t, p.SetLocation(context.Background(), m.shard, m.issue(m.shard, p.ID(), protocol.AttachedSingle), 0, true))
	}
	m.processes = append(slices.DeleteFunc(m.processes, func(other *process) bool { return other == replaced }), p)
	if len(m.processes) > mostProcesses {
		m.processes[0].crash()
		m.processes = m.processes[1:]
	}
}

// finish checks everything on a fresh node, and that deleting it all leaves only an index.
func (m *model) finish() {
	for _, p := range m.processes {
		p.crash()
	}
	m.landLateUploads()
	p := m.start(4).attach(protocol.AttachedSingle)
	p.checkpoint()
	p.compact()
	p.scrub()
	require.Greater(m.t, len(m.live)+len(m.deleted), 10, "too few writes got through to show anything")
	p.requireBlobs(m.live...)
	for _, b := range m.deleted {
		p.requireError(b, blob.ErrNotFound)
	}

	var everything []stored
	m.sweep = func(blobs []blob.Written) bool {
		for _, written := range blobs {
			everything = append(everything, stored{Written: written})
		}
		return true
	}
	require.NoError(m.t, p.Sweep(m.t.Context(), m.shard, m.timeline))
	p.remove(everything...)
	p.checkpoint()
	p.runDeletions()
	require.Equal(m.t, []string{layer.Keys{Shard: m.shard, Timeline: m.timeline}.Index(m.generation())}, m.keys(anyKey))
}
