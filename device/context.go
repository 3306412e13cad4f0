package device

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Buffer is memory on a device. Only its driver and kernels can see into it.
type Buffer interface {
	// Release frees the memory once the work queued so far is done with it.
	Release()
}

// Driver is an open device. Its methods may be called from any goroutine.
type Driver interface {
	// Allocate reserves memory with unspecified contents.
	Allocate(bytes int) (Buffer, error)
	// Upload copies src to the start of dst, in order with queued work. It
	// does not keep src.
	Upload(dst Buffer, src []byte) error
	// Download fills dst from the start of src, after the work queued so far,
	// and reports a failure of the work that was to write src.
	Download(ctx context.Context, dst []byte, src Buffer) error
	// Wait blocks until the queue is empty, and reports its first failure.
	Wait(ctx context.Context) error
}

// Copier is a [Driver] that can copy within its device. Otherwise such copies go
// through the host.
type Copier interface {
	// Copy queues a copy of the first bytes of src to dst.
	Copy(dst, src Buffer, bytes int) error
}

// Provider finds and opens the devices of one kind. Its methods may be called
// from several goroutines at once, and may [Get] other places.
type Provider interface {
	// Count returns how many devices there are, or why none can be used.
	Count() (int, error)
	// Open is called when a device is first used, and again only if it failed.
	Open(index int) (Driver, error)
}

// Context is the one open handle of a place.
type Context struct {
	place  Place
	driver Driver
}

// Place returns the place that the context serves.
func (c *Context) Place() Place { return c.place }

// Driver returns the device's driver, or nil for a host place.
func (c *Context) Driver() Driver { return c.driver }

// Wait blocks until the work queued on the place is done, and reports its
// first failure. Host places queue nothing.
func (c *Context) Wait(ctx context.Context) error {
	if c.driver == nil {
		return nil
	}
	return c.driver.Wait(ctx)
}

// pool's lock is never held while a provider runs, since one may be slow, or
// may itself call this package.
var pool = struct {
	sync.Mutex
	kinds     []Kind
	providers map[Kind]Provider
	contexts  map[Place]*Context
	opening   map[Place]*sync.Mutex // held by the one caller that opens a place
}{
	kinds:     []Kind{CPU.Kind, Reference.Kind},
	providers: map[Kind]Provider{},
	contexts:  map[Place]*Context{CPU: {place: CPU}, Reference: {place: Reference}},
	opening:   map[Place]*sync.Mutex{},
}

// Register adds a kind of place. Its name is in lower case, without a colon.
func Register(kind Kind, provider Provider) error {
	if place, err := ParsePlace(string(kind)); err != nil || place.Kind != kind {
		return fmt.Errorf("device kind %q: want a lower-case name without a colon", kind)
	}
	if provider == nil {
		return fmt.Errorf("device kind %q has no provider", kind)
	}
	pool.Lock()
	defer pool.Unlock()
	if slices.Contains(pool.kinds, kind) {
		return fmt.Errorf("device kind %q is already registered", kind)
	}
	pool.kinds = append(pool.kinds, kind)
	pool.providers[kind] = provider
	return nil
}

// Places lists the places that exist, the host's first.
func Places() []Place {
	var places []Place
	for _, kind := range kinds() {
		n, _ := count(kind) // Get reports why a kind has no devices
		for index := range n {
			places = append(places, Place{Kind: kind, Index: index})
		}
	}
	return places
}

// Get returns the context of a place, opening the device on first use.
func Get(place Place) (*Context, error) {
	if c := opened(place); c != nil {
		return c, nil
	}
	if all := kinds(); !slices.Contains(all, place.Kind) {
		known := strings.Trim(fmt.Sprint(all), "[]")
		return nil, fmt.Errorf("unknown device %q: this program has %s", place, strings.ReplaceAll(known, " ", ", "))
	}
	n, err := count(place.Kind)
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", place, err)
	}
	if place.Index < 0 || place.Index >= n {
		return nil, fmt.Errorf("device %s does not exist: found %d of kind %s", place, n, place.Kind)
	}
	return open(place)
}

func open(place Place) (*Context, error) {
	pool.Lock()
	if pool.opening[place] == nil {
		pool.opening[place] = new(sync.Mutex)
	}
	turn := pool.opening[place]
	provider := pool.providers[place.Kind]
	pool.Unlock()

	turn.Lock()
	defer turn.Unlock()
	if c := opened(place); c != nil {
		return c, nil
	}
	driver, err := provider.Open(place.Index)
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", place, err)
	}
	if driver == nil {
		return nil, fmt.Errorf("device %s: its provider gave no driver", place)
	}
	pool.Lock()
	defer pool.Unlock()
	pool.contexts[place] = &Context{place: place, driver: driver}
	return pool.contexts[place], nil
}

func opened(place Place) *Context {
	pool.Lock()
	defer pool.Unlock()
	return pool.contexts[place]
}

func kinds() []Kind {
	pool.Lock()
	defer pool.Unlock()
	return slices.Clone(pool.kinds)
}

func count(kind Kind) (int, error) {
	pool.Lock()
	provider, ok := pool.providers[kind]
	pool.Unlock()
	if !ok {
		return 1, nil
	}
	n, err := provider.Count()
	if err != nil {
		return 0, err
	}
	return n, nil
}
