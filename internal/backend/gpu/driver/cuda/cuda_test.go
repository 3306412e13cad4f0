package cuda

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/backend/gpu/driver/drivertest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

var must = drivertest.Must

const affine = `
struct Args { unsigned n, scale, shift; };
extern "C" __global__ void affine(unsigned *y, const unsigned *x, Args a) {
	unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < a.n) y[i] = x[i] * a.scale + a.shift + blockDim.x;
}`

func subject(index int) drivertest.Subject {
	return drivertest.Subject{Count: Count, Open: Open, Index: index, Source: affine}
}

func TestConformance(t *testing.T) { drivertest.Conformance(t, subject(drivertest.Index(t, "cuda"))) }

func BenchmarkLaunch(b *testing.B) { drivertest.Launches(b, subject(drivertest.Index(b, "cuda"))) }

func TestHeaders(t *testing.T) {
	drivertest.Headers{
		Prelude:  "#include <cuda.h>\n#include <nvrtc.h>\n#include <cublas_v2.h>\n",
		Folder:   filepath.Join(testenv.CUDA(t), "include"),
		Prefix:   "cu",
		Indirect: map[string]int{"output": 2},
	}.Check(t)
}

func TestCompile(t *testing.T) {
	t.Setenv(pathVariable, filepath.Join(testenv.CUDA(t), "lib"))
	cubin, err := Compile(affine, 90)
	must(t, err)
	const flags = 48 // The flags of the ELF header start with the architecture.
	if !bytes.HasPrefix(cubin, []byte("\x7fELF")) || cubin[flags] != 90 {
		t.Error("a known architecture did not give its cubin")
	}
	ptx, err := Compile(`extern "C" __global__ void f(float *x) { x[0] = sqrtf(x[1]) / x[2]; }`, 99)
	must(t, err)
	for _, want := range []string{".target sm_90", "sqrt.rn.f32", "div.rn.f32"} {
		if !bytes.Contains(ptx, []byte(want)) {
			t.Errorf("no %s in the PTX for an unknown architecture:\n%s", want, ptx)
		}
	}
	const spilling = `extern "C" __global__ __launch_bounds__(1024, 2) void f(volatile float *x) {
		float held[100];
		_Pragma("unroll") for (int i = 0; i < 100; i++) held[i] = x[i];
		_Pragma("unroll") for (int i = 0; i < 100; i++) x[i] = held[99 - i];
	}`
	_, err = Compile(spilling, 90, NoSpills...)
	wantError(t, err, "Registers are spilled")
	_, err = Compile(affine, 20)
	wantError(t, err, "no NVRTC for sm_20", "knows only", "pip install", pathVariable)
	_, err = Compile("\n\nint x = absent;", 90)
	wantError(t, err, "NVRTC_ERROR_COMPILATION", "kernel.cu(3)", "absent")
}

func TestWithoutDriver(t *testing.T) {
	t.Setenv(pathVariable, "")
	if _, err := loadDriver(); err == nil {
		t.Skip("this machine has a driver")
	}
	_, err := Count()
	wantError(t, err, "no CUDA")
	_, err = Open(0)
	wantError(t, err, "no CUDA")
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got %v", part, err)
		}
	}
}

func allocate(t *testing.T, d driver.Device, size int) driver.Memory {
	t.Helper()
	m, err := d.Allocate(size)
	must(t, err)
	return m
}

func load(t *testing.T, d driver.Device) (driver.Kernel, error) {
	t.Helper()
	binary, err := d.Compile(affine)
	must(t, err)
	return d.Load(binary, "affine")
}
