package gpu_test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/gpu"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/backend/gpu/driver/cuda"
	"github.com/skiff/skiff/internal/backend/gpu/driver/opencl"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// spy stands between the kernels and the device under test.
type spy struct {
	driver.Device
	dialect gpu.Dialect

	mu       sync.Mutex
	live     map[driver.Memory]bool
	compiled []string // without their preludes
	calls    calls
	recorded map[driver.Graph]recorded
	graphs   driver.Graph // made so far
	// starvesGraphs has each replay fail for want of memory.
	starvesGraphs atomic.Bool
	// The rest is set before the place is opened.
	memory  int
	rewrite *strings.Replacer
}

func (s *spy) Info() driver.Info {
	info := s.Device.Info()
	info.Memory = cmp.Or(s.memory, info.Memory)
	return info
}

func (s *spy) Allocate(bytes int) (driver.Memory, error) {
	m, err := s.Device.Allocate(bytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.live[m] = true
	}
	return m, err
}

func (s *spy) Free(m driver.Memory) error {
	s.mu.Lock()
	delete(s.live, m)
	s.mu.Unlock()
	return s.Device.Free(m)
}

// Compile also has NVRTC compile the kernel, where that is installed.
func (s *spy) Compile(source string) ([]byte, error) {
	kernel := strings.TrimPrefix(source, s.dialect.Program(""))
	s.mu.Lock()
	s.compiled = append(s.compiled, kernel)
	s.mu.Unlock()
	if os.Getenv("SKIFF_TEST_CUDA") != "" && s.dialect != gpu.CUDA {
		for _, arch := range []int{80, 90} {
			if _, err := cuda.Compile(gpu.CUDA.Program(kernel), arch, cuda.NoSpills...); err != nil {
				return nil, err
			}
		}
	}
	if s.rewrite != nil {
		source = s.rewrite.Replace(source)
	}
	return s.Device.Compile(source)
}

// calls counts what a device was asked to do.
type calls struct{ kernels, replayed, copies, bytesRead, graphs int }

func (c calls) less(d calls) calls {
	return calls{c.kernels - d.kernels, c.replayed - d.replayed, c.copies - d.copies, c.bytesRead - d.bytesRead, 0}
}

func (s *spy) count(change func(*calls)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.calls)
}

func (s *spy) tally() (now calls) {
	s.count(func(c *calls) { now = *c })
	return now
}

func (s *spy) Launch(k driver.Kernel, groups int, buffers []driver.Memory, args []byte) error {
	s.count(func(c *calls) { c.kernels++ })
	return s.Device.Launch(k, groups, buffers, args)
}

func (s *spy) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, bytes int) error {
	s.count(func(c *calls) { c.copies++ })
	return s.Device.Copy(dst, dstOffset, src, srcOffset, bytes)
}

func (s *spy) Read(dst []byte, src driver.Memory, offset int) error {
	s.count(func(c *calls) { c.bytesRead += len(dst) })
	return s.Device.Read(dst, src, offset)
}

// recorded is a graph of the device's own, or for one that has none, only its launches.
type recorded struct {
	own      driver.Graph
	launches []*driver.Launch
}

func (s *spy) Record(launches []*driver.Launch) (g driver.Graph, err error) {
	r := recorded{launches: slices.Clone(launches)}
	if recorder, ok := s.Device.(driver.Recorder); ok {
		if r.own, err = recorder.Record(launches); err != nil {
			return 0, err
		}
	}
	s.count(func(c *calls) {
		c.graphs++
		s.graphs++
		g = s.graphs
		s.recorded[g] = r
	})
	return g, nil
}

func (s *spy) Replay(g driver.Graph) (err error) {
	if s.starvesGraphs.Load() {
		return driver.ErrNoMemory
	}
	var r recorded
	s.count(func(c *calls) {
		r = s.recorded[g]
		c.kernels += len(r.launches)
		c.replayed += len(r.launches)
	})
	if r.own != 0 {
		return s.Device.(driver.Recorder).Replay(r.own)
	}
	for _, l := range r.launches {
		err = cmp.Or(err, s.Device.Launch(l.Kernel, l.Groups, l.Buffers, l.Args))
	}
	return err
}

func (s *spy) Forget(g driver.Graph) error {
	var r recorded
	s.count(func(c *calls) {
		c.graphs--
		r = s.recorded[g]
		delete(s.recorded, g)
	})
	if r.own != 0 {
		return s.Device.(driver.Recorder).Forget(r.own)
	}
	return nil
}

func (s *spy) counts() (allocations, compilations int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.live), len(s.compiled)
}

// delegating is a spy with a library for products.
type delegating struct {
	*spy
	driver.Multiplier
}

func TestMain(m *testing.M) {
	os.Setenv("SKIFF_GPU_CACHE", "")
	if folder := os.Getenv("SKIFF_TEST_CUDA"); folder != "" {
		os.Setenv("SKIFF_CUDA_PATH", filepath.Join(folder, "lib"))
	}
	m.Run()
}

var kinds int

// newPlace adds a kind whose one place is the device under test, seen through s.
func newPlace(t *testing.T, s *spy, library driver.Multiplier) device.Place {
	t.Helper()
	real, err := device.ParsePlace(testenv.GPU(t))
	check(t, err)
	open := opencl.Open
	s.dialect = gpu.OpenCL
	s.live, s.recorded = map[driver.Memory]bool{}, map[driver.Graph]recorded{}
	if real.Kind == "cuda" {
		open, s.dialect = cuda.Open, gpu.CUDA
	}
	kinds++
	place := device.Place{Kind: device.Kind(fmt.Sprint("gpu", kinds))}
	openSpied := func(int) (_ driver.Device, err error) {
		s.Device, err = open(real.Index)
		if vendors, ok := s.Device.(driver.Multiplier); ok && library == nil && s.rewrite == nil {
			library = vendors
		}
		if library != nil {
			return delegating{s, library}, err
		}
		return s, err
	}
	countOne := func() (int, error) { return 1, nil }
	check(t, gpu.Register(place.Kind, gpu.Vendor{Dialect: s.dialect, Count: countOne, Open: openSpied}))
	return place
}

var shared struct {
	place device.Place
	spy
}

// onGPU returns the place that tests share, so that each kernel is compiled once.
func onGPU(t *testing.T) device.Place {
	t.Helper()
	if testenv.GPU(t); shared.place.Kind == "" {
		shared.place = newPlace(t, &shared.spy, nil)
	}
	_, err := device.Get(shared.place)
	check(t, err)
	return shared.place
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

// waves returns numbers in [-1, 1] with no pattern that a wrong index would share.
func waves(dims ...int) *tensor.Tensor {
	t := tensor.Zeros(tensor.Float32, dims...)
	for i := range tensor.Data[float32](t) {
		tensor.Data[float32](t)[i] = float32(math.Sin(float64(i * i % 1009)))
	}
	return t
}
