package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// withCores lets helpers join on a machine of any size, once earlier ones have parked.
func withCores(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	host.usable(now()+time.Hour, n) // takes back the cores that earlier tests gave up
	t.Cleanup(func() {
		for busy.Load() != 0 {
			runtime.Gosched()
		}
		runtime.GOMAXPROCS(before)
	})
}

// checkRun writes without locks, so that the race detector checks the team.
func checkRun(t *testing.T, team *Team) {
	team.Begin()
	defer team.End()
	for _, parts := range []int{0, 1, 2, 3, 7, 64, 1000} {
		done, working := make([]int, parts), make([]atomic.Bool, team.Size())
		team.For(parts, Func(func(worker, part int) {
			if working[worker].Swap(true) {
				t.Errorf("worker %d has two parts at once", worker)
			}
			done[part]++
			working[worker].Store(false)
		}))
		if i := slices.IndexFunc(done, func(n int) bool { return n != 1 }); i >= 0 {
			t.Errorf("a team of %d did part %d of %d %d times", team.Size(), i, parts, done[i])
		}
	}
}

func TestEveryPartIsDoneOnce(t *testing.T) {
	withCores(t, 4)
	for _, size := range []int{0, 1, 2, 3, 7} {
		team := NewTeam(size)
		for range 20 {
			checkRun(t, team)
		}
	}
}

func TestManyTeams(t *testing.T) {
	withCores(t, 4)
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			team := NewTeam(1 + i%4)
			for range 10 {
				checkRun(t, team)
			}
		})
	}
	group.Wait()
}

func TestPanicReachesTheOwner(t *testing.T) {
	withCores(t, 4)
	for culprit := range 2 {
		team := NewTeam(2)
		func() {
			team.Begin()
			defer team.End()
			defer func() {
				if r := recover(); r != "fault" {
					t.Errorf("the panic of worker %d became %v", culprit, r)
				}
			}()
			// Each worker holds its part until the other has one.
			var both sync.WaitGroup
			both.Add(2)
			team.For(2, Func(func(worker, _ int) {
				both.Done()
				both.Wait()
				if worker == culprit {
					panic("fault")
				}
			}))
		}()
		checkRun(t, team)
	}
}

func TestOwnerSleepsUntilASlowHelperIsDone(t *testing.T) {
	withCores(t, 4)
	team := NewTeam(2)
	team.Begin()
	defer team.End()
	var both sync.WaitGroup
	both.Add(2)
	done := false
	team.For(2, Func(func(worker, _ int) {
		both.Done()
		both.Wait()
		if worker == 0 {
			return
		}
		for !team.sleeping.Load() {
			runtime.Gosched()
		}
		done = true
	}))
	if !done {
		t.Error("the owner went on without the helper")
	}
}

func TestNoHelperJoinsWithoutAFreeCore(t *testing.T) {
	withCores(t, 2)
	team, other := NewTeam(4), NewTeam(4)
	for _, each := range []*Team{team, other} {
		each.Begin()
		defer each.End()
	}
	team.For(100, Func(func(worker, _ int) {
		runtime.Gosched()
		if worker != 0 {
			t.Errorf("worker %d joined", worker)
		}
	}))
}

func TestSharesAreEvenAndWhole(t *testing.T) {
	for _, n := range []int{0, 1, 5, 64, 1<<31 - 1} {
		for parts := 1; parts < 10; parts++ {
			end := 0
			for part := range parts {
				from, to := Share(n, parts, part)
				if extra := to - from - n/parts; from != end || extra < 0 || extra > 1 {
					t.Errorf("share %d of %d in %d is from %d to %d", part, parts, n, from, to)
				}
				end = to
			}
			if end != n {
				t.Errorf("%d shares of %d end at %d", parts, n, end)
			}
		}
	}
}
