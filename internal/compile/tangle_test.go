package compile_test

import (
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/testing/parity"
)

func TestRandomGraphs(t *testing.T) { parity.Sweep(t, device.CPU, 1000, parity.Tangle) }
