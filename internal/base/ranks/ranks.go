// Package ranks is what the processes of one training job can do together. It loads no library:
// package mpi does that, and registers the group.
package ranks

import (
	"errors"
	"fmt"
)

// Group is the processes of a job, as one of them sees it. All must make the same calls of
// the last three methods, in the same order, with as many bytes.
type Group interface {
	// Rank numbers this process, from 0.
	Rank() int
	Count() int
	// SumFloat32 replaces each number with its sum over the ranks. Parts may share a message.
	SumFloat32(parts ...[]float32) error
	SumFloat64(parts ...[]float64) error
	// Broadcast gives every rank the bytes of one.
	Broadcast(from int, parts ...[]byte) error
}

// Alone is the group of one process.
type Alone struct{}

func (Alone) Rank() int                      { return 0 }
func (Alone) Count() int                     { return 1 }
func (Alone) SumFloat32(...[]float32) error  { return nil }
func (Alone) SumFloat64(...[]float64) error  { return nil }
func (Alone) Broadcast(int, ...[]byte) error { return nil }

var registered Group

// Register sets the group that [World] returns. It is for an init function.
func Register(g Group) error {
	if registered != nil {
		return errors.New("a group of ranks is registered already")
	}
	registered = g
	return nil
}

// World returns the group of this process. If a launcher started several processes that cannot
// reach each other, that is an error, since each would train alone and write the same files.
// A launcher that does not say how many it started may have started one, so it is no reason to refuse.
func World() (Group, error) {
	if registered != nil {
		return registered, nil
	}
	if launch, _ := Launched(); launch.Count > 1 {
		return nil, fmt.Errorf("an MPI launcher started this process (%v), but the program does not import Skiff's "+
			"package mpi: import it, build skiff with -tags mpi, or set %s=%s for each process to train by itself",
			launch, LibraryVariable, NoLibrary)
	}
	return Alone{}, nil
}
