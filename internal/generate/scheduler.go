package generate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/graph"
)

// retryTime is how long texts wait before they look again for memory that other jobs hold.
const retryTime = 20 * time.Millisecond

// scheduler has a goroutine while there is work. Other goroutines only post chores to that, so
// its texts and its cache need no lock.
type scheduler struct {
	lifetime context.Context // ends when it is closed
	stop     context.CancelFunc

	mu               sync.Mutex
	chores           []func()
	working, stirred bool

	network *network
	cache   *cache
	texts   []*text // the oldest first
	pace    pace
	// choosers share the sampling of a pass.
	choosers *parallel.Team
	// spare is the pool's place in a shared budget while there is no text.
	spare *memory.Spare
}

func newScheduler(n *network, pages *pool) *scheduler {
	s := &scheduler{network: n, cache: &cache{pool: pages}, choosers: parallel.NewTeam(pages.config.Threads)}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.lifetime.Done() // makes its channel now, and not within a caller's synctest bubble
	return s
}

// post has the scheduler do a chore, which may be nil, and then look at its texts again.
func (s *scheduler) post(chore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if chore != nil {
		s.chores = append(s.chores, chore)
	}
	s.stirred = true
	if !s.working {
		s.working = true
		go s.work()
	}
}

func (s *scheduler) work() {
	for ran := true; ; ran = s.pass() {
		s.mu.Lock()
		chores := s.chores
		s.working = ran || s.stirred
		s.chores, s.stirred = nil, false
		goesOn := s.working
		s.mu.Unlock()
		if !goesOn {
			return
		}
		for _, chore := range chores {
			chore()
		}
	}
}

func (s *scheduler) close() {
	s.stop()
	closed := make(chan struct{})
	s.post(func() {
		defer close(closed)
		for len(s.texts) > 0 {
			s.finish(s.texts[0], engine.ErrModelClosed)
		}
		s.spare.Forget()
		s.cache.clear()
		if s.network != nil {
			s.network.plan.Close()
		}
		s.network, s.cache.moved = nil, func() {}
	})
	<-closed
}

func (s *scheduler) add(t *text) {
	if s.lifetime.Err() != nil {
		t.end(engine.ErrModelClosed)
		return
	}
	if len(s.texts) == 0 {
		s.join(t.shared)
	}
	if t.keep != nil {
		s.cache.wake(t.keep)
	}
	// A text that came under no shared budget, or a larger one, keeps to that of the texts under way.
	t.longest = min(t.longest, s.cache.longestText(s.cache.account.Pool()))
	s.texts = append(s.texts, t)
}

// join charges the pool to a budget that other jobs share, if there is one.
func (s *scheduler) join(shared *memory.Pool) {
	s.spare.Forget()
	s.spare = nil
	if shared == nil {
		return
	}
	account := shared.Open()
	if s.cache.bytes() > shared.Size()/2 || account.Take(s.cache.bytes()) != nil {
		s.cache.clear()
	}
	s.cache.account = account
}

// leave undoes join. The pages stay until the other jobs need their room.
func (s *scheduler) leave() {
	s.network.logits = nil
	account := s.cache.account
	if account == nil {
		return
	}
	s.cache.account = nil
	giveWay := func() {
		if len(s.texts) == 0 {
			s.cache.clear()
		}
	}
	s.spare = account.Leave(s.cache.bytes(), 0, func() { s.post(giveWay) })
}

// finish ends a text, unless it has ended.
func (s *scheduler) finish(t *text, err error) {
	i := slices.Index(s.texts, t)
	if i < 0 {
		return
	}
	s.texts = slices.Delete(s.texts, i, i+1)
	pages := len(t.lease.pages)
	if t.keep != nil {
		s.cache.rest(&t.lease, t.keep)
	}
	s.cache.release(&t.lease)
	s.cache.trim(pages)
	if len(s.texts) == 0 {
		s.leave()
	}
	t.end(err)
}

// forget releases the pages of a conversation that is gone.
func (s *scheduler) forget(l *lease) {
	pages := len(l.pages)
	s.cache.wake(l)
	if pages > 0 {
		s.cache.trim(pages)
	}
}

// pass takes the texts one step on, and reports whether there was any to take.
func (s *scheduler) pass() bool {
	feeds := s.plan()
	if len(feeds) == 0 {
		return s.stall(s.unpaused())
	}
	start := time.Now()
	if err := s.run(feeds); err != nil {
		return s.failed(feeds, err)
	}
	s.pace.learn(feeds, time.Since(start))
	s.choosers.Begin()
	s.choosers.For(len(feeds), parallel.Func(func(_, i int) { s.choose(&feeds[i]) }))
	s.choosers.End()
	for _, f := range feeds {
		f.lease.commit(f.ids[:f.lease.length+len(f.tokens)+f.right])
		if f.ends || f.err != nil {
			s.finish(f.text, f.err)
		}
	}
	return true
}

func (s *scheduler) unpaused() []*text {
	return slices.DeleteFunc(slices.Clone(s.texts), (*text).isPaused)
}

func (s *scheduler) run(feeds []feed) error {
	ctx := s.lifetime
	if shared := s.cache.account.Pool(); shared != nil {
		account := shared.Open()
		defer account.Close()
		ctx = memory.WithAccount(ctx, account)
	}
	return s.network.run(ctx, feeds, s.cache.parts)
}

// failed deals with a pass that did, and reports whether to go on at once.
func (s *scheduler) failed(feeds []feed, err error) bool {
	texts := generic.Map(feeds, func(f feed) *text { return f.text })
	isBusy := errors.Is(err, memory.ErrBusy)
	isTooLarge := errors.Is(err, memory.ErrTooLarge) || errors.Is(err, memory.ErrOverBudget)
	switch {
	case s.lifetime.Err() != nil:
		err = engine.ErrModelClosed
	case (isBusy || isTooLarge) && (s.pace.halve(feeds) || s.giveUpPages(texts)):
		return true
	case isBusy:
		return s.stall(texts)
	}
	for _, t := range texts {
		s.finish(t, err)
	}
	return true
}

// giveUpPages makes working memory of the pages that some texts do not need, and reports whether there were any.
func (s *scheduler) giveUpPages(needy []*text) bool {
	for _, t := range s.texts {
		if !slices.Contains(needy, t) {
			s.cache.release(&t.lease)
		}
	}
	s.cache.forgetUnused()
	return s.cache.shrinkTo(s.cache.used)
}

// stall deals with texts for which other jobs leave no memory. Those that have begun wait for it, and the
// first that has not is refused. It reports whether to go on at once.
func (s *scheduler) stall(texts []*text) bool {
	if i := slices.IndexFunc(texts, func(t *text) bool { return !t.started }); i >= 0 {
		s.finish(texts[i], memory.ErrBusy)
		return true
	}
	if len(texts) > 0 {
		time.AfterFunc(retryTime, func() { s.post(nil) })
	}
	return false
}

// choose adds to a text what follows from a feed's logits, for as long as its draft turns out right.
// So the text is what it would have been with no draft.
func (s *scheduler) choose(f *feed) {
	defer graph.Catch(&f.err)
	if !f.started {
		f.cached = max(f.cached-len(f.tokens), 0)
	}
	for logits := range slices.Chunk(f.logits, s.network.vocabulary) {
		f.started = true
		ids, ends, err := f.text.choose(logits, f.cached)
		graph.Check(cmp.Or(err, checkIDs(ids, s.network.vocabulary)))
		f.ids = append(f.ids, ids...)
		f.ends = ends || len(f.ids) >= f.longest
		if f.ends || f.right == len(f.draft) || !slices.Equal(ids, f.draft[f.right:][:1]) {
			break
		}
		f.right++
	}
	if len(f.draft) > 0 {
		f.drafter.learn(f.right)
	}
}
