package generate

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

// Texts join, grow and leave at random, so that the pool moves under them both ways.
func TestATextIsTheSameInAnyPass(t *testing.T) {
	dir := decodertest.Random(t, nil)
	d, alone := load(dir, onCPU()), load(dir, onCPU())
	random := rand.New(rand.NewPCG(1, 2))
	caches := []*Cache{d.NewCache(), d.NewCache(), d.NewCache(), d.NewCache()}
	var sizes []int
	for range 40 {
		var feeds []Feed
		for _, c := range caches {
			if random.IntN(8) == 0 || len(c.ids) > 500 {
				c.Release()
			}
			if random.IntN(3) > 0 {
				length := []int{1, 1, 2, 63, 150}[random.IntN(5)]
				feeds = append(feeds, Feed{c, someTokens(200)[random.IntN(50):][:length]})
			}
		}
		if feeds == nil {
			continue
		}
		logits := make([]float32, len(feeds)*decodertest.Vocabulary)
		if err := d.Pass(t.Context(), feeds, logits, nil); err != nil {
			t.Fatal(err)
		}
		for i, feed := range feeds {
			fresh := alone.NewCache()
			want := must(fresh.Next(t.Context(), feed.Cache.ids))
			if !slices.Equal(logits[i*len(want):][:len(want)], want) {
				t.Fatalf("a text of %d tokens, %d of them new, differs from itself alone",
					len(feed.Cache.ids), len(feed.IDs))
			}
			fresh.Release()
		}
		sizes = append(sizes, len(d.pool.owners))
	}
	if slices.IsSorted(sizes) {
		t.Errorf("the pool never shrank: %v", sizes)
	}
	for _, c := range caches {
		c.Release()
	}
	if d.pool.used != 0 || len(d.pool.owners) > leastPages {
		t.Errorf("with no text, %d of %d pages are in use", d.pool.used, len(d.pool.owners))
	}
}

func TestTextsGrowAtOnce(t *testing.T) {
	d, ids := load(decodertest.Random(t, nil), onCPU()), someTokens(400)
	want := must(d.NewCache().Next(t.Context(), ids))
	var texts sync.WaitGroup
	for i := range 4 {
		texts.Go(func() {
			cache := d.NewCache()
			defer cache.Release()
			for n := 1; n < len(ids); n += 30 + i {
				must(cache.Next(t.Context(), ids[:n]))
			}
			if !slices.Equal(must(cache.Next(t.Context(), ids)), want) {
				t.Errorf("text %d differs", i)
			}
		})
	}
	texts.Wait()
}

func TestAllTextsShareTheBudget(t *testing.T) {
	dir, config := decodertest.Random(t, nil), onCPU()
	config.Budget = memory.Budget(40 * load(dir, config).pool.pageBytes)
	d, ids := load(dir, config), someTokens(25*ops.PageLength)
	first, second := d.NewCache(), d.NewCache()
	must(first.Next(t.Context(), ids))
	if _, err := second.Next(t.Context(), ids); !errors.Is(err, memory.ErrBusy) {
		t.Errorf("with no room for a second text: %v", err)
	}
	first.Release()
	must(second.Next(t.Context(), ids))
}

func TestACacheAtRestGivesWay(t *testing.T) {
	dir, config := decodertest.Random(t, nil), onCPU()
	config.Budget = memory.Budget(40 * load(dir, config).pool.pageBytes)
	d, ids := load(dir, config), someTokens(15*ops.PageLength)
	caches := []*Cache{d.NewCache(), d.NewCache(), d.NewCache()}
	want := slices.Clone(must(caches[0].Next(t.Context(), ids)))
	for _, c := range caches {
		must(c.Next(t.Context(), ids))
		c.Rest()
	}
	if oldest, newer := caches[0].Reusable(ids), caches[1].Reusable(ids); oldest != 0 || newer != len(ids)-1 {
		t.Errorf("the oldest kept %d tokens and the next %d, want none and all but the last", oldest, newer)
	}
	if !slices.Equal(must(caches[0].Next(t.Context(), ids)), want) {
		t.Error("a text that lost its pages differs")
	}
}

func TestPagesThatAreRefusedCostNothing(t *testing.T) {
	dir, config := decodertest.Random(t, nil), onCPU()
	config.Budget = memory.Budget(40 * load(dir, config).pool.pageBytes)
	d, ids, server := load(dir, config), someTokens(25*ops.PageLength), memory.NewPool(1<<30)
	first := d.NewCache()
	defer first.Release()
	must(first.Next(t.Context(), ids))
	_, err := d.NewCache().Next(memory.WithAccount(t.Context(), server.Open()), ids)
	if !errors.Is(err, memory.ErrBusy) || server.Held() != 0 {
		t.Errorf("after %v, the account holds %d bytes", err, server.Held())
	}
}

func TestPagesAreChargedUntilRelease(t *testing.T) {
	d, server := load(decodertest.Random(t, nil), onCPU()), memory.NewPool(1<<30)
	cache := d.NewCache()
	must(cache.Next(memory.WithAccount(t.Context(), server.Open()), someTokens(1000)))
	held := server.Held()
	cache.Release()
	if pages := 16 * d.pool.pageBytes; held-server.Held() < pages {
		t.Errorf("the account held %d bytes, and then %d, for pages of %d", held, server.Held(), pages)
	}
}

func TestAForgottenCacheGivesItsPagesBack(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	must(d.NewCache().Next(t.Context(), someTokens(100)))
	used := func() int {
		d.pool.mu.Lock()
		defer d.pool.mu.Unlock()
		return d.pool.used
	}
	for deadline := time.Now().Add(time.Minute); used() > 0; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d pages are still in use", used())
		}
	}
}
