package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/backend/gpu/driver/drivertest"
)

func TestProducts(t *testing.T) {
	d := open(t, drivertest.Index(t, "cuda"))
	if _, ok := d.(driver.Multiplier); !ok {
		t.Skip("cuBLAS is not installed")
	}
	checkProducts(t, d)
	checkLongNarrowBatches(t, d)
}

// checkLongNarrowBatches adds 2·3 to 1, in more matrices than one call takes.
func checkLongNarrowBatches(t *testing.T, d driver.Device) {
	const batch = largestBatch + 9
	for factors, twoAndThree := range map[driver.Type][]byte{
		driver.Float16: {0, 0x40, 0, 0x42}, driver.BFloat16: {0, 0x40, 0x40, 0x40},
	} {
		x, y := allocate(t, d, 4*batch), allocate(t, d, 4*batch)
		sums := slices.Repeat([]float32{1}, batch)
		must(t, errors.Join(d.Write(x, 0, slices.Repeat(twoAndThree, batch)), d.Write(y, 0, floatBytes(sums))))
		must(t, d.(driver.Multiplier).Multiply(driver.Product{
			M: 1, N: 1, K: 1, Batch: batch, Factors: factors, Half: true, Accumulates: true,
			A: driver.Matrix{Memory: x, Next: 2}, B: driver.Matrix{Memory: x, Offset: 2, Next: 2},
			Y: driver.Matrix{Memory: y, Next: 1},
		}))
		must(t, d.Read(floatBytes(sums), y, 0))
		if wrong := slices.IndexFunc(sums, func(sum float32) bool { return sum != 7 }); wrong >= 0 {
			t.Errorf("with factors of type %d, matrix %d is %v", factors, wrong, sums[wrong])
		}
	}
}

func open(t *testing.T, index int) driver.Device {
	t.Helper()
	d, err := Open(index)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func checkProducts(t *testing.T, d driver.Device) {
	var group sync.WaitGroup
	for seed := range uint64(16) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 25 {
				if err := checkProduct(d, random); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

// checkProduct puts all three matrices in one allocation and compares the whole of
// it, gaps too. Small integers make the result exact, even in half precision.
func checkProduct(d driver.Device, r *rand.Rand) error {
	p := driver.Product{
		M: 1 + r.IntN(6), N: 1 + r.IntN(6), K: 1 + r.IntN(6), Batch: 1 + r.IntN(3),
		TransposeB: r.IntN(2) == 0, Half: r.IntN(2) == 0,
	}
	size := 0
	layOut := func(rows, columns int, shared bool) driver.Matrix {
		size += r.IntN(3)
		m := driver.Matrix{Offset: 4 * size, Pitch: columns + r.IntN(3)}
		m.Next = rows*m.Pitch + r.IntN(3)
		size += p.Batch * m.Next
		if shared {
			m.Next = 0
		}
		if rows == 1 {
			m.Pitch = r.IntN(3)
		}
		return m
	}
	p.A = layOut(p.M, p.K, r.IntN(4) == 0)
	p.Y = layOut(p.M, p.N, false)
	if p.TransposeB {
		p.B = layOut(p.N, p.K, r.IntN(4) == 0)
	} else {
		p.B = layOut(p.K, p.N, r.IntN(4) == 0)
	}
	want, got := make([]float32, size), make([]float32, size)
	for i := range want {
		want[i] = float32(r.IntN(17) - 8)
	}

	memory, err := d.Allocate(4 * size)
	if err != nil {
		return err
	}
	p.A.Memory, p.B.Memory, p.Y.Memory = memory, memory, memory
	err = errors.Join(
		d.Write(memory, 0, floatBytes(want)),
		d.(driver.Multiplier).Multiply(p),
		d.Read(floatBytes(got), memory, 0),
		d.Free(memory),
	)
	if err != nil {
		return fmt.Errorf("%+v: %w", p, err)
	}

	for batch := range p.Batch {
		at := func(m driver.Matrix, row, column int) int { return m.Offset/4 + batch*m.Next + row*m.Pitch + column }
		for i := range p.M {
			for j := range p.N {
				var sum float32
				for k := range p.K {
					b := at(p.B, k, j)
					if p.TransposeB {
						b = at(p.B, j, k)
					}
					sum += want[at(p.A, i, k)] * want[b]
				}
				want[at(p.Y, i, j)] = sum
			}
		}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%+v:\n got %v\nwant %v", p, got, want)
	}
	return nil
}

func floatBytes(x []float32) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(&x[0])), 4*len(x)) }
