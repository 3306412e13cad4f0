package ranks

import (
	"os"
	"strconv"
)

// LibraryVariable names the MPI library to load. With the value NoLibrary, a launcher is ignored.
const (
	LibraryVariable = "SKIFF_MPI_LIBRARY"
	NoLibrary       = "none"
)

// Launch is what a launcher, such as mpiexec, left in the environment.
type Launch struct {
	// Variable is the one that showed it.
	Variable string
	// Count is the number of processes, or 0 if the launcher did not say.
	Count int
}

func (l Launch) String() string { return l.Variable + "=" + os.Getenv(l.Variable) }

// Launched reports whether a launcher may have started other processes beside this one.
func Launched() (launch Launch, several bool) {
	if os.Getenv(LibraryVariable) == NoLibrary {
		return Launch{}, false
	}
	// MPICH's launcher sets the first, and Open MPI's the second.
	for _, variable := range []string{"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"} {
		if count, err := strconv.Atoi(os.Getenv(variable)); err == nil {
			return Launch{variable, count}, count > 1
		}
	}
	// These protocols give the count only when they are asked, but Slurm states it beside them.
	for _, variable := range []string{"PMIX_RANK", "PMI_PORT"} {
		if os.Getenv(variable) != "" {
			count, _ := strconv.Atoi(os.Getenv("SLURM_STEP_NUM_TASKS"))
			return Launch{variable, count}, count != 1
		}
	}
	return Launch{}, false
}
