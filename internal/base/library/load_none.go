//go:build !((linux && !android) || (darwin && !ios) || windows) || !(amd64 || arm64)

package library

import "errors"

const supported = false

func open(string) (uintptr, error) { return 0, errors.ErrUnsupported }

func find(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }

func call(uintptr, []uintptr) uintptr { panic("library: no function can have been bound") }
