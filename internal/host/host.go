// Package host brings callers' tensors to memory that Go code can address.
package host

import (
	"errors"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/tensor"
)

// Tensor returns t if it is in host memory, and otherwise a copy that is. A nil
// or released tensor is an error.
func Tensor(t *tensor.Tensor) (*tensor.Tensor, error) {
	switch {
	case t == nil:
		return nil, errors.New("the tensor is nil")
	case t.Place().IsHost() && !t.Released():
		return t, nil
	}
	return t.To(device.CPU)
}
