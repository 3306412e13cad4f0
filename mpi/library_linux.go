package mpi

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/skiff/skiff/internal/base/library"
	"github.com/skiff/skiff/internal/base/ranks"
)

// abi is the constants of an mpi.h. Functions have the same names and parameters in each.
type abi struct {
	commWorld, byteType, floatType, doubleType, sum uintptr
	inPlace, statusIgnore, threadFunneled           uintptr
}

var (
	// standardABI is that of MPI 5.0.
	standardABI = abi{
		commWorld: 0x101, byteType: 0x247, floatType: 0x210, doubleType: 0x214, sum: 0x21,
		inPlace: 1, statusIgnore: 0, threadFunneled: 1024,
	}
	mpichABI = abi{
		commWorld: 0x44000000, byteType: 0x4c00010d, floatType: 0x4c00040a, doubleType: 0x4c00080b, sum: 0x58000003,
		inPlace: ^uintptr(0), statusIgnore: 1, threadFunneled: 1,
	}
)

// usualNames are those of the standard ABI, of Debian's MPICH, of other builds of MPICH, and
// of Open MPI. That is loaded only so that the error can name it.
var usualNames = []string{"libmpi_abi.so.1", "libmpi_abi.so.0", "libmpich.so.12", "libmpi.so.12", "libmpi.so.40"}

// mpiLibrary is the few functions that a supervisor calls.
type mpiLibrary struct {
	path string
	abi

	initThread, commRank, commSize, finalize library.Function
	iallreduce, ibcast, iallgather, test     library.Function
	abortJob, exitProcess                    library.Function
}

func load() (*mpiLibrary, error) {
	names := usualNames
	if path := os.Getenv(ranks.LibraryVariable); path != "" {
		names = []string{path}
	}
	opened, err := library.Open(names...)
	if err != nil {
		return nil, fmt.Errorf("no MPI library loads: install MPICH, or set %s to the path of libmpi_abi.so (%w)",
			ranks.LibraryVariable, err)
	}
	l := &mpiLibrary{path: opened.Path}
	l.abi, err = abiOf(opened)
	if err != nil {
		return nil, err
	}
	return l, opened.Bind(map[string]*library.Function{
		"MPI_Init_thread": &l.initThread, "MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize,
		"MPI_Iallreduce": &l.iallreduce, "MPI_Ibcast": &l.ibcast, "MPI_Iallgather": &l.iallgather,
		"MPI_Test": &l.test, "MPI_Finalize": &l.finalize, "MPI_Abort": &l.abortJob,
		"exit": &l.exitProcess, // of the C library beneath it
	})
}

// abiOf tells which constants a library takes. With the wrong ones it would crash.
func abiOf(l library.Library) (abi, error) {
	var f library.Function
	has := func(symbol string) bool { return l.Bind(map[string]*library.Function{symbol: &f}) == nil }
	if has("MPI_Abi_get_version") {
		var major, minor int32 // -1 from a library that is built with another ABI
		f.Call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
		if major == 1 {
			return standardABI, nil
		}
	}
	if has("ompi_mpi_comm_world") {
		return abi{}, fmt.Errorf("%s has Open MPI's own ABI, which is not supported: "+
			"use MPICH, or a library with the standard ABI of MPI 5", l.Path)
	}
	if has("MPIR_Dup_fn") { // MPICH's mpi.h names it, so every library with that ABI exports it
		return mpichABI, nil
	}
	return abi{}, fmt.Errorf("%s has neither MPICH's ABI nor the standard ABI of MPI 5", l.Path)
}
