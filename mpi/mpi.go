// Package mpi lets several processes train one model together. Import it for that effect:
//
//	import _ "github.com/skiff/skiff/mpi"
//
// Under "mpiexec -n 4 ./program", each optim.Trainer then shares out its batches, sums the
// gradients of all four processes, and saves from the first. Without mpiexec the program is
// one process, and needs no library.
//
// It needs no cgo. On Linux it loads MPICH, or any library with the standard ABI of MPI 5, at
// run time, so a program that imports it is linked dynamically. The variable SKIFF_MPI_LIBRARY
// gives the library's path. If none can be used, the program says why and ends before main.
//
// MPI must be told when a process ends, and Go runs nothing after main. So the process that
// mpiexec starts stays in this package's init, as a supervisor: it starts the program again,
// makes the MPI calls for it, and sees how it ends. Packages that are initialised before this
// one are therefore initialised in both processes.
package mpi

import (
	"fmt"
	"os"

	"github.com/skiff/skiff/internal/base/ranks"
)

var world ranks.Group = ranks.Alone{}

func init() {
	err := start()
	if err == nil {
		err = ranks.Register(world)
	}
	if err != nil {
		report(err)
		os.Exit(1)
	}
}

// Rank returns the number of this process, from 0. By custom, only rank 0 prints and writes results.
func Rank() int { return world.Rank() }

// Count returns how many processes there are.
func Count() int { return world.Count() }

// Barrier returns once every rank has called it, such as after rank 0 has written a file that all read.
func Barrier() error { return ranks.Barrier(world) }

func report(err error) { fmt.Fprintln(os.Stderr, "skiff/mpi:", err) }
