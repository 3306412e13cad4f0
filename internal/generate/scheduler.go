package generate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/graph"
)

// Texts look again for memory that other jobs hold after each retryTime. After patientTries they give back their
// own, since the others may be generators that wait for that.
const retryTime, patientTries = 20 * time.Millisecond, 10

// scheduler has a goroutine while there is work. Other goroutines only post chores to that, so
// its texts and its cache need no lock.
type scheduler struct {
	lifetime context.Context // ends when it is closed
	stop     context.CancelFunc

	mu               sync.Mutex
	chores           []func()
	working, stirred bool

	passes     atomic.Int64
	isRetrying atomic.Bool

	context int
	// isRecurrent says that the model has layers that carry a state.
	isRecurrent bool
	// shortContext is the model's, or 0.
	shortContext int

	stalls  int // since the last pass
	network *network
	cache   *cache
	texts   []*text // the oldest first
	pace    pace
	// choosers share the sampling of a pass.
	choosers *parallel.Team
	// spare is the pool's place in a shared budget while there is no text.
	spare *memory.Spare
}

func newScheduler(n *network, pages *pool, contextLength int) *scheduler {
	s := &scheduler{context: contextLength, isRecurrent: n.states.exist(), network: n}
	s.cache = &cache{pool: pages, stateBytes: n.states.bytes}
	s.choosers = parallel.NewTeam(pages.config.Threads)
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
	for hasMore := true; ; hasMore = s.pass() {
		chores, goesOn := s.takeChores(hasMore)
		if !goesOn {
			return
		}
		for _, chore := range chores {
			chore()
		}
	}
}

// takeChores also decides whether the goroutine goes on, under the lock, so that no post is missed.
func (s *scheduler) takeChores(hasMore bool) (chores []func(), goesOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = hasMore || s.stirred
	chores, s.chores, s.stirred = s.chores, nil, false
	return chores, s.working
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
	s.spare.Forget()
	s.spare = nil
	if err := s.join(t.shared); err != nil {
		t.end(err)
		return
	}
	if t.keep != nil {
		s.cache.wake(t.keep)
	}
	s.texts = append(s.texts, t)
}

// join charges the pool to a budget that other jobs share, unless there is none or it has one.
func (s *scheduler) join(shared *memory.Pool) error {
	if shared == nil || s.cache.account != nil {
		return nil
	}
	account := shared.Open()
	if s.cache.bytes() > shared.Size()/2 || account.Take(s.cache.charged()) != nil {
		if len(s.texts) > 0 {
			return memory.ErrBusy
		}
		s.cache.clear()
	}
	s.cache.account = account
	return nil
}

// longest returns the most tokens that a text may have now.
func (s *scheduler) longest() int { return min(s.context, s.cache.longestText(s.cache.account.Pool())) }

// leave undoes join. The pages stay until the other jobs need their room.
func (s *scheduler) leave() {
	s.network.logits = nil
	s.network.states.rest()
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
	s.spare = account.Leave(s.cache.charged(), 0, func() { s.post(giveWay) })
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
		return s.stall(cmp.Or(s.cache.refusal, memory.ErrBusy))
	}
	start := time.Now()
	if err := s.run(feeds); err != nil {
		return s.failed(feeds, err)
	}
	s.passes.Add(1)
	s.stalls = 0
	s.pace.learn(feeds, time.Since(start))
	s.choosers.Begin()
	s.choosers.For(len(feeds), parallel.Func(func(_, i int) { s.advance(&feeds[i]) }))
	s.choosers.End()
	for _, f := range feeds {
		f.lease.commit(f.ids[:f.lease.length+len(f.tokens)+f.right])
		if s.isRecurrent {
			s.cache.takeSnapshot(&f.lease, f.lease.length > f.prompt)
		}
		if f.ends || f.err != nil {
			s.finish(f.text, f.err)
		}
	}
	return true
}

func (s *scheduler) run(feeds []feed) error {
	ctx := s.lifetime
	if pages := s.cache.account; pages != nil {
		account := pages.OpenPart()
		defer account.Close()
		ctx = memory.WithAccount(ctx, account)
	}
	return s.network.run(ctx, feeds, s.cache.parts)
}

// failed deals with a pass that did, and reports whether to go on at once.
func (s *scheduler) failed(feeds []feed, err error) bool {
	texts := generic.Map(feeds, func(f feed) *text { return f.text })
	isBusy := errors.Is(err, memory.ErrBusy)
	_, isExhausted := errors.AsType[memory.Exhausted](err)
	isTooLarge := isExhausted || errors.Is(err, memory.ErrTooLarge) || errors.Is(err, memory.ErrOverBudget)
	switch {
	case s.lifetime.Err() != nil:
		err = engine.ErrModelClosed
	case (isBusy || isTooLarge) && (s.pace.halve(feeds) || s.giveUpPages(texts)):
		return true
	case isBusy:
		return s.stall(err)
	}
	for _, t := range texts {
		s.finish(t, err)
	}
	return true
}

// giveUpPages makes working memory of the pages and states that some texts do not need,
// and reports whether there were any.
func (s *scheduler) giveUpPages(needy []*text) bool {
	before := s.cache.charged()
	for _, t := range s.texts {
		if !slices.Contains(needy, t) {
			s.cache.release(&t.lease)
		}
	}
	s.cache.forgetUnused()
	s.cache.shrinkTo(s.cache.used)
	return s.cache.charged() < before
}

// stall deals with texts that have no memory for some reason, and reports whether to go on at once. The first that
// has not begun is refused. The others wait, if it is only that other jobs hold the memory.
func (s *scheduler) stall(reason error) bool {
	waiting := slices.DeleteFunc(slices.Clone(s.texts), func(t *text) bool { return t.isPaused })
	if len(waiting) == 0 {
		return false
	}
	if i := slices.IndexFunc(waiting, func(t *text) bool { return !t.started }); i >= 0 {
		s.finish(waiting[i], reason)
		return true
	}
	if !errors.Is(reason, memory.ErrBusy) || len(waiting[0].ids) > s.longest() {
		s.finish(waiting[0], reason)
		return true
	}
	if s.isRetrying.CompareAndSwap(false, true) {
		s.stalls++
		time.AfterFunc(retryTime, func() {
			s.isRetrying.Store(false)
			s.post(nil)
		})
	}
	if s.stalls >= patientTries {
		s.giveUpPages(nil)
	}
	return false
}

// advance adds to a text what follows from a feed's logits, for as long as its draft turns out right.
// So the text is what it would have been with no draft.
func (s *scheduler) advance(f *feed) {
	defer graph.Catch(&f.err)
	if !f.started {
		f.computed += len(f.tokens)
	}
	progress := Progress{Cached: max(f.prompt-f.computed, 0), Longest: s.longest()}
	wanted := f.wanted()
	for row := range wanted {
		width := len(f.logits) / wanted
		logits := f.logits[row*width:][:width:width]
		if f.shortlist != nil {
			progress.Shortlist = f.shortlist[row*width:][:width]
		}
		f.started = true
		ids, ends, err := f.ask(logits, progress)
		graph.Check(cmp.Or(err, checkIDs(ids, s.network.vocabulary)))
		f.ids = append(f.ids, ids...)
		f.ends = ends || len(f.ids) >= progress.Longest
		if f.ends || f.right == len(f.draft) || !slices.Equal(ids, f.draft[f.right:][:1]) {
			break
		}
		f.right++
	}
	if len(f.draft) > 0 {
		f.drafter.learn(f.right)
	}
}
