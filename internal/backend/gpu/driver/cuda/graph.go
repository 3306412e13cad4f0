package cuda

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
)

// Record captures the launches on a stream of their own, since nothing may wait for one that is
// being captured. The relaxed mode lets other threads allocate meanwhile.
func (d *device) Record(launches []*driver.Launch) (ready driver.Graph, _ error) {
	err := d.use(func() error {
		var stream uintptr
		if err := d.call(&d.streamCreate, uintptr(unsafe.Pointer(&stream)), cuStreamNonBlocking); err != nil {
			return err
		}
		defer func() { _ = d.call(&d.streamDestroy, stream) }() // it has no work
		captured, err := d.capture(stream, launches)
		if captured != 0 {
			defer func() { _ = d.call(&d.graphDestroy, captured) }() // what is made from it needs it no more
		}
		if err != nil {
			return err
		}
		if err := d.call(&d.graphInstantiate, uintptr(unsafe.Pointer(&ready)), captured, 0); err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.graphs[ready] = struct{}{}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return ready, nil
}

func (d *device) capture(stream uintptr, launches []*driver.Launch) (captured uintptr, err error) {
	if err := d.call(&d.beginCapture, stream, cuStreamCaptureModeRelaxed); err != nil {
		return 0, err
	}
	for _, l := range launches {
		if err == nil {
			err = d.launchOn(stream, l)
		}
	}
	ended := d.call(&d.endCapture, stream, uintptr(unsafe.Pointer(&captured)))
	return captured, cmp.Or(err, ended)
}

func (d *device) Replay(g driver.Graph) error {
	return d.use(func() error { return d.call(&d.graphLaunch, uintptr(g), d.stream) })
}

// Forget need not wait, since the driver frees a graph that is under way when it ends.
func (d *device) Forget(g driver.Graph) error {
	return d.use(func() error {
		d.mu.Lock()
		_, live := d.graphs[g]
		delete(d.graphs, g)
		d.mu.Unlock()
		if !live {
			return fmt.Errorf("the graph %#x is not recorded", g)
		}
		return d.call(&d.readyGraphDestroy, uintptr(g))
	})
}
