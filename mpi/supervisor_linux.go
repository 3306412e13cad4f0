package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/internal/base/ranks"
)

// grace is how long the other ranks may go on working after one has ended with a failure. All ranks
// get a step's error, and rank 0 may then still have a checkpoint to write.
const grace = time.Minute

// supervisor makes one rank's MPI calls. It runs in init, and so on the main thread alone.
type supervisor struct {
	*session
	program *program
}

// supervise runs the program as a rank of the job, and then ends this process.
func supervise(launch ranks.Launch) error {
	lib, err := load()
	if err != nil {
		return fmt.Errorf("an MPI launcher started this process (%v), but %w", launch, err)
	}
	session, err := lib.start()
	if err != nil {
		return err
	}
	// A library that does not speak its launcher's protocol makes a job of each process.
	if session.count == 1 || launch.Count != 0 && session.count != launch.Count {
		return fmt.Errorf("an MPI launcher started this process (%v), but %s counts %d in the job: "+
			"use the mpiexec that came with that library (Open MPI's is not supported)",
			launch, lib.path, session.count)
	}
	s := supervisor{session: session}
	s.program, err = startProgram(s.rank, s.count)
	status := 0
	if err == nil {
		status, err = s.serve()
	}
	if err != nil {
		report(fmt.Errorf("rank %d: %w", s.rank, err))
		s.abort()
		os.Exit(1)
	}
	return s.exit(status)
}

// serve returns the exit status once all the ranks have stopped. After an error the others may not have.
func (s supervisor) serve() (status int, err error) {
	for {
		r, err := s.program.next()
		if err != nil {
			return 0, err
		}
		if err := s.meet(r); err != nil {
			return 0, err
		}
		// MPI would hang, or mix the data, if the ranks made different calls.
		if err := disagreement(s.requests); err != nil {
			if s.rank == 0 {
				report(err)
			}
			return cmp.Or(int(r.Status), 1), nil
		}
		if r.Operation == end {
			return int(r.Status), nil
		}
		if err := s.perform(r); err != nil {
			return 0, err
		}
		s.program.reply()
	}
}

// meet waits until each rank has a request. MPI's own waits spin, which would take a core from
// a rank that is still computing.
func (s supervisor) meet(own request) error {
	gathering, err := s.beginGather(own)
	if err != nil {
		return err
	}
	for began := time.Now(); ; {
		if isDone, err := s.advance(gathering); isDone || err != nil {
			return err
		}
		if err := s.program.fault(); err != nil {
			return err
		}
		waited := time.Since(began)
		if own.Status != 0 && waited > grace {
			return fmt.Errorf("the program %v, and other ranks are still at work after %v", own, grace)
		}
		// Sleeping for a share of the time so far adds at most that share to the wait.
		sleep(min(waited/16, 20*time.Millisecond))
	}
}

// perform moves the data. That takes this core, but two ranks that share one must take
// turns often, since each can pass the other only a little at a time.
func (s supervisor) perform(r request) error {
	const turn = 200 * time.Microsecond
	moving, err := s.begin(r, s.program.bucket)
	if err != nil {
		return err
	}
	for began := time.Now(); ; {
		if isDone, err := s.advance(moving); isDone || err != nil {
			return err
		}
		if time.Since(began) > turn {
			sleep(time.Microsecond)
			began = time.Now()
		}
	}
}

// sleep is finer than time.Sleep, which may take a millisecond. A signal only shortens it.
func sleep(d time.Duration) {
	pause := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&pause, nil)
}

func disagreement(all []request) error {
	other := slices.IndexFunc(all, func(r request) bool { return !r.matches(all[0]) })
	if other < 0 {
		return nil
	}
	message := fmt.Sprintf("the job is ended, since rank 0 %v while rank %d %v", all[0], other, all[other])
	if all[0].Status == 0 && all[other].Status == 0 {
		message += ": all ranks must make the same calls of Step, Load and Barrier"
	}
	return errors.New(message)
}
