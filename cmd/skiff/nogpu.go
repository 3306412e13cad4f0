//go:build !gpu

package main

import (
	"errors"

	"github.com/skiff/skiff/device"
)

var errNoGPU = errors.New("this build has no GPU support: " +
	"get it with 'go install -tags gpu ./cmd/skiff' in Skiff's source folder")

// leftOut keeps a kind's name known, so that asking for it says how to get it.
type leftOut struct{}

func (leftOut) Count() (int, error)             { return 0, errNoGPU }
func (leftOut) Open(int) (device.Driver, error) { return nil, errNoGPU }

func init() {
	for _, kind := range gpuKinds {
		if err := device.Register(kind, leftOut{}); err != nil {
			panic(err)
		}
	}
}
