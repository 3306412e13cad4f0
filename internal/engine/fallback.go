package engine

import "sync"

// fallback holds a program that few models need. It has its own copy of the
// weights, so it is made for a run, and kept only once a run has succeeded.
type fallback struct {
	compile func() (*program, error)

	mu      sync.Mutex
	program *program
	users   int
	proven  bool
}

// acquire returns the program. Unless it fails, release must follow.
func (f *fallback) acquire() (*program, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		p, err := f.compile()
		if err != nil {
			return nil, err
		}
		f.program = p
	}
	f.users++
	return f.program, nil
}

func (f *fallback) release(succeeded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proven = f.proven || succeeded
	if f.users--; f.users == 0 && !f.proven {
		f.program = nil
	}
}
