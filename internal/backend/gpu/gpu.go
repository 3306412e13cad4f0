// Package gpu runs plans on GPUs. One set of kernels, in the C that OpenCL and CUDA
// share, serves every [driver.Device].
//
// Sizes are arguments, so a kernel is compiled for its element types and its fused
// functions alone. Nothing is summed by atomics, so runs repeat bit for bit.
package gpu

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Vendor is a driver, and the dialect that its compiler takes.
type Vendor struct {
	Count   func() (int, error)
	Open    func(index int) (driver.Device, error)
	Dialect Dialect
}

// Register adds a kind of place. It is for init functions.
func Register(kind device.Kind, vendor Vendor) error {
	if err := device.Register(kind, provider{kind, vendor}); err != nil {
		return err
	}
	for _, register := range factories {
		register(kind)
	}
	ops.Queues[kind] = func(place device.Place) ops.Queue { return &queue{unit: unitOf(place)} }
	return nil
}

type provider struct {
	kind   device.Kind
	vendor Vendor
}

func (p provider) Count() (int, error) { return p.vendor.Count() }

func (p provider) Open(index int) (device.Driver, error) {
	d, err := p.vendor.Open(index)
	if err != nil {
		return nil, err
	}
	u := newUnit(d, p.vendor.Dialect)
	if err := u.selfCheck(p.kind); err != nil {
		return nil, errors.Join(fmt.Errorf("%v failed its self-check, and will not be used: %w", u, err), d.Close())
	}
	return u, nil
}

func unitOf(place device.Place) *unit {
	c, err := device.Get(place)
	check(err)
	return c.Driver().(*unit)
}

// check abandons the work in hand for a failure of the device.
func check(err error) {
	if err != nil {
		graph.Check(graph.DeviceError{Err: err})
	}
}

var factories []func(device.Kind)

// register adds, to every kind, a kernel for the operators of type T whose first
// output has an element type, or has any if that is Invalid.
func register[T graph.Op](dtype tensor.DType, factory func(op T, n *graph.Node, s *ops.Setup) *ops.Kernel) {
	factories = append(factories, func(kind device.Kind) {
		ops.Register[T](kind, dtype, func(n *graph.Node, s *ops.Setup) *ops.Kernel {
			k := factory(n.Op.(T), n, s)
			if k != nil {
				k.Name += " (" + string(kind) + ")"
			}
			return k
		})
	})
}

// runner queues the launches of a step. It keeps nothing between runs.
type runner func(q *queue, c *ops.Call)

func (runner) Bind(*ops.Call) {}

func (r runner) Run(c *ops.Call) { r(c.Queue.(*queue), c) }

// kernel returns one that reads the listed inputs in host memory.
func kernel(name string, r runner, settings ...int) *ops.Kernel {
	return &ops.Kernel{Name: name, New: func() ops.Runner { return r }, Settings: settings}
}
