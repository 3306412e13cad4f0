package generate

import (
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
