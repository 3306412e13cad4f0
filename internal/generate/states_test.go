package generate

import (
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

func TestHybridsGiveTheSameTextsAloneAndTogether(t *testing.T) {
	for _, dir := range []string{decodertest.RandomLFM2(t), decodertest.RandomQwen35(t), decodertest.RandomMixture(t)} {
		var prompts [][]int64
		for i, length := range []int{1, 63, 64, 65, 200, 200, 330} {
			prompts = append(prompts, append(someTokens(length), int64(i), 7))
		}
		shared := load(dir, onCPU())
		together := make([][]step, 2*len(prompts))
		var group sync.WaitGroup
		for i := range together {
			group.Go(func() { together[i] = must(collect(t.Context(), shared, request(prompts[i/2], 70))) })
		}
		group.Wait()
		for i, prompt := range prompts {
			alone := must(collect(t.Context(), load(dir, onCPU()), request(prompt, 70)))
			if !sameSteps(alone, together[2*i]) || !sameSteps(alone, together[2*i+1]) {
				t.Errorf("%s: text %d differs", dir, i)
			}
		}
	}
}

// Texts lose their pages and their states, passes fail for want of memory, and snapshots give way.
func TestAHybridsTextIsTheSameInACrowd(t *testing.T) {
	for _, dir := range []string{decodertest.RandomLFM2(t), decodertest.RandomQwen35(t), decodertest.RandomMixture(t)} {
		d := load(dir, onCPU())
		// Their pages are small beside a pass, which needs more of the shared budget than so few would leave it.
		d.scheduler.cache.config.Budget = memory.Budget(crowdPages * d.scheduler.cache.pageBytes)
		checkCrowd(t, d, 3*crowdPages)
	}
}

// Texts whose readers have stalled are in no pass, and yet have states.
func TestTheStatesOfWaitingTextsKeepToTheSharedBudget(t *testing.T) {
	d := load(decodertest.RandomQwen35(t), onCPU())
	prompt := someTokens(ops.PageLength + 3)
	want := alone(t, d, prompt, 2*runAhead)
	const mostStates = 3
	stateBytes := d.scheduler.network.states.bytes
	d.scheduler.cache.stateBytes = 64 << 20 // so that states, and not pages or passes, fill the budget
	shared := memory.NewPool(2 * stateShare * mostStates * d.scheduler.cache.stateBytes)
	ctx := memory.WithAccount(t.Context(), shared.Open())

	var readers []func() (step, error, bool)
	for range 4 * mostStates {
		next, stop := iter.Pull2(Continue(ctx, d, request(prompt, len(want))))
		defer stop()
		if _, err, _ := next(); err != nil {
			t.Fatal(err)
		}
		readers = append(readers, next)
	}
	onScheduler(d, func(s *scheduler) {
		kept := 0
		for _, text := range s.texts {
			kept += len(text.lease.state) / stateBytes
		}
		if kept > mostStates || shared.Held() < kept*s.cache.stateBytes {
			t.Errorf("%d states are kept, and the budget knows of %d bytes", kept, shared.Held())
		}
	})
	for i, next := range readers {
		var got []step
		for s, err, more := next(); more; s, err, more = next() {
			got = append(got, must(s, err))
		}
		if !sameSteps(got, want[1:]) {
			t.Errorf("text %d differs", i)
		}
	}
	checkNoLeak(t, d)
	if shared.Held() != 0 {
		t.Errorf("%d bytes are still held", shared.Held())
	}
}

func TestRecurrentTextsResumeFromSnapshots(t *testing.T) {
	const page = ops.PageLength
	d := load(decodertest.RandomQwen35(t), onCPU())
	system := someTokens(3*page + 10)
	ask := func(question int64, count int) (text []int64, cached int) {
		text = slices.Concat(system, slices.Repeat([]int64{question}, 2*page))
		for _, s := range must(collect(t.Context(), d, request(text, count))) {
			text, cached = append(text, s.id), s.cached
		}
		return text, cached
	}
	ask(1, 1)
	ask(2, 1) // which leaves a snapshot where the two part
	reply, cached := ask(3, 2*page)
	if cached != 3*page {
		t.Errorf("%d tokens of the system message were cached", cached)
	}
	if next := must(collect(t.Context(), d, request(append(reply, 9), 1))); next[0].cached != 7*page {
		t.Errorf("%d tokens of the conversation were cached", next[0].cached)
	}
}
