// Package drivertest holds what the tests of both drivers share.
package drivertest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// Index returns the device that SKIFF_TEST_GPU names, and skips if it is another driver's.
func Index(t testing.TB, name string) int {
	t.Helper()
	named, number, numbered := strings.Cut(testenv.GPU(t), ":")
	if named != name {
		t.Skipf("the device under test is %s", named)
	}
	if !numbered {
		return 0
	}
	index, err := strconv.Atoi(number)
	Must(t, err)
	return index
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Subject is a driver under test.
type Subject struct {
	Count func() (int, error)
	Open  func(int) (driver.Device, error)
	Index int
	// Source defines affine(y, x, struct{uint n, scale, shift}), which sets y[i] to
	// x[i]*scale + shift + the size of a group, for each i < n, in 32 bits.
	Source string
}

// Conformance holds a driver to the contract of driver.Device.
func Conformance(t *testing.T, s Subject) {
	count, err := s.Count()
	Must(t, err)
	for _, index := range []int{-1, count} {
		if _, err := s.Open(index); err == nil || !strings.Contains(err.Error(), fmt.Sprint("device ", index)) {
			t.Errorf("opening device %d of %d: %v", index, count, err)
		}
	}
	first, err := s.Open(s.Index)
	Must(t, err)
	program, err := first.Compile(s.Source)
	Must(t, err)
	Must(t, first.Close())

	// The binary must outlive the device that made it, as it does in a cache.
	d, err := s.Open(s.Index)
	Must(t, err)
	scratch := bytes.Clone(program)
	affine, err := d.Load(scratch, "affine")
	Must(t, err)
	clear(scratch)

	info := d.Info()
	plausible := info.Name != "" && info.Compiler != "" && 0 < info.Largest && info.Largest <= info.Memory
	if info != first.Info() || !plausible {
		t.Errorf("info is %+v, and was %+v", info, first.Info())
	}
	t.Run("copies", func(t *testing.T) { copies(t, d) })
	t.Run("nothing to do", func(t *testing.T) { nothing(t, d, affine) })
	t.Run("failures", func(t *testing.T) { failures(t, d, program) })
	t.Run("launches", func(t *testing.T) { concurrentChains(t, d, affine) })
	closing(t, d, affine)
}

func concurrentChains(t *testing.T, d driver.Device, affine driver.Kernel) {
	var group sync.WaitGroup
	for worker := range uint32(16) {
		group.Go(func() {
			if err := chain(d, affine, worker); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func closing(t *testing.T, d driver.Device, affine driver.Kernel) {
	left, err := d.Allocate(4)
	Must(t, err)
	Must(t, d.Finish())
	Must(t, d.Close())
	Must(t, d.Close())
	wrote := d.Write(left, 0, []byte{1}) == nil
	launched := d.Launch(affine, 1, []driver.Memory{left, left}, words(1, 1, 1)) == nil
	if wrote || launched || d.Finish() == nil {
		t.Error("a closed device took work")
	}
}

func copies(t *testing.T, d driver.Device) {
	// The larger is beyond what drivers copy through the queue itself.
	for _, size := range []int{64, 9<<20 + 3} {
		want := make([]byte, size)
		for i := range want {
			want[i] = byte(i % 251)
		}
		a, err := d.Allocate(size)
		Must(t, err)
		b, err := d.Allocate(size + 5)
		Must(t, err)

		scratch := bytes.Clone(want)
		Must(t, d.Write(a, 0, scratch))
		clear(scratch)
		Must(t, d.Write(a, 7, []byte("seven")))
		copy(want[7:], "seven")
		Must(t, d.Copy(a, 33, a, 5, 9))
		copy(want[33:], want[5:14])
		Must(t, d.Copy(b, 5, a, 0, size))
		Must(t, d.Free(a))

		Must(t, d.Read(scratch, b, 5))
		if !bytes.Equal(scratch, want) {
			t.Errorf("%d bytes came back changed", size)
		}
		Must(t, d.Free(b))
	}
}

func nothing(t *testing.T, d driver.Device, affine driver.Kernel) {
	m, err := d.Allocate(0)
	Must(t, err)
	if m == 0 {
		t.Error("an empty allocation is zero")
	}
	Must(t, errors.Join(
		d.Write(m, 0, nil), d.Read(nil, m, 0), d.Copy(m, 0, m, 0, 0),
		d.Launch(affine, 0, []driver.Memory{m, m}, words(0, 0, 0)),
		d.Finish(), d.Free(m)))
	if d.Free(m) == nil {
		t.Error("memory was freed twice")
	}
}

func failures(t *testing.T, d driver.Device, program []byte) {
	if _, err := d.Allocate(math.MaxInt / 1024); !errors.Is(err, driver.ErrNoMemory) {
		t.Errorf("a vast allocation: %v", err)
	}
	if _, err := d.Allocate(-1); err == nil || errors.Is(err, driver.ErrNoMemory) {
		t.Errorf("a negative allocation: %v", err)
	}
	if _, err := d.Compile("no_such_type x;"); err == nil || !strings.Contains(err.Error(), "no_such_type") {
		t.Errorf("a bad source: %v", err)
	}
	if _, err := d.Load(program, "absent"); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("an absent function: %v", err)
	}
	for _, junk := range [][]byte{nil, bytes.Repeat([]byte("junk"), 64)} {
		if _, err := d.Load(junk, "affine"); err == nil {
			t.Errorf("%d bytes of junk loaded", len(junk))
		}
	}
}

// chain queues launches that each read the last one's result, and frees its input at once.
func chain(d driver.Device, affine driver.Kernel, worker uint32) error {
	n := 1 + 100*worker
	want := make([]uint32, n)
	for i := range want {
		want[i] = uint32(i) ^ worker
	}
	x, err := d.Allocate(4 * len(want))
	if err != nil {
		return err
	}
	if err := d.Write(x, 0, words(want...)); err != nil {
		return err
	}
	for step := range uint32(20) {
		y, err := d.Allocate(4 * len(want))
		if err != nil {
			return err
		}
		groups := generic.CeilDiv(len(want), driver.GroupSize)
		buffers := []driver.Memory{y, x}
		args := words(n, 2*worker+3, step)
		if err := errors.Join(d.Launch(affine, groups, buffers, args), d.Free(x)); err != nil {
			return err
		}
		clear(buffers)
		clear(args)
		x = y
		for i := range want {
			want[i] = want[i]*(2*worker+3) + step + driver.GroupSize
		}
		if step == worker {
			runtime.GC()
		}
	}
	got := make([]byte, 4*n)
	if err := errors.Join(d.Read(got, x, 0), d.Free(x)); err != nil {
		return err
	}
	if !bytes.Equal(got, words(want...)) {
		return fmt.Errorf("goroutine %d has a wrong result", worker)
	}
	return nil
}

func words(values ...uint32) []byte {
	var b []byte
	for _, v := range values {
		b = binary.LittleEndian.AppendUint32(b, v)
	}
	return b
}

// Launches measures what it costs to queue a kernel.
func Launches(b *testing.B, s Subject) {
	d, err := s.Open(s.Index)
	Must(b, err)
	defer d.Close()
	program, err := d.Compile(s.Source)
	Must(b, err)
	affine, err := d.Load(program, "affine")
	Must(b, err)
	m, err := d.Allocate(4)
	Must(b, err)
	buffers := []driver.Memory{m, m}
	args := words(1, 1, 1)
	Must(b, errors.Join(d.Launch(affine, 1, buffers, args), d.Finish()))
	b.ReportAllocs()
	for b.Loop() {
		if err := d.Launch(affine, 1, buffers, args); err != nil {
			b.Fatal(err)
		}
	}
}
