package ops

import (
	"context"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
)

// Queue is how one run at a time reaches a device that has kernels. Its work may
// fail after the run has ended, so failures travel with the memory.
type Queue interface {
	// Copier also copies to the device and from it, for a region that is one run
	// of elements. A copy from it fails if the run's work has.
	Copier
	// Depend makes a failure of the work that writes an input the run's own.
	Depend(input *graph.Remote)
	// Publish makes the run's failures those of a result.
	Publish(result *graph.Remote)
	// Wait blocks until the run's work so far is done.
	Wait(ctx context.Context)
	// End forgets the run.
	End()
}

// Queues has an entry for each kind of device whose kernels take remote arrays.
var Queues = map[device.Kind]func(device.Place) Queue{}

// Accelerated reports whether plans for a place keep their values on it.
func Accelerated(place device.Place) bool { return Queues[place.Kind] != nil }
