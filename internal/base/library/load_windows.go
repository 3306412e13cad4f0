//go:build amd64 || arm64

package library

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

const supported = true

// open looks for a bare name beside the program, in System32 and along PATH, but
// not in the working folder, where anyone may have left a file.
func open(path string) (uintptr, error) {
	const trusted = windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS
	if filepath.IsAbs(path) {
		handle, err := windows.LoadLibraryEx(path, 0, trusted|windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
		return uintptr(handle), nil
	}
	handle, err := windows.LoadLibraryEx(path, 0, trusted)
	if err == nil {
		return uintptr(handle), nil
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) {
			if handle, err := open(filepath.Join(folder, path)); err == nil {
				return handle, nil
			}
		}
	}
	return 0, fmt.Errorf("%s: %w", path, err)
}

func find(handle uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(handle), name)
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}
