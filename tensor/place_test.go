package tensor

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skiff/skiff/device"
)

// mockDevice is a provider and its driver. Device 2 fails every download.
type mockDevice struct{ index int }

type mockBuffer struct {
	data     []byte
	releases atomic.Int32
}

func (b *mockBuffer) Release() { b.releases.Add(1) }

func (mockDevice) Count() (int, error)                   { return 3, nil }
func (mockDevice) Open(index int) (device.Driver, error) { return mockDevice{index}, nil }
func (mockDevice) Wait(context.Context) error            { return nil }

func (mockDevice) Allocate(bytes int) (device.Buffer, error) {
	if bytes > 1000 {
		return nil, errors.New("out of memory")
	}
	return &mockBuffer{data: make([]byte, bytes)}, nil
}

func (mockDevice) Upload(dst device.Buffer, src []byte) error {
	copy(dst.(*mockBuffer).data, src)
	return nil
}

func (d mockDevice) Download(ctx context.Context, dst []byte, src device.Buffer) error {
	if d.index == 2 {
		return errors.New("kernel fault")
	}
	copy(dst, src.(*mockBuffer).data)
	return ctx.Err()
}

var registerMock = sync.OnceValue(func() error { return device.Register("mock", mockDevice{}) })

func mock(index int) device.Place {
	return must(device.Place{Kind: "mock", Index: index}, registerMock())
}

func TestCopiesBetweenPlaces(t *testing.T) {
	x := must(Of([]int32{1, 2, 3}, 3).WithLayout(NHWC).WithLoD(LoD{{0, 1, 3}}))
	same(t, must(x.To(device.CPU)) == x, true)
	moved := x
	for _, place := range []device.Place{device.Reference, mock(0), mock(1), device.CPU} {
		moved = must(moved.To(place))
		same(t, moved.Place(), place)
		same(t, moved.Meta(), x.Meta())
		same(t, moved.Buffer() == nil, place.IsHost())
	}
	Data[int32](x)[0] = 9
	same(t, Data[int32](moved), []int32{1, 2, 3})
	same(t, Data[string](must(Scalar("a").To(device.Reference))), []string{"a"})
}

func TestDeviceMemoryIsOutOfReach(t *testing.T) {
	x := must(AllocOn(mock(1), bytesMeta(4)))
	panics(t, "is on mock:1", func() { Data[uint8](x) })
	panics(t, "is on mock:1", func() { x.Bytes() })
	panics(t, "is on mock:1", func() { x.Clone() })
	refused(t, errorOf(x.Reshape(2, 2).Image()), "host memory")
	same(t, x.String(), "uint8[4] on mock:1")
}

func TestDeviceFailures(t *testing.T) {
	x := must(AllocOn(mock(0), bytesMeta(4)))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	refused(t, Copy(cancelled, Zeros(Uint8, 4), x), "context canceled")
	refused(t, Copy(t.Context(), Zeros(Int8, 4), x), "cannot copy uint8[4] into int8[4]")
	refused(t, errorOf(must(x.To(mock(2))).To(device.CPU)), "read from mock:2: kernel fault")
	refused(t, errorOf(x.To(mock(3))), "does not exist")
	refused(t, errorOf(Scalar("a").To(mock(0))), "cannot hold strings")
	refused(t, errorOf(AllocOn(mock(0), bytesMeta(2000))), "uint8[2000] on mock: out of memory")
}

func TestReleaseFreesDeviceMemoryOnce(t *testing.T) {
	x := must(AllocOn(mock(0), bytesMeta(4)))
	buffer, view := x.Buffer().(*mockBuffer), x.Reshape(2, 2)
	x.Release()
	view.Release()
	same(t, view.Buffer(), nil)
	same(t, view.String(), "uint8[2, 2] on mock, released")
	refused(t, errorOf(view.To(device.CPU)), "released")
	runtime.GC()
	same(t, buffer.releases.Load(), 1)
}

func TestForgottenDeviceMemoryIsFreed(t *testing.T) {
	view := must(AllocOn(mock(0), bytesMeta(4))).Reshape(2, 2)
	kept := view.Buffer().(*mockBuffer)
	forgotten := must(AllocOn(mock(0), bytesMeta(4))).Buffer().(*mockBuffer)
	for i := 0; i < 5000 && forgotten.releases.Load() == 0; i++ {
		runtime.GC()
		time.Sleep(time.Millisecond) // clean-ups run on a goroutine of their own
	}
	same(t, forgotten.releases.Load(), 1)
	same(t, kept.releases.Load(), 0)
	runtime.KeepAlive(view)
}
