package main

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// closedLoop returns the answers a second of clients that ask again as soon as they have one.
func (w *workload) closedLoop(s *server, length time.Duration) float64 {
	var asked atomic.Int64
	var all sync.WaitGroup
	begun := time.Now()
	for range *clients {
		all.Go(func() {
			for time.Since(begun) < length {
				n := int(asked.Add(1))
				must(w.ask(s, n))
			}
		})
	}
	all.Wait()
	return float64(asked.Load()) / time.Since(begun).Seconds()
}

// flood sends requests at a fixed rate, whatever has become of those before.
func flood(w *workload, rate float64) {
	s := w.startSkiff()
	defer s.stop()
	var all sync.WaitGroup
	var refused atomic.Int64
	var resident []int
	const samples = 8
	sent := 0
	begun := time.Now()
	for ; len(resident) < samples; time.Sleep(5 * time.Millisecond) {
		for ; float64(sent) < rate*time.Since(begun).Seconds(); sent++ {
			n := sent
			all.Go(func() {
				if err := w.ask(s, n); errors.Is(err, errBusy) {
					refused.Add(1)
				} else {
					must(err)
				}
			})
		}
		if time.Since(begun) > *overload*time.Duration(len(resident)+1)/samples {
			resident = append(resident, s.residentMiB())
		}
	}
	all.Wait()
	fmt.Printf("\nAt %.0f requests a second for %v: %d right answers and %d of 429, and nothing else. "+
		"Resident MiB at even steps: %v\n",
		rate, *overload, sent-int(refused.Load()), refused.Load(), resident)
}

// drain sends SIGTERM under load. Each client must get answers until it is refused a connection.
func drain(w *workload) {
	const times = 5
	var late atomic.Int64
	for range times {
		s := w.startSkiff()
		var all sync.WaitGroup
		var signalled atomic.Bool
		for client := range *clients {
			all.Go(func() {
				for n := client; ; n += *clients {
					err := w.ask(s, n)
					if errors.Is(err, syscall.ECONNREFUSED) && signalled.Load() {
						return
					}
					must(err)
					if signalled.Load() {
						late.Add(1)
					}
				}
			})
		}
		time.Sleep(2 * time.Second)
		signalled.Store(true)
		s.stop()
		all.Wait()
		if !s.command.ProcessState.Success() {
			must(fmt.Errorf("the server ended with %v", s.command.ProcessState))
		}
	}
	fmt.Printf("\nSIGTERM under load, %d times: %d requests were answered after it, and none was lost.\n",
		times, late.Load())
}
