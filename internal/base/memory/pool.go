package memory

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
)

var (
	// ErrBusy says that a job would fit its pool, but that other jobs hold the room.
	ErrBusy = errors.New("other requests hold the memory")
	// ErrTooLarge says that a job would not fit its pool even alone.
	ErrTooLarge = errors.New("the request is too large")
)

// Pool is one budget for many jobs, such as a server's requests. It allocates nothing:
// a job tells its [Account] before it does. Nobody waits, so jobs that each hold a part
// cannot block each other.
type Pool struct {
	size int

	mu      sync.Mutex
	held    int      // by accounts
	spares  []*Spare // the oldest first
	spare   int      // their sum
	garbage int      // given back since the last collection
}

// NewPool returns a pool of some bytes.
func NewPool(size int) *Pool { return &Pool{size: size} }

// Size returns the most bytes that the jobs may hold together.
func (p *Pool) Size() int { return p.size }

// Held returns the bytes that the jobs hold.
func (p *Pool) Held() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held
}

// Account is what one job holds. It is safe for concurrent use, and a nil one allows everything.
type Account struct {
	pool *Pool
	held int // under the pool's lock
	// whole, if set, is the account of the job that this one is a part of.
	whole *Account
}

// Open returns an empty account.
func (p *Pool) Open() *Account { return &Account{pool: p} }

// OpenPart returns an empty account for a part of the same job. Waiting would not free what
// the job itself holds, so that counts towards the part's [ErrTooLarge].
func (a *Account) OpenPart() *Account { return &Account{pool: a.pool, whole: a} }

// Pool returns the account's, or nil.
func (a *Account) Pool() *Pool {
	if a == nil {
		return nil
	}
	return a.pool
}

// Take claims n more bytes. Its error matches [ErrBusy] or [ErrTooLarge].
func (a *Account) Take(n int) error {
	if a == nil || n == 0 {
		return nil
	}
	evicted, collect, err := a.take(n)
	for _, s := range evicted {
		s.drop()
	}
	if collect {
		runtime.GC()
	}
	return err
}

func (a *Account) take(n int) (evicted []*Spare, collect bool, err error) {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	own := a.held
	if a.whole != nil {
		own += a.whole.held
	}
	if n > p.size-own {
		return nil, false, fmt.Errorf("%w: it needs %s, over the memory limit of %s",
			ErrTooLarge, Format(own+n), Format(p.size))
	}
	if n > p.size-p.held {
		return nil, false, ErrBusy
	}
	a.held += n
	p.held += n
	for p.held+p.spare > p.size {
		oldest := p.spares[0]
		p.forget(oldest)
		p.garbage += oldest.size
		evicted = append(evicted, oldest)
	}
	// What was given back is free only once it is collected, and left to itself
	// the collector would let the heap grow to twice the pool.
	if p.garbage > p.size/8 && p.held+p.spare+p.garbage > p.size {
		p.garbage = 0
		collect = true
	}
	return evicted, collect, nil
}

// Give hands back n bytes that the job has let go of.
func (a *Account) Give(n int) {
	if a == nil {
		return
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	n = a.release(n)
	p.garbage = min(p.garbage+n, p.size)
}

// release returns how much of n the account had.
func (a *Account) release(n int) int {
	n = min(n, a.held)
	a.held -= n
	a.pool.held -= n
	return n
}

// Close hands back all that the account holds.
func (a *Account) Close() { a.Give(a.pool.size) }

// Spare is memory that no job holds, and that is kept for speed while the pool has the room.
type Spare struct {
	pool *Pool
	size int
	drop func()
}

// Leave turns n bytes of the account into a spare, which also keeps some pinned bytes of the job's
// from being collected. The pool calls drop when it needs the room, within some later [Account.Take].
func (a *Account) Leave(n, pinned int, drop func()) *Spare {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &Spare{pool: p, size: a.release(n) + pinned, drop: drop}
	p.spares = append(p.spares, s)
	p.spare += s.size
	return s
}

// Forget takes a spare off its pool's books, since it is in use again or gone. It may be nil.
func (s *Spare) Forget() {
	if s == nil {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.forget(s)
}

func (p *Pool) forget(s *Spare) {
	if i := slices.Index(p.spares, s); i >= 0 {
		p.spares = slices.Delete(p.spares, i, i+1)
		p.spare -= s.size
	}
}

type accountKey struct{}

// WithAccount returns a context whose runs and caches are charged to an account.
func WithAccount(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// AccountOf returns a context's account, or nil.
func AccountOf(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}
