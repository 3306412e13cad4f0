package parallel

import (
	"testing"
	"time"
)

// simulate returns the share of ten seconds that is lost, and the mean number of cores in use. While more
// than the free cores are, a team stalls for 3 ms after each stretch of work.
func simulate(all, free int, stretch time.Duration) (lost, used float64) {
	const total, stall = 10 * time.Second, 3 * time.Millisecond
	var c crowding
	preempted := 0
	for at := time.Duration(0); at < total; {
		inUse, start := c.usable(at, all), at
		at += stretch
		if inUse > free {
			at += stall
			preempted++
			c.stalled(at, stall, inUse, preempted)
			lost += stall.Seconds() / total.Seconds()
		}
		used += float64(inUse) * (at - start).Seconds() / total.Seconds()
	}
	return lost, used
}

func TestBusyCoresAreGivenUp(t *testing.T) {
	for _, c := range []struct{ all, free int }{{2, 1}, {8, 1}, {8, 7}, {64, 60}} {
		lost, used := simulate(c.all, c.free, 3*time.Millisecond)
		if lost > 0.05 || used < 0.7*float64(c.free) {
			t.Errorf("with %d of %d cores free, %.1f are used and %.0f%% of the time is lost",
				c.free, c.all, used, 100*lost)
		}
	}
}

func TestRareStallsCostNoCore(t *testing.T) {
	if _, used := simulate(2, 0, 100*time.Millisecond); used < 2 {
		t.Errorf("%v cores are used", used)
	}
}

func TestCoresComeBack(t *testing.T) {
	var c crowding
	for i := range 100 {
		c.stalled(time.Second, time.Second, c.usable(time.Second, 16), 10*i)
	}
	if crowded, later := c.usable(time.Second, 16), c.usable(3*time.Second, 16); crowded != 1 || later != 16 {
		t.Errorf("%d cores are used, and %d two seconds later", crowded, later)
	}
}

func TestLongPartsCostNoCore(t *testing.T) {
	var c crowding
	for at := time.Duration(0); at < time.Second; at += 5 * time.Millisecond {
		c.stalled(at, 4*time.Millisecond, 2, 0)
		if c.usable(at, 2) < 2 {
			t.Fatalf("a core is given up after %v, though no thread was stopped", at)
		}
	}
}

func TestASmallTeamOnALargeHostGivesUpItsOwnCores(t *testing.T) {
	var c crowding
	c.stalled(time.Second, time.Second, 2, 100)
	if usable := c.usable(time.Second, 64); usable != 1 {
		t.Errorf("%d cores are used", usable)
	}
}
