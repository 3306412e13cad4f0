//go:build !unix

package parallel

// preemptions gives as many as there has been time for, since the system does not tell.
func preemptions() int { return int(now() / timeSlice) }
