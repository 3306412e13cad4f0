package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// flood sends requests at fixed rates, whatever has become of those before, until the server takes no connection.
type flood struct {
	clients sync.WaitGroup
	// signalled is set just before SIGTERM, and closed once a connection has been refused.
	signalled, closed atomic.Bool

	mu      sync.Mutex
	tallies map[*job]*tally
	faults  map[string]int // by message
}

// tally counts how a job's requests ended.
type tally struct{ right, rightAfterSignal, busy, left, failed int }

func startFlood(url string, jobs []*job) *flood {
	f := &flood{tallies: map[*job]*tally{}, faults: map[string]int{}}
	for _, j := range jobs {
		f.tallies[j] = &tally{}
	}
	for _, j := range jobs {
		share := j.capacity / float64(len(jobs)) // the models share the cores
		f.clients.Go(func() { f.send(url, j, *overload*share) })
	}
	return f
}

func (f *flood) send(url string, j *job, perSecond float64) {
	begun := time.Now()
	for sent := 0; !f.closed.Load(); time.Sleep(5 * time.Millisecond) {
		for ; float64(sent) < perSecond*time.Since(begun).Seconds(); sent++ {
			r := &j.requests[sent%len(j.requests)]
			m := manners[rand.N(len(manners))]
			f.clients.Go(func() { f.count(j, check(url, r, m)) })
		}
	}
}

// port is taken out of messages, so that those of one fault are counted together.
var port = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func (f *flood) count(j *job, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	refused := errors.Is(err, syscall.ECONNREFUSED)
	if refused {
		f.closed.Store(true)
	}
	switch t := f.tallies[j]; {
	case refused && f.signalled.Load(): // the request was never sent
	case err == nil && f.signalled.Load():
		t.rightAfterSignal++
	case err == nil:
		t.right++
	case errors.Is(err, errBusy):
		t.busy++
	case errors.Is(err, errLeft):
		t.left++
	default:
		t.failed++
		f.faults[j.name+": "+port.ReplaceAllString(err.Error(), "HOST")]++
	}
}

// report prints a table, and returns the faults.
func (f *flood) report(jobs []*job) (err error) {
	fmt.Println("| requests | capacity alone, a second | right before SIGTERM | right after it | 429 | left | failed |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, j := range jobs {
		t := f.tallies[j]
		fmt.Printf("| %s | %.1f | %d | %d | %d | %d | %d |\n",
			j.name, j.capacity, t.right, t.rightAfterSignal, t.busy, t.left, t.failed)
		if t.right == 0 {
			err = errors.Join(err, fmt.Errorf("no %s were answered", j.name))
		}
	}
	for message, count := range f.faults {
		err = errors.Join(err, fmt.Errorf("%d times, %s", count, message))
	}
	return err
}
