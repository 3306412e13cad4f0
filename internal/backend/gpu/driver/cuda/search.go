package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// pathVariable lists folders to search before the system's.
const pathVariable = "SKIFF_CUDA_PATH"

// releases are the major versions of CUDA that serve, best first.
var releases = []int{13, 12, 11}

// folders ends with "", for the system's search.
func folders() []string {
	var all []string
	for _, folder := range filepath.SplitList(os.Getenv(pathVariable)) {
		if absolute, err := filepath.Abs(folder); err == nil && folder != "" {
			all = append(all, absolute)
		}
	}
	return append(all, "")
}

// fileName formats this system's name for a library.
func fileName(unix, windows string, version ...any) string {
	if runtime.GOOS == "windows" {
		return fmt.Sprintf(windows, version...)
	}
	return fmt.Sprintf(unix, version...)
}
