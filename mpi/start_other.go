//go:build !linux

package mpi

import (
	"fmt"
	"runtime"

	"github.com/skiff/skiff/internal/base/ranks"
)

func start() error {
	if launch, several := ranks.Launched(); several {
		return fmt.Errorf("an MPI launcher started this process (%v), but that needs Linux, not %s",
			launch, runtime.GOOS)
	}
	return nil
}
