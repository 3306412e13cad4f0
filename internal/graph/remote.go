package graph

import (
	"context"
	"errors"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// Remote is where an array begins in a device's memory. It never changes.
type Remote struct {
	Buffer device.Buffer
	Offset int // in bytes
	// Owner keeps the buffer from its clean-up. Outside a run, an array begins
	// where its owner does, and has its type and shape.
	Owner *tensor.Tensor
}

// DeviceError is a failure of a device or a user's kernel, and not of what it was given.
type DeviceError struct{ Err error }

func (e DeviceError) Error() string { return e.Err.Error() }
func (e DeviceError) Unwrap() error { return e.Err }

// CheckDevice is [Check] for such a failure.
func CheckDevice(err error) {
	if err != nil {
		Check(DeviceError{err})
	}
}

// NewRemote returns a dense array on a device, with unspecified contents.
func NewRemote(place device.Place, dtype tensor.DType, dims []int) Array {
	t, err := tensor.AllocOn(place, tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(dims...)})
	CheckDevice(err)
	return FromRemote(t)
}

// FromRemote returns an array that aliases a tensor on a device.
func FromRemote(t *tensor.Tensor) Array {
	return Array{DType: t.DType(), Dims: t.Shape().Dims(), Remote: &Remote{Buffer: t.Buffer(), Owner: t}}
}

// CanBeRemote reports whether the engine can keep values of a type on a device.
func CanBeRemote(kind Kind, dtype tensor.DType) bool { return kind == Tensor && dtype.Bits() >= 8 }

// To returns a copy of a dense host array on a device.
func (a *Array) To(place device.Place) Array {
	moved := NewRemote(place, a.DType, a.Dims)
	CheckDevice(tensor.Copy(context.Background(), moved.Remote.Owner, a.Tensor()))
	return moved
}

// OnHost returns a if it is in host memory, and otherwise a copy that is. It waits
// for the work that writes a, and fails if that did.
func (a *Array) OnHost(ctx context.Context, budget memory.Budget) *Array {
	if a.Remote == nil {
		return a
	}
	copied := NewArray(a.DType, a.Dims, budget)
	Check(tensor.Copy(ctx, copied.Tensor(), a.Remote.Owner))
	return &copied
}

// HostTensor returns t if it is in host memory, and otherwise a copy that is. A nil
// or released tensor is an error.
func HostTensor(t *tensor.Tensor) (*tensor.Tensor, error) {
	switch {
	case t == nil:
		return nil, errors.New("the tensor is nil")
	case t.Place().IsHost() && !t.Released():
		return t, nil
	}
	return t.To(device.CPU)
}
