// Package parallel shares the steps of a run between cores.
//
// Waking a goroutine costs more than a small step, so helpers spin between
// the steps of a run and park when it ends. They join only while a core is
// free: when many runs are under way, each keeps to its own, and cores that
// other processes keep busy are left to them.
package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Task is work in independent parts.
type Task interface {
	// Do does one part. No two calls at once have the same worker, which is
	// less than the team's Size.
	Do(worker, part int)
}

// Func is a function as a [Task].
type Func func(worker, part int)

// Do calls it.
func (f Func) Do(worker, part int) { f(worker, part) }

const (
	spinsPerYield = 2000 // about 2 µs
	idleYields    = 1000 // a helper with no work for this long parks
	// patience is how much longer than its own share took an owner spins for its helpers.
	patience = 200 * time.Microsecond
)

var (
	busy   atomic.Int32 // goroutines in a run, helpers included
	cores  atomic.Int32 // that they may use
	host   crowding
	parked = make(chan chan *seat, 1024)
)

// Team is the goroutine that owns it, and its helpers.
type Team struct {
	seats   []seat
	task    Task
	running atomic.Bool
	job     atomic.Uint32 // odd while parts may be claimed
	inside  atomic.Int32  // helpers that may be reading task
	failure atomic.Pointer[any]
	counted time.Duration // when cores was last set in this run, or 0

	// The last helper to leave wakes an owner that sleeps.
	sleeping atomic.Bool
	wake     chan struct{}
}

// A seat has a share of the parts. A worker empties its own first, so that it
// meets the same rows, still in its cache, from one step to the next.
type seat struct {
	team   *Team
	worker int
	end    int64
	next   atomic.Int64
	taken  atomic.Bool
	_      [128]byte // keeps neighbours' counters off this cache line
}

// NewTeam returns a team of at most size workers.
func NewTeam(size int) *Team {
	t := &Team{seats: make([]seat, max(size, 1)), wake: make(chan struct{}, 1)}
	for i := range t.seats {
		t.seats[i].team = t
		t.seats[i].worker = i
	}
	return t
}

// Size returns the most workers that the team can have.
func (t *Team) Size() int { return len(t.seats) }

// Begin starts a run.
func (t *Team) Begin() {
	busy.Add(1)
	t.running.Store(true)
	t.counted = 0
}

// End finishes a run, and lets the helpers park.
func (t *Team) End() {
	t.running.Store(false)
	busy.Add(-1)
}

// For does every part of task, and returns when all are done. A panic on a
// helper is raised again here.
func (t *Team) For(parts int, task Task) {
	if parts <= 1 || len(t.seats) == 1 {
		for part := range parts {
			task.Do(0, part)
		}
		return
	}
	t.task = task
	for i := range t.seats {
		t.seats[i].next.Store(int64(parts) * int64(i) / int64(len(t.seats)))
		t.seats[i].end = int64(parts) * int64(i+1) / int64(len(t.seats))
	}
	t.job.Add(1)
	start := now()
	t.recruit(start)
	t.work(0)
	t.job.Add(1)
	if t.inside.Load() != 0 {
		t.await(start)
	}
	if failure := t.failure.Swap(nil); failure != nil {
		panic(*failure)
	}
}

// await returns when the helpers have finished their parts. Each took at most one since the
// owner took its last, so one that is far behind may have lost its core. The owner then offers its own.
func (t *Team) await(start time.Duration) {
	finished := now()
	due := finished + (finished - start) + patience
	for spins := 1; t.inside.Load() != 0; spins++ {
		if spins%spinsPerYield != 0 || now() < due {
			continue
		}
		t.sleeping.Store(true)
		for t.inside.Load() != 0 {
			<-t.wake
		}
		t.sleeping.Store(false)
		host.stalled(now(), now()-due, int(busy.Load()), preemptions())
		t.counted = 0
	}
}

// leave ends a helper's part in a job.
func (t *Team) leave() {
	if t.inside.Add(-1) == 0 && t.sleeping.Load() {
		select {
		case t.wake <- struct{}{}:
		default:
		}
	}
}

func (t *Team) work(worker int) {
	defer func() {
		if r := recover(); r != nil {
			failure := r
			t.failure.CompareAndSwap(nil, &failure)
		}
	}()
	for i := range t.seats {
		s := &t.seats[(worker+i)%len(t.seats)]
		for part := s.next.Add(1) - 1; part < s.end; part = s.next.Add(1) - 1 {
			t.task.Do(worker, int(part))
		}
	}
}

func (t *Team) recruit(at time.Duration) {
	if t.counted == 0 || at-t.counted > shortestRest {
		cores.Store(int32(host.usable(at, runtime.GOMAXPROCS(0))))
		t.counted = at
	}
	for i := 1; i < len(t.seats) && busy.Load() < cores.Load(); i++ {
		if s := &t.seats[i]; !s.taken.Load() {
			s.taken.Store(true)
			busy.Add(1)
			select {
			case wake := <-parked:
				wake <- s
			default:
				go serve(s)
			}
		}
	}
}

// serve is the life of a helper, which goes from one seat to the next.
func serve(s *seat) {
	wake := make(chan *seat, 1)
	for {
		s.help()
		parked <- wake
		busy.Add(-1)
		s.taken.Store(false)
		s = <-wake
	}
}

func (s *seat) help() {
	t := s.team
	var done uint32
	for spins := 1; t.running.Load() && spins < idleYields*spinsPerYield; spins++ {
		if job := t.job.Load(); job%2 == 1 && job != done {
			t.inside.Add(1)
			if t.job.Load() == job {
				t.work(s.worker)
			}
			t.leave()
			done = job
			spins = 0
			if busy.Load() > cores.Load() {
				return
			}
		} else if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
}

// Share returns the bounds of one of parts nearly equal shares of n.
func Share(n, parts, part int) (from, to int) {
	return int(int64(n) * int64(part) / int64(parts)), int(int64(n) * int64(part+1) / int64(parts))
}
