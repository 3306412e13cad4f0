package mpi_test

import (
	"fmt"

	"github.com/skiff/skiff/mpi"
)

// Training needs only the import. Under mpiexec every rank runs all of main, so a program
// asks for its rank before it prints or writes its results.
func Example() {
	if mpi.Rank() == 0 {
		fmt.Println("processes:", mpi.Count())
	}
	// Output: processes: 1
}
