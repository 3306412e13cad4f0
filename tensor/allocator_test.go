package tensor

import (
	"math"
	"runtime"
	"sync"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
)

func bytesMeta(n int) Meta { return Meta{DType: Uint8, Shape: ShapeOf(n)} }

func TestReleaseLeavesTheCollectorsMemory(t *testing.T) {
	x := Zeros(Uint8, 3)
	x.Release()
	same(t, x.Released(), false)
	same(t, x.Bytes(), []byte{0, 0, 0})
	same(t, memory.Address(x.Bytes())%64, 0)
}

func TestPoolReusesReleasedMemory(t *testing.T) {
	var pool Pool
	x := must(Alloc(&pool, bytesMeta(1000)))
	view, address := x.Slice(1, 2), memory.Address(x.Bytes())
	x.Bytes()[0] = 7
	view.Release()
	x.Release()
	same(t, pool.Stats(), PoolStats{Peak: 1024, Idle: 1024, Allocations: 1})
	panics(t, "released", func() { x.Bytes() })
	refused(t, errorOf(x.To(device.CPU)), "released")

	y := must(Alloc(&pool, bytesMeta(1010)))
	same(t, memory.Address(y.Bytes()), address)
	same(t, y.Bytes(), make([]byte, 1010))
	same(t, pool.Stats(), PoolStats{InUse: 1024, Peak: 1024, Allocations: 2, Reuses: 1})
	y.Release()
	pool.Trim()
	same(t, pool.Stats().Idle, 0)
	refused(t, errorOf(pool.Allocate(math.MaxInt)), "memory limit")
}

func TestDataOutlivesItsTensor(t *testing.T) {
	var pool Pool
	data := must(Alloc(&pool, bytesMeta(64))).Bytes()
	data[0] = 7
	runtime.GC()
	runtime.GC()
	must(Alloc(&pool, bytesMeta(64)))
	same(t, data[0], 7)
	same(t, pool.Stats().Reuses, 0)
}

func TestStringsNeverComeFromAnAllocator(t *testing.T) {
	var pool Pool
	same(t, Data[string](must(Alloc(&pool, Meta{DType: String, Shape: ShapeOf(2)}))), []string{"", ""})
	same(t, pool.Stats(), PoolStats{})
}

func TestPoolFromManyGoroutines(t *testing.T) {
	var pool Pool
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for size := range 300 {
				x := must(Alloc(&pool, bytesMeta(size)))
				same(t, x.Bytes(), make([]byte, size))
				copy(x.Bytes(), "used")
				x.Release()
			}
		})
	}
	group.Wait()
	same(t, pool.Stats().InUse, 0)
}

func TestSizeClassesWasteLittle(t *testing.T) {
	for size := range 20_000 {
		if class := sizeClass(size); class < size || class%64 != 0 || class > size+max(64, size/4) {
			t.Fatalf("%d bytes take %d", size, class)
		}
	}
}

type misaligned struct{ collected }

func (misaligned) Allocate(bytes int) ([]byte, error) { return memory.Zeroed(bytes + 1)[1:], nil }

func TestFaultyAllocator(t *testing.T) {
	refused(t, errorOf(Alloc(misaligned{}, bytesMeta(8))), "aligned")
}
