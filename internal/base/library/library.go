// Package library calls C libraries that are found at run time, without cgo.
//
// On Linux a program that can do so needs the system's dynamic loader.
package library

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// Library stays loaded for good, since vendors' libraries leave threads running.
type Library struct {
	// Path is what Open found it by.
	Path   string
	handle uintptr
}

// Open loads the first of paths that will load. A bare name is left to the system's search.
func Open(paths ...string) (Library, error) {
	if !supported {
		return Library{}, fmt.Errorf("this build cannot load libraries: %w", errors.ErrUnsupported)
	}
	var reasons []string
	for _, path := range paths {
		handle, err := open(path)
		if err == nil {
			return Library{path, handle}, nil
		}
		reasons = append(reasons, err.Error())
	}
	return Library{}, errors.New(strings.Join(reasons, "; "))
}

// Function is a C function whose parameters and result are integers or pointers.
type Function struct {
	Name    string
	address uintptr
}

// Bind finds each function by its name.
func (l Library) Bind(functions map[string]*Function) error {
	for name, f := range functions {
		address, err := find(l.handle, name)
		if err != nil {
			return fmt.Errorf("%s has no %s", l.Path, name)
		}
		*f = Function{name, address}
	}
	return nil
}

// Call calls f. Write a Go pointer as uintptr(unsafe.Pointer(p)) in the argument
// list itself: only that moves its target off the stack and keeps it for the call.
// Narrow a result of under 64 bits, as the rest of its register is arbitrary.
//
//go:uintptrescapes
func (f *Function) Call(args ...uintptr) uintptr { return call(f.address, args) }

// CString returns s with a terminator.
func CString(s string) *byte { return &append([]byte(s), 0)[0] }

// Text returns the string that C wrote into buffer, without blanks around it.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(bytes.TrimSpace(text))
}

// TextAt copies a string out of C's memory.
func TextAt(address uintptr) string {
	if address == 0 {
		return ""
	}
	start := *(*unsafe.Pointer)(unsafe.Pointer(&address))
	n := 0
	for *(*byte)(unsafe.Add(start, n)) != 0 {
		n++
	}
	return string(unsafe.Slice((*byte)(start), n))
}
