package opencl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend/gpu/driver/drivertest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func subject(t testing.TB) drivertest.Subject {
	return drivertest.Subject{Count: Count, Open: Open, Index: drivertest.Index(t, "opencl"), Source: `
typedef struct { uint n, scale, shift; } Args;
__kernel void affine(__global uint *y, __global const uint *x, Args a) {
	uint i = get_global_id(0);
	if (i < a.n) y[i] = x[i] * a.scale + a.shift + get_local_size(0);
}`}
}

func TestConformance(t *testing.T) { drivertest.Conformance(t, subject(t)) }

func BenchmarkLaunch(b *testing.B) { drivertest.Launches(b, subject(b)) }

// TestHeaders needs Khronos's headers where gcc finds them (opencl-c-headers on Debian).
func TestHeaders(t *testing.T) {
	testenv.CUDA(t) // It is set where the vendors' headers and gcc are at hand.
	var statuses strings.Builder
	for status, name := range statusNames {
		fmt.Fprintf(&statuses, "_Static_assert(%s == %d, %[1]q);\n", name, status)
	}
	drivertest.Headers{
		Prelude:    "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n#include <CL/cl_ext.h>\n",
		Prefix:     "cl",
		Added:      map[string]int{"create": 1, "number": 3, "text": 3, "words": 3},
		Assertions: statuses.String(),
	}.Check(t)
}

// TestPanicsSurvive guards against a driver's compiler taking the signals that Go turns into panics.
func TestPanicsSurvive(t *testing.T) {
	s := subject(t)
	d, err := Open(s.Index)
	drivertest.Must(t, err)
	defer d.Close()
	// A failure is never served from the driver's cache.
	if _, err := d.Compile("junk"); err == nil {
		t.Fatal("junk compiled")
	}
	for range 3 {
		func() {
			defer func() { _ = recover() }()
			t.Error(*nowhere)
		}()
	}
}

var nowhere *int
