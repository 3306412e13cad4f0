//go:build unix

package parallel

import "syscall"

// preemptions returns how often the system has stopped one of the process's threads to run another.
func preemptions() int {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return int(usage.Nivcsw)
}
