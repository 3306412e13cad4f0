package memory

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// A budget bounds one tensor or one run. The ceiling is for their sum: many
// weights, bodies, models or runs, each of which fits.

const (
	unlimited = math.MaxUint64
	// checkEvery is how many bytes may be allocated between two looks at the process.
	checkEvery = 32 << 20
	// spareAddresses is for the runtime, which reserves its heap 64 MiB at a time.
	spareAddresses = 256 << 20
)

// limits are what the system gives the process, in bytes.
type limits struct {
	physical  uint64
	backed    uint64 // physical memory and swap
	group     uint64
	addresses uint64
}

var system = sync.OnceValue(readLimits)

// Exhausted is the panic of an allocation that would have killed the process.
type Exhausted struct{ size, used int }

func (e Exhausted) Error() string {
	return fmt.Sprintf("out of memory: the process holds %s, and has no room for %s more",
		Format(e.used), Format(e.size))
}

// Catch, when deferred, stores an [Exhausted] in err.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case Exhausted:
		*err = r
	default:
		panic(r)
	}
}

var (
	unchecked atomic.Int64
	checking  sync.Mutex
)

// Admit is for memory that is about to be allocated in some other way than by
// [Raw] and [Zeroed]. It may panic as they do.
func Admit(n int) { admit(n)() }

// admit's result ends the allocation, so that two large ones cannot count on the same room.
func admit(n int) (done func()) {
	if n < checkEvery && unchecked.Add(int64(n)) < checkEvery {
		return func() {}
	}
	checking.Lock()
	unchecked.Store(0)
	if !system().allow(uint64(n), currentUse()) {
		debug.FreeOSMemory()
		if u := currentUse(); !system().allow(uint64(n), u) {
			checking.Unlock()
			panic(Exhausted{n, int(u.held)})
		}
	}
	return checking.Unlock
}

// Room collects garbage, and returns how many bytes the process holds and how many more it may take.
func Room() (held, room int) {
	debug.FreeOSMemory()
	u := currentUse()
	return int(u.held), int(min(system().room(u), math.MaxInt/4))
}

func (l limits) room(u use) uint64 {
	less := func(a, b uint64) uint64 { return a - min(a, b) }
	resident := less(min(l.physical, l.group)/20*19, u.held)
	taken := less(u.addresses+spareAddresses, u.reusable)
	return min(resident, less(l.addresses, taken))
}

type use struct {
	held      uint64 // by the runtime, and not handed back
	reusable  uint64 // addresses of the heap that hold nothing
	addresses uint64
}

func currentUse() use {
	s := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(s)
	total := s[0].Value.Uint64()
	released := s[1].Value.Uint64()
	free := s[2].Value.Uint64()
	u := use{held: total - released, reusable: released + free}
	if system().addresses != unlimited {
		u.addresses = max(addressesInUse(), total)
	}
	return u
}

// allow leaves a twentieth for what is not counted. The heap never gives back
// addresses, and its free ones may be in pieces, so only half are relied on.
func (l limits) allow(n uint64, u use) bool {
	hasMemory := u.held+n <= min(l.backed, l.group)/20*19
	hasAddresses := u.addresses+n+spareAddresses <= l.addresses || n <= u.reusable/2
	return hasMemory && hasAddresses
}
