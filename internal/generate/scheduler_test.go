package generate

import (
	"context"
	"errors"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

// A step has a checksum of all the bits of its logits.
type step struct {
	id     int64
	logits uint32
	cached int
}

// request continues a prompt with some tokens. They depend on the logits, and mostly repeat the text, so
// that drafts are both right and wrong.
func request(prompt []int64, count int) Request[step] {
	text := slices.Clone(prompt)
	choose := func(logits []float32, p Progress) (Choice[step], error) {
		sum := crc32.ChecksumIEEE(memory.Cast[byte](logits))
		id := int64(sum % 251)
		if sum%8 != 0 && len(text) >= 20 {
			id = text[len(text)-20]
		}
		text = append(text, id)
		return Choice[step]{IDs: []int64{id}, Ends: len(text) == len(prompt)+count, Value: step{id, sum, p.Cached}}, nil
	}
	return Request[step]{Prompt: prompt, Choose: choose}
}

func collect(ctx context.Context, d *Decoder, r Request[step]) (steps []step, err error) {
	for s, err := range Continue(ctx, d, r) {
		if err != nil {
			return steps, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func sameSteps(a, b []step) bool {
	return slices.EqualFunc(a, b, func(x, y step) bool { return x.id == y.id && x.logits == y.logits })
}

// onScheduler does something after the chores that wait.
func onScheduler(d *Decoder, f func(*scheduler)) {
	done := make(chan struct{})
	d.scheduler.post(func() {
		defer close(done)
		f(d.scheduler)
	})
	<-done
}

func settle(d *Decoder) { onScheduler(d, func(*scheduler) {}) }

// alone gives a text with no others, no cached prefix and no drafts.
func alone(t *testing.T, d *Decoder, prompt []int64, count int) []step {
	onScheduler(d, func(s *scheduler) { s.cache.clear() })
	return must(collect(WithSettings(t.Context(), Settings{NoDrafts: true}), d, request(prompt, count)))
}

// withPages returns a context under which a decoder has so many, as half of a shared budget.
func withPages(t *testing.T, d *Decoder, pages int) (context.Context, *memory.Pool) {
	shared := memory.NewPool(2 * pages * d.scheduler.cache.pageBytes)
	return memory.WithAccount(t.Context(), shared.Open()), shared
}

func checkNoLeak(t *testing.T, d *Decoder) {
	t.Helper()
	onScheduler(d, func(s *scheduler) {
		c := s.cache
		for len(c.resting) > 0 {
			c.wake(c.resting[0])
		}
		if len(s.texts) > 0 || c.used != c.idle.Len() {
			t.Errorf("%d texts are left, and %d of %d pages are idle", len(s.texts), c.idle.Len(), c.used)
		}
		c.clear()
		if c.charged() != 0 {
			t.Errorf("an empty cache is charged %d bytes", c.charged())
		}
		if c.used != 0 || len(c.root.children) != 0 {
			t.Errorf("an empty cache has %d pages in its pool, and %d at its root", c.used, len(c.root.children))
		}
	})
}

// Texts join, share beginnings, stall, leave and are cancelled at random, in a pool too small for them all.
func TestATextIsTheSameAmongAnyOthers(t *testing.T) {
	low := onCPU()
	low.Precision = device.Low
	for name, d := range map[string]*Decoder{
		"float32":  load(decodertest.Random(t, decodertest.Settings{"tie_word_embeddings": true}), onCPU()),
		"bfloat16": load(decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16"}), onCPU()),
		"gpt2":     load(decodertest.RandomGPT2(t, nil), onCPU()),
		"low":      load(decodertest.Random(t, decodertest.Settings{"hidden_size": 128}), low),
	} {
		t.Run(name, func(t *testing.T) { checkCrowd(t, d, crowdPages) })
	}
}

const crowdPages = 14

// checkCrowd shares a budget that would allow some pages.
func checkCrowd(t *testing.T, d *Decoder, pages int) {
	const clients, turns = 6, 4
	random := rand.New(rand.NewPCG(1, 2))
	var prompts [][]int64
	var wants [][]step
	for range 10 {
		prompt := someTokens([]int{0, 40, 64, 150, 530}[random.IntN(5)])
		for range 1 + random.IntN(70) {
			prompt = append(prompt, random.Int64N(3))
		}
		prompts = append(prompts, prompt)
		wants = append(wants, alone(t, d, prompt, 1+random.IntN(90)))
	}
	ctx, shared := withPages(t, d, pages)
	var group sync.WaitGroup
	for client := range clients {
		random, conversation := rand.New(rand.NewPCG(3, uint64(client))), d.NewConversation()
		group.Go(func() {
			for range turns {
				i := random.IntN(len(prompts))
				r := request(prompts[i], len(wants[i]))
				if random.IntN(2) == 0 {
					r.Conversation = conversation
				}
				readAtRandom(ctx, t, d, r, wants[i], random)
			}
		})
	}
	group.Wait()
	checkNoLeak(t, d)
	if shared.Held() != 0 {
		t.Errorf("%d bytes of the shared budget are still held", shared.Held())
	}
}

func readAtRandom(ctx context.Context, t *testing.T, d *Decoder, r Request[step], want []step, random *rand.Rand) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var got []step
	for s, err := range Continue(ctx, d, r) {
		if err != nil && ctx.Err() != nil {
			return
		}
		got = append(got, s)
		if err != nil || len(got) > len(want) || !sameSteps(got, want[:len(got)]) {
			t.Errorf("step %d of a text of %d tokens differs from itself alone: %v", len(got), len(r.Prompt), err)
			return
		}
		switch random.IntN(150) {
		case 0:
			return
		case 1:
			cancel()
		case 2, 3:
			time.Sleep(5 * time.Millisecond)
		}
	}
	if len(got) != len(want) {
		t.Errorf("a text ended after %d tokens, want %d", len(got), len(want))
	}
}

// countingPasses returns a context whose texts count theirs.
func countingPasses(ctx context.Context, passes *atomic.Int64, drafts bool) context.Context {
	count := func(e exec.Event) {
		if e.Origin == "layers.0.self_attn" && e.Op == "SequenceAttention" {
			passes.Add(1)
		}
	}
	return WithSettings(ctx, Settings{Observe: count, NoDrafts: !drafts})
}

// together starts some requests while the scheduler is held up, so that it meets them all at once.
func together(ctx context.Context, d *Decoder, requests ...Request[step]) [][]step {
	all := make([][]step, len(requests))
	var group sync.WaitGroup
	onScheduler(d, func(s *scheduler) {
		for i, r := range requests {
			group.Go(func() { all[i] = must(collect(ctx, d, r)) })
			for waiting := 0; waiting <= i; runtime.Gosched() {
				s.mu.Lock()
				waiting = len(s.chores)
				s.mu.Unlock()
			}
		}
	})
	group.Wait()
	return all
}

func TestTextsSharePassesAndTheirPrompt(t *testing.T) {
	const texts, count, common = 8, 12, 300
	d := load(decodertest.Random(t, nil), onCPU())
	var requests []Request[step]
	for i := range int64(texts) {
		requests = append(requests, request(append(someTokens(common), 255-i, 0), count))
	}
	var passes atomic.Int64
	for i, steps := range together(countingPasses(t.Context(), &passes, false), d, requests...)[1:] {
		if cached := steps[0].cached; cached < common-ops.PageLength || cached > common {
			t.Errorf("text %d had %d tokens cached, of %d in common", i+1, cached, common)
		}
	}
	onScheduler(d, func(s *scheduler) {
		if size := len(s.cache.owners); size > 3*texts {
			t.Errorf("the pool has %d pages", size)
		}
	})
	if passes.Load() > 3*count {
		t.Errorf("%d texts of %d tokens took %d passes", texts, count, passes.Load())
	}
}

func TestAPrefixIsCachedToTheToken(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	must(collect(t.Context(), d, request(someTokens(200), 1)))
	for _, common := range []int{1, 63, 64, 100, 199, 200} {
		prompt := append(someTokens(common), 255, 255)
		if got := must(collect(t.Context(), d, request(prompt, 1)))[0].cached; got != common {
			t.Errorf("%d tokens were cached, want %d", got, common)
		}
	}
}

func TestAShortPromptOvertakesALongOne(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	var order []int
	noting := func(prompt []int64) Request[step] {
		return Request[step]{Prompt: prompt, Choose: func([]float32, Progress) (Choice[step], error) {
			order = append(order, len(prompt))
			return Choice[step]{Ends: true}, nil
		}}
	}
	together(t.Context(), d, noting(someTokens(2000)), noting([]int64{7, 7}))
	if !slices.Equal(order, []int{2, 2000}) {
		t.Errorf("the prompts ended in the order %v", order)
	}
}

func TestDraftsSparePassesWhereATextRepeats(t *testing.T) {
	const count = 160
	d, prompt := load(decodertest.Random(t, nil), onCPU()), someTokens(40)
	repeating := func() Request[step] {
		n := 0
		return Request[step]{Prompt: prompt, Choose: func([]float32, Progress) (Choice[step], error) {
			n++
			return Choice[step]{IDs: prompt[n%len(prompt):][:1], Ends: n == count}, nil
		}}
	}
	var passes atomic.Int64
	steps := must(collect(countingPasses(t.Context(), &passes, true), d, repeating()))
	if len(steps) != count || passes.Load() > count/4 {
		t.Errorf("%d tokens took %d passes", len(steps), passes.Load())
	}
}

func TestASlowReaderHoldsUpNobody(t *testing.T) {
	d, prompt := load(decodertest.Random(t, nil), onCPU()), someTokens(500)
	want := alone(t, d, prompt, 60)
	ctx, _ := withPages(t, d, 12)
	next, stop := iter.Pull2(Continue(ctx, d, request(prompt, len(want))))
	defer stop()
	first, _, _ := next()
	must(collect(ctx, d, request(someTokens(701)[1:], 40))) // which needs the slow one's pages
	got := []step{first}
	for s, _, more := next(); more; s, _, more = next() {
		got = append(got, s)
	}
	if !sameSteps(got, want) {
		t.Error("a text that was computed again differs")
	}
}

func TestAReaderThatWakesWithinAPassTurnsNobodyAway(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	ctx, _ := withPages(t, d, 12)
	onScheduler(d, func(s *scheduler) {
		add := func(prompt []int64) *text {
			added := newText(ctx, request(prompt, 40), make(chan step, 40))
			added.end = func(err error) {
				if err != nil {
					t.Errorf("a text of %d tokens: %v", len(prompt), err)
				}
			}
			s.add(added)
			return added
		}
		slow := add(someTokens(500))
		for !slow.started {
			s.pass()
		}
		unread := runAhead
		slow.unread = func() int { // its reader takes one each time that the scheduler has looked
			unread--
			return unread + 1
		}
		late := add(someTokens(701)[1:]) // which needs the slow one's pages
		s.pass()
		s.finish(slow, nil)
		s.finish(late, nil)
	})
}

func TestATextEndsWhereMemoryDoes(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	ctx, _ := withPages(t, d, 12)
	if steps := must(collect(ctx, d, request(someTokens(700), 500))); 700+len(steps) != 12*ops.PageLength+1 {
		t.Errorf("it has %d tokens", 700+len(steps))
	}
}

// Nobody else holds any memory, so there is nothing to wait for.
func TestATextFailsIfItsOwnPagesLeaveNoRoomForAPass(t *testing.T) {
	d := load(decodertest.RandomLFM2(t), onCPU()) // whose pages are small beside a pass
	ctx, _ := withPages(t, d, 14)
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	steps, err := collect(ctx, d, request(someTokens(5), 800))
	if err != nil && !errors.Is(err, memory.ErrTooLarge) {
		t.Errorf("after %d tokens: %v", len(steps), err)
	}
}

func TestATextThatHasBegunWaitsForMemoryThatOthersHold(t *testing.T) {
	d, prompt := load(decodertest.Random(t, nil), onCPU()), someTokens(250)
	want := alone(t, d, prompt, 200)
	ctx, shared := withPages(t, d, 40)
	other := shared.Open()
	var got []step
	for s, err := range Continue(ctx, d, request(prompt, len(want))) {
		got = append(got, must(s, err))
		if len(got) > 1 {
			continue
		}
		onScheduler(d, func(*scheduler) { _ = other.Take(shared.Size() - shared.Held()) })
		if _, err := collect(ctx, d, request(someTokens(900)[1:], 1)); !errors.Is(err, memory.ErrBusy) {
			t.Errorf("a new text gives %v", err)
		}
		time.AfterFunc(2*retryTime, other.Close)
	}
	if !sameSteps(got, want) {
		t.Error("it differs")
	}
}

func TestDecodersThatShareABudgetAllEnd(t *testing.T) {
	dir := decodertest.Random(t, nil)
	ctx, _ := withPages(t, load(dir, onCPU()), 16)
	var begun, ended sync.WaitGroup
	begun.Add(3)
	for range 3 {
		ended.Go(func() {
			count := 0
			for _, err := range Continue(ctx, load(dir, onCPU()), request(someTokens(10), 900)) {
				if count++; count == 1 {
					begun.Done()
					begun.Wait()
				}
				if err != nil {
					t.Errorf("after %d tokens: %v", count, err)
				}
			}
		})
	}
	ended.Wait()
}

func TestARefusedTextCostsOthersNothing(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	ctx, shared := withPages(t, d, 40)
	must(collect(ctx, d, request(someTokens(300), 1)))
	next, stop := iter.Pull2(Continue(ctx, d, request([]int64{9}, 100)))
	defer stop()
	_, _, _ = next()
	other := shared.Open()
	onScheduler(d, func(*scheduler) { _ = other.Take((shared.Size() - shared.Held()) * 3 / 4) })
	if _, err := collect(ctx, d, request(someTokens(2000)[1:], 1)); !errors.Is(err, memory.ErrBusy) {
		t.Errorf("a text with no room gives %v", err)
	}
	other.Close()
	if cached := must(collect(ctx, d, request(someTokens(300), 1)))[0].cached; cached != 299 {
		t.Errorf("%d tokens are still cached", cached)
	}
}

func TestIdlePagesGiveWayToOtherJobs(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	ctx, shared := withPages(t, d, 40)
	must(collect(ctx, d, request(someTokens(600), 1)))
	settle(d)
	if err := shared.Open().Take(shared.Size()); err != nil {
		t.Fatal(err)
	}
	onScheduler(d, func(s *scheduler) {
		if s.cache.bytes() != 0 {
			t.Errorf("the pool still has %d bytes", s.cache.bytes())
		}
	})
}

func TestIdlePagesKeepToTheirLimitAndAConversationKeepsItsOwn(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	ctx, _ := withPages(t, d, 40)
	turn := request(someTokens(200), 1)
	turn.Conversation = d.NewConversation()
	must(collect(ctx, d, turn))
	for i := range 20 {
		must(collect(ctx, d, request(someTokens(150)[1+i:], 1)))
	}
	onScheduler(d, func(s *scheduler) {
		if idle := s.cache.idle.Len(); idle > 40/idleShare {
			t.Errorf("%d pages are idle", idle)
		}
	})
	next := request(someTokens(210), 1)
	next.Conversation = turn.Conversation
	if cached := must(collect(ctx, d, next))[0].cached; cached != 200 {
		t.Errorf("the next turn had %d tokens cached", cached)
	}
	for resting, deadline := 1, time.Now().Add(time.Minute); resting > 0; runtime.GC() {
		onScheduler(d, func(s *scheduler) { resting = len(s.cache.resting) })
		if time.Now().After(deadline) {
			t.Fatal("a conversation that is gone still has its pages")
		}
	}
}

func TestAFailingChoiceEndsOnlyItsText(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	for _, choose := range []func([]float32, Progress) (Choice[step], error){
		func([]float32, Progress) (Choice[step], error) { panic("a bug") },
		func([]float32, Progress) (Choice[step], error) { return Choice[step]{IDs: []int64{-1}}, nil },
	} {
		if _, err := collect(t.Context(), d, Request[step]{Prompt: someTokens(5), Choose: choose}); err == nil {
			t.Error("there is no error")
		}
	}
	must(collect(t.Context(), d, request(someTokens(5), 3)))
	checkNoLeak(t, d)
}

func TestClosingEndsTheTexts(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	var last error
	for _, last = range Continue(t.Context(), d, request(someTokens(5), 1000)) {
		d.Close()
	}
	_, later := d.Logits(t.Context(), someTokens(5))
	if !errors.Is(last, engine.ErrModelClosed) || !errors.Is(later, engine.ErrModelClosed) {
		t.Errorf("got %v, and then %v", last, later)
	}
}
