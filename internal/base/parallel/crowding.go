package parallel

import (
	"cmp"
	"sync"
	"time"
)

const (
	// Stalls may take one part in stallShare of the time, and a burst of them maxDebt more.
	stallShare = 20
	maxDebt    = 8 * time.Millisecond
	// timeSlice is about the longest that a system stops a thread for at a time.
	timeSlice = 4 * time.Millisecond
	// A core that was given up is tried again after a rest, which doubles while the tries fail.
	shortestRest = 25 * time.Millisecond
	longestRest  = 800 * time.Millisecond
)

var origin = time.Now()

func now() time.Duration { return time.Since(origin) }

// crowding learns how many cores other processes leave free. A helper that shares its core is
// stopped for milliseconds at a time, in the middle of a part, and the whole team waits.
type crowding struct {
	mu        sync.Mutex
	ceiling   int // on the cores in use, or 0 for none
	preempted int // the process's count, as of the last stall
	// debt is the time lost to stalls beyond their share, as of the last one.
	debt, lastStall time.Duration
	rest, nextTry   time.Duration
}

// stalled notes that a team lost some time, while so many cores were in use. It counts only as much as
// the system's preemptions can explain, since a helper may just have had a long part.
func (c *crowding) stalled(at, lost time.Duration, inUse, preempted int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lost = min(lost, time.Duration(max(preempted-c.preempted, 0))*timeSlice)
	c.preempted = preempted
	c.debt = max(c.debt-(at-c.lastStall)/stallShare, 0) + lost
	c.lastStall = at
	if c.debt <= maxDebt || inUse <= 1 {
		return
	}
	if at-c.nextTry > longestRest {
		c.rest = 0 // the last try went well
	}
	c.rest = min(max(2*c.rest, shortestRest), longestRest)
	c.nextTry = at + c.rest
	c.ceiling = inUse - max(inUse/4, 1)
	c.debt = 0
}

// usable returns how many of the process's cores to use.
func (c *crowding) usable(at time.Duration, all int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.ceiling > 0 && at >= c.nextTry {
		c.ceiling++
		if c.ceiling >= all {
			c.ceiling = 0
			break
		}
		c.nextTry += shortestRest
	}
	return min(cmp.Or(c.ceiling, all), all)
}
