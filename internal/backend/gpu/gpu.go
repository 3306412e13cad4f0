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
)

// Vendor is a driver, and the dialect that its compiler takes.
type Vendor struct {
	Count   func() (int, error)
	Open    func(index int) (driver.Device, error)
	Dialect Dialect
}

// Register adds a kind of place. It is for init functions.
func Register(kind device.Kind, vendor Vendor) error {
	return device.Register(kind, provider{kind, vendor})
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
	u.backend = u.newBackend(device.Place{Kind: p.kind, Index: index})
	if err := u.selfCheck(); err != nil {
		return nil, errors.Join(fmt.Errorf("%v failed its self-check, and will not be used: %w", u, err), d.Close())
	}
	return u, nil
}
