package opencl

import (
	"testing"

	"github.com/skiff/skiff/internal/gpu/driver/drivertest"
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
