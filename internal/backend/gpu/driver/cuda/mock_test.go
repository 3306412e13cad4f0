//go:build linux && (amd64 || arm64)

package cuda

import (
	"bytes"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/backend/gpu/driver/drivertest"
	"github.com/skiff/skiff/internal/base/library"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// mock reaches the variables of testdata/mock.c.
type mock struct{ getter, setter library.Function }

// newMock puts the mock, and the real NVRTC, first in the search.
func newMock(t *testing.T) *mock {
	sdk, folder := testenv.CUDA(t), t.TempDir()
	path := filepath.Join(folder, "libcuda.so.1")
	gcc := exec.Command("gcc", "-shared", "-fPIC", "-pthread", "-Wall", "-Werror",
		"-isystem", filepath.Join(sdk, "include"), "-o", path, "testdata/mock.c")
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must(t, os.Symlink(path, filepath.Join(folder, "libcublas.so.12")))
	t.Setenv(pathVariable, folder+string(filepath.ListSeparator)+filepath.Join(sdk, "lib"))
	lib, err := library.Open(path)
	must(t, err)
	m := new(mock)
	must(t, lib.Bind(map[string]*library.Function{"mock_get": &m.getter, "mock_set": &m.setter}))
	return m
}

func (m *mock) want(t *testing.T, name string, want int) {
	t.Helper()
	if got := int(m.getter.Call(uintptr(unsafe.Pointer(library.CString(name))))); got != want {
		t.Errorf("the mock's %s is %d, want %d", name, got, want)
	}
}

// set lasts until the end of the test.
func (m *mock) set(t *testing.T, name string, value int) {
	old := m.getter.Call(uintptr(unsafe.Pointer(library.CString(name))))
	m.setter.Call(uintptr(unsafe.Pointer(library.CString(name))), uintptr(value))
	t.Cleanup(func() { m.setter.Call(uintptr(unsafe.Pointer(library.CString(name))), old) })
}

func TestMock(t *testing.T) {
	m := newMock(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"conformance", m.conformance},
		{"products", m.products},
		{"graphs", func(t *testing.T) { checkGraphs(t, open(t, 0)) }},
		{"failed products", m.failedProducts},
		{"context", m.context},
		{"beyond 32 bits", m.wide},
		{"staging", m.staging},
		{"newer GPU than NVRTC", m.newerGPU},
		{"missing parts", m.missing},
	} {
		t.Run(test.name, test.run)
		m.want(t, "live", 0)
	}
}

func (m *mock) conformance(t *testing.T) {
	drivertest.Conformance(t, subject(1))
	m.want(t, "launches", 16*20)
	m.want(t, "ptx", 0)
	want := driver.Info{Name: "Mock 1", Compiler: "NVRTC 12.8 for sm_90", Memory: 24 << 30, Largest: 24 << 30}
	if got := open(t, 1).Info(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func (m *mock) products(t *testing.T) {
	d := open(t, 0)
	checkProducts(t, d)
	checkLongNarrowBatches(t, d)

	// Strides between matrices have 64 bits.
	const far = 1<<32 + 1
	x := allocate(t, d, 4*far+12)
	must(t, errors.Join(d.Write(x, 0, floatBytes([]float32{2, 3})), d.Write(x, 4*far, floatBytes([]float32{5, 7}))))
	at := func(i int) driver.Matrix { return driver.Matrix{Memory: x, Offset: 4 * i, Next: far} }
	for half := range 2 {
		p := driver.Product{M: 1, N: 1, K: 1, Batch: 2, A: at(0), B: at(1), Y: at(2), Half: half == 1}
		must(t, d.(driver.Multiplier).Multiply(p))
		m.want(t, "half", half)
	}
	got := make([]float32, 1)
	must(t, d.Read(floatBytes(got), x, 4*far+8))
	if got[0] != 35 {
		t.Errorf("5·7 is %v", got[0])
	}
}

func (m *mock) failedProducts(t *testing.T) {
	d := open(t, 0)
	x := driver.Matrix{Memory: allocate(t, d, 64), Pitch: 1}
	multiply := func(n int) error {
		return d.(driver.Multiplier).Multiply(driver.Product{M: n, N: n, K: n, Batch: 1, A: x, B: x, Y: x})
	}
	wantError(t, multiply(2), "cublasGemmStridedBatchedEx: CUBLAS_STATUS_INVALID_VALUE")
	wantError(t, multiply(1<<32+1), "at most")
	m.set(t, "blas status", cublasStatusAllocFailed)
	if err := multiply(1); !errors.Is(err, driver.ErrNoMemory) {
		t.Errorf("without memory: %v", err)
	}
	if _, ok := open(t, 0).(driver.Multiplier); ok {
		t.Error("a device multiplies though cuBLAS did not start")
	}
}

// context shows that the mock would notice a call that lacked its device's context.
func (m *mock) context(t *testing.T) {
	a, b := open(t, 0).(multiplier), open(t, 1)
	wantError(t, a.call(&a.streamWait, a.stream), "cuStreamSynchronize: CUDA_ERROR_INVALID_CONTEXT")
	wantError(t, b.Write(allocate(t, a, 1), 0, []byte{1}), "CUDA_ERROR_INVALID_VALUE")
}

func (m *mock) wide(t *testing.T) {
	d := open(t, 0)
	x := allocate(t, d, 9<<30)
	got := make([]byte, 3)
	must(t, d.Write(x, 4<<30, []byte("far")))
	must(t, d.Write(x, 0, []byte("low")))
	must(t, d.Copy(x, 8<<30, x, 4<<30, 3))
	must(t, d.Read(got, x, 8<<30))
	if string(got) != "far" {
		t.Errorf("got %q", got)
	}
	k, err := load(t, d)
	must(t, err)
	must(t, d.Launch(k, math.MaxInt32, []driver.Memory{x, x}, make([]byte, 12)))
	m.want(t, "groups", math.MaxInt32)
	wantError(t, d.Launch(k, 1<<32+1, []driver.Memory{x, x}, make([]byte, 12)), "groups")
}

func (m *mock) staging(t *testing.T) {
	d := open(t, 0)
	want := make([]byte, 3*stagingSlots*slotSize)
	for i := range want {
		want[i] = byte(i % 251)
	}
	x := allocate(t, d, len(want))
	for i := range 100 {
		must(t, d.Write(x, i, want[i:i+1]))
	}
	m.want(t, "queued", 100) // None has waited.
	for at, size := 100, 1; at < len(want); at, size = at+size, 3*size {
		must(t, d.Write(x, at, want[at:min(at+size, len(want))]))
	}
	got := make([]byte, len(want))
	must(t, d.Read(got, x, 0))
	if !bytes.Equal(got, want) {
		t.Error("laps of the ring changed the data")
	}
}

func (m *mock) newerGPU(t *testing.T) {
	m.set(t, "arch", 150)
	m.set(t, "version", 15000)
	d := open(t, 0)
	if got := d.Info().Compiler; got != "NVRTC 12.8 for compute_120" {
		t.Errorf("the compiler is %s", got)
	}
	_, err := load(t, d)
	must(t, err)
	m.want(t, "ptx", 1)
	m.set(t, "version", 12000)
	_, err = load(t, d)
	wantError(t, err, "update NVIDIA's driver")
}

func (m *mock) missing(t *testing.T) {
	// The NVRTC at hand is too new for this driver, and no older one knows this GPU.
	m.set(t, "version", 11080)
	m.set(t, "arch", 20)
	_, err := Open(0)
	wantError(t, err, "no NVRTC", "nvidia-cuda-nvrtc-cu11", "libnvrtc.so.11.2")
	m.set(t, "devices", 0)
	_, err = Count()
	wantError(t, err, "no CUDA device")
}
