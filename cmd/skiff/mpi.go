//go:build mpi

package main

// This is behind a tag because loading MPI's library needs a dynamically linked program.
import _ "github.com/skiff/skiff/mpi"
