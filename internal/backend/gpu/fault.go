package gpu

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// fault is where the kernels of one run say that they met bad data, such as an
// index out of range. It is read only when a result is, or the place is waited for.
type fault struct {
	record *buffer // a site's number from 1, and two numbers for its message
	sites  []site

	once sync.Once
	read atomic.Bool
	err  error
}

// site is a launch that may fail.
type site struct {
	origin  string
	message func(first, second int64) string
}

// maxUnread bounds the faults that wait to be read. Past it, work waits and all are read.
const maxUnread = 64

// result waits for the run, and returns its failure.
func (f *fault) result() error {
	f.once.Do(func() {
		defer f.read.Store(true)
		defer f.record.Release()
		var record [3]int64
		if err := f.record.pool.device.Read(memory.Cast[byte](record[:]), f.record.memory, 0); err != nil {
			f.err = graph.DeviceError{Err: err}
		} else if record[0] != 0 {
			s := f.sites[record[0]-1]
			f.err = errors.New(strings.TrimPrefix(s.origin+": ", ": ") + s.message(record[1], record[2]))
		}
	})
	return f.err
}

// faults lists runs, oldest first. It never changes.
type faults []*fault

func (list faults) first() error {
	for _, f := range list {
		if err := f.result(); err != nil {
			return err
		}
	}
	return nil
}

// with returns the faults of both lists that may still matter.
func (list faults) with(others ...*fault) (joined faults) {
	failed, full := false, len(list)+len(others) > maxUnread
	for _, f := range slices.Concat(list, others) {
		if full || f.read.Load() {
			if f.result() == nil || failed {
				continue
			}
			failed = true
		}
		if !slices.Contains(joined, f) {
			joined = append(joined, f)
		}
	}
	return joined
}

// faultLog has the runs that a wait for the place has yet to answer for.
type faultLog struct {
	mu     sync.Mutex
	unread faults
}

func (l *faultLog) add(f *fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unread = l.unread.with(f)
}

func (l *faultLog) drain() (first error) {
	l.mu.Lock()
	unread := l.unread
	l.unread = nil
	l.mu.Unlock()
	for _, f := range unread {
		first = cmp.Or(first, f.result())
	}
	return first
}
