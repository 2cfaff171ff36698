//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/howdah-store/howdah/server/internal/schema"
)

const (
	longestGap   = 2 * time.Second // Between two faults, so that two or three overlap.
	longestFault = 5 * time.Second
)

// fault is a kind of trouble. Strike brings it on one of the victims, and returns what ends it.
type fault struct {
	name    string
	victims []victim
	strike  func(victim) (heal func())
}

// victim is a process, a database or a link. It suffers one fault at a time.
type victim = fmt.Stringer

func newFault[V victim](name string, victims []V, strike func(V) (heal func())) fault {
	all := make([]victim, len(victims))
	for i, each := range victims {
		all[i] = each
	}
	return fault{name, all, func(v victim) func() { return strike(v.(V)) }}
}

// networkFault strikes a link, or the way to a database's present primary.
func (c *cluster) networkFault(name string, strike func(*link) (heal func())) fault {
	var victims []victim
	for _, each := range c.links {
		victims = append(victims, each)
	}
	for _, each := range c.databases {
		victims = append(victims, each)
	}
	return newFault(name, victims, func(v victim) func() {
		if database, ok := v.(*database); ok {
			return strike(database.links[0])
		}
		return strike(v.(*link))
	})
}

func (c *cluster) faults(random *rand.Rand) []fault {
	kill := func(p *process) func() { p.Kill(); return p.Launch }
	pause := func(p *process) func() { p.Pause(); return p.Resume }
	bring := func(l *link, bad weather) func() {
		l.set(bad)
		return func() { l.set(weather{}) }
	}
	someHours := func() time.Duration { return time.Duration(10+random.IntN(3*60*60)) * time.Second }
	stateless := slices.Concat(c.gateways, c.controllers)

	return []fault{
		newFault("SIGKILL of a node", c.nodes, kill),
		newFault("SIGSTOP of a node", c.nodes, pause),
		newFault("SIGKILL of a gateway or controller", stateless, kill),
		newFault("SIGSTOP of a gateway or controller", stateless, pause),
		newFault("wiped disk", c.nodes, func(p *process) func() {
			if random.IntN(2) == 0 {
				_ = os.RemoveAll(p.disk) // The running node may be adding files.
				return func() {}
			}
			p.Kill()
			require.NoError(c.t, os.RemoveAll(p.disk))
			return p.Launch
		}),
		newFault("full disk", c.nodes, func(p *process) func() {
			c.limitFileSize(p, 0)
			return func() { c.limitFileSize(p, unix.RLIM_INFINITY) }
		}),

		c.networkFault("cut connections", func(l *link) func() { return bring(l, weather{cut: true}) }),
		c.networkFault("slow connections", func(l *link) func() {
			return bring(l, weather{delay: time.Duration(20+random.IntN(300)) * time.Millisecond})
		}),
		c.networkFault("requests that arrive late", func(l *link) func() { return bring(l, weather{holdRequests: true}) }),
		c.networkFault("lost answers", func(l *link) func() {
			l.set(weather{holdAnswers: true})
			return func() { bring(l, weather{cut: true})() }
		}),

		newFault("PostgreSQL crash", c.databases, func(d *database) func() { d.primary.Crash(); return d.restart }),
		// Keepers have no replicas: the other two are a keeper's.
		newFault("promotion of a replica", c.databasesOf(schema.Control, schema.S3Meta, schema.S3DB), func(d *database) func() {
			replica := d.addSynchronousReplica()
			return func() { d.failOver(replica) }
		}),
		// A clock that went ahead stays there, or what it stamped meanwhile would not be due for hours.
		newFault("clock jumps ahead", c.databases, func(d *database) func() {
			d.ahead += someHours()
			d.skew(d.ahead)
			return func() {}
		}),
		newFault("clock jumps back", c.databases, func(d *database) func() {
			d.skew(-someHours())
			return func() { d.skew(d.ahead) }
		}),
	}
}

// limitFileSize with 0 makes every write to a file fail, as a full disk does.
func (c *cluster) limitFileSize(p *process, size uint64) {
	err := unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
	if err != unix.ESRCH { // It could not start, and its next run has no limit.
		require.NoError(c.t, err)
	}
}

// storm deals faults from a shuffled deck, so that every kind has had its turn before any has another.
type storm struct {
	*cluster
	random *rand.Rand
	tally  *tally
	deck   []fault
	wounds []wound
}

// wound is a fault that has struck, and is not yet healed.
type wound struct {
	victim victim
	until  time.Time
	heal   func()
}

// rage strikes until it is enough and every kind of fault has struck, and then heals everything.
func (s *storm) rage(enough func() bool) {
	kinds := s.faults(s.random)
	for struck := 0; struck < len(kinds) || !enough(); struck++ {
		if len(s.deck) == 0 {
			s.deck = slices.Clone(kinds)
			s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		s.strike(s.deck[0])
		s.deck = s.deck[1:]
		next := time.Now().Add(s.upTo(longestGap))
		s.tendUntil(func() bool { return time.Now().After(next) })
	}
	s.tendUntil(func() bool { return len(s.wounds) == 0 })
	eventually(s.t, func(c *assert.CollectT) {
		s.revive()
		for _, each := range s.processes() {
			assert.NoError(c, each.Ready(), "%s", each)
		}
	})
}

func (s *storm) upTo(longest time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(longest)))
}

func (s *storm) strike(kind fault) {
	chosen, duration := kind.victims[s.random.IntN(len(kind.victims))], s.upTo(longestFault)
	s.tendUntil(func() bool { return !s.wounded(chosen) })
	s.note("%s: %s", kind.name, chosen)
	heal := kind.strike(chosen)
	s.wounds = append(s.wounds, wound{chosen, time.Now().Add(duration), heal})
	s.tally.add(faults, kind.name)
}

func (s *storm) wounded(v victim) bool {
	return slices.ContainsFunc(s.wounds, func(w wound) bool { return w.victim == v })
}

// tendUntil heals each wound when its time is up.
func (s *storm) tendUntil(done func() bool) {
	for ; !done(); time.Sleep(20 * time.Millisecond) {
		s.wounds = slices.DeleteFunc(s.wounds, func(w wound) bool {
			if time.Now().Before(w.until) {
				return false
			}
			w.heal()
			s.note("healed: %s", w.victim)
			return true
		})
		s.revive()
	}
}

// revive does a service manager's job. A process may refuse to start while a database is away, but
// one that has started must never exit by itself.
func (s *storm) revive() {
	for _, each := range s.processes() {
		if s.wounded(each) || !each.Exited() {
			continue
		}
		if output := each.RunOutput(); each.Wait() != 1 || strings.Contains(output, " is listening") {
			s.t.Errorf("%s exited by itself:\n%s", each, output[max(0, len(output)-4<<10):])
		}
		each.Launch()
	}
}
