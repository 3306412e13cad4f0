package serve

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// smallBody is the size up to which an upload is taken however many others are under way.
	smallBody = 64 << 10
	// An upload that has sent nothing for quietTime gives way to one that needs its room.
	quietTime = 50 * time.Millisecond
)

// uploads are the large bodies on their way. They may have a quarter of the server's
// memory together, in buffers of up to twice that, so that those which stall leave room for work.
type uploads struct {
	mu    sync.Mutex
	large []*upload
}

// upload is a body on its way.
type upload struct {
	*exchange

	// Under the lock of uploads:
	count   int64
	heard   time.Time
	evicted bool
}

func (u *upload) Read(p []byte) (int, error) {
	left := u.config.Timeout - time.Since(u.begun)
	u.setDeadline(min(stallTime, left))
	n, err := u.r.Body.Read(p)
	if !u.uploads.admit(u, n) {
		return n, busy("too many large bodies are on their way")
	}
	return n, err
}

func (u *upload) setDeadline(left time.Duration) {
	_ = http.NewResponseController(u.w).SetReadDeadline(time.Now().Add(left)) // a user's wrapper may have none
}

// admit counts n more bytes of an upload, and reports whether it may go on.
func (s *uploads) admit(u *upload, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	u.count += int64(n)
	u.heard = time.Now()
	if u.evicted || u.count <= smallBody {
		return !u.evicted
	}
	if !slices.Contains(s.large, u) {
		s.large = append(s.large, u)
	}
	share := u.config.MemoryLimit / 4
	active := slices.DeleteFunc(slices.Clone(s.large), func(other *upload) bool { return other.evicted })
	for len(active) > 1 && sentBy(active) > share {
		quietest := slices.MinFunc(active, func(a, b *upload) int { return a.heard.Compare(b.heard) })
		if time.Since(quietest.heard) < quietTime {
			return false
		}
		quietest.evicted = true
		quietest.setDeadline(0)
		active = without(active, quietest)
	}
	// Those that were evicted hold their memory until their reads end.
	return len(s.large) == 1 || sentBy(s.large) <= share+share/2
}

func (s *uploads) forget(u *upload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.large = without(s.large, u)
}

func sentBy(list []*upload) (bytes int64) {
	for _, u := range list {
		bytes += u.count
	}
	return bytes
}

func without(list []*upload, u *upload) []*upload {
	return slices.DeleteFunc(list, func(other *upload) bool { return other == u })
}
