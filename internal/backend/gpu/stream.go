package gpu

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
)

const (
	// leastRecorded launches in a row repay a graph.
	leastRecorded = 8
	// mostRecordings are kept, for the few plans and bindings that take turns.
	mostRecordings = 32
)

// stream is a device that holds back launches which it has seen before. If it can
// record them, a run of such launches that comes again costs one call of the driver.
// Every other use of the device first submits what is held, so the order never changes.
type stream struct {
	driver.Device
	recorder driver.Recorder // or nil

	mu         sync.Mutex
	held       []*driver.Launch
	recordings []recording // the latest used first
	// failure is that of a launch that was held. Its run has gone on, so all later work must fail.
	failure error
}

// recording is a graph of some launches. Those never change, so they are known by their addresses.
type recording struct {
	launches []*driver.Launch
	graph    driver.Graph
}

func newStream(d driver.Device) *stream {
	s := &stream{Device: d}
	s.recorder, _ = d.(driver.Recorder)
	return s
}

// hold queues a launch that has been made before, and reports whether it can.
func (s *stream) hold(l *driver.Launch) bool {
	if s.recorder == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, l)
	return true
}

// flush submits what is held.
func (s *stream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) > 0 && s.failure == nil {
		s.failure = s.submit(s.held)
	}
	s.held = s.held[:0]
	return s.failure
}

func (s *stream) submit(launches []*driver.Launch) error {
	if len(launches) >= leastRecorded {
		if graph, isRecorded := s.graphOf(launches); isRecorded {
			// A graph takes memory of its own when it is first replayed, which the launches do not need.
			if err := s.recorder.Replay(graph); !errors.Is(err, driver.ErrNoMemory) {
				return err
			}
		}
	}
	for _, l := range launches {
		if err := s.Device.Launch(l.Kernel, l.Groups, l.Buffers, l.Args); err != nil {
			return err
		}
	}
	return nil
}

// graphOf records launches the second time that they come in this order. Those
// of runs that are under way together mingle differently each time, and never do.
func (s *stream) graphOf(launches []*driver.Launch) (_ driver.Graph, isRecorded bool) {
	at := slices.IndexFunc(s.recordings, func(r recording) bool { return slices.Equal(r.launches, launches) })
	if at < 0 {
		s.recordings = slices.Insert(s.recordings, 0, recording{launches: slices.Clone(launches)})
		s.forgetFrom(mostRecordings)
		return 0, false
	}
	r := s.recordings[at]
	if r.graph == 0 {
		r.graph, _ = s.recorder.Record(launches) // without a graph, they are launched one by one
	}
	copy(s.recordings[1:], s.recordings[:at])
	s.recordings[0] = r
	return r.graph, r.graph != 0
}

func (s *stream) forgetFrom(first int) {
	first = min(first, len(s.recordings))
	for _, r := range s.recordings[first:] {
		if r.graph != 0 {
			_ = s.recorder.Forget(r.graph) // a device that is lost says so at the next wait
		}
	}
	s.recordings = slices.Delete(s.recordings, first, len(s.recordings))
}

// after does some other work on the device, in its turn.
func (s *stream) after(work func() error) error {
	if err := s.flush(); err != nil {
		return err
	}
	return work()
}

func (s *stream) Launch(k driver.Kernel, groups int, buffers []driver.Memory, args []byte) error {
	return s.after(func() error { return s.Device.Launch(k, groups, buffers, args) })
}

func (s *stream) Write(dst driver.Memory, offset int, src []byte) error {
	return s.after(func() error { return s.Device.Write(dst, offset, src) })
}

func (s *stream) Read(dst []byte, src driver.Memory, offset int) error {
	return s.after(func() error { return s.Device.Read(dst, src, offset) })
}

func (s *stream) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, bytes int) error {
	return s.after(func() error { return s.Device.Copy(dst, dstOffset, src, srcOffset, bytes) })
}

func (s *stream) Finish() error { return s.after(s.Device.Finish) }

// Free also forgets the graphs, which may have the memory's address in them.
func (s *stream) Free(m driver.Memory) error {
	flushed := s.flush()
	s.mu.Lock()
	s.forgetFrom(0)
	s.mu.Unlock()
	return cmp.Or(s.Device.Free(m), flushed)
}
