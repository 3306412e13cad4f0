//go:build unix

package simd

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// guarded returns n elements, a whole number of pages, between two pages that
// fault when touched.
func guarded(t *testing.T, n int) []float32 {
	page := os.Getpagesize()
	mapped, err := unix.Mmap(-1, 0, 4*n+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(mapped); err != nil {
			t.Error(err)
		}
	})
	if err := unix.Mprotect(mapped[page:page+4*n], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&mapped[page])), n)
}
