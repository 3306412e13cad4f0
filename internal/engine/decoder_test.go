package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/decodertest"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testenv"
	"github.com/skiff/skiff/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func onCPU() exec.Config {
	return exec.Config{Place: device.CPU, Threads: 2, Budget: memory.DefaultBudget()}
}

func someTokens(n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i * i % 251)
	}
	return ids
}

// The whole text at once, on the plain kernels, is what each way of reaching it must give.
func TestCacheAgreesWithWholeText(t *testing.T) {
	for _, tied := range []bool{false, true} {
		dir := decodertest.Random(t, decodertest.Settings{"tie_word_embeddings": tied})
		config, ids := onCPU(), someTokens(maxSteps+30)
		cache := must(LoadDecoder(must(FromPath(dir)), config)).NewCache()
		config.Place = device.Reference
		var whole []float32
		err := Run(t.Context(), must(Load(must(FromPath(dir)), config)), Request[*tensor.Tensor]{
			Inputs: map[string]*tensor.Tensor{"input_ids": tensor.Of(ids, 1, len(ids))}, Convert: FromTensor,
			Deliver: func(_ *format.Port, logits *graph.Array) error { whole = logits.Floats(); return nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		// It grows by one and by many, past its room, repeats, and goes back.
		for _, n := range []int{1, 2, 5, 128, 255, 256, 257, 257, 100, 3, len(ids)} {
			got, size := must(cache.Next(t.Context(), ids[:n])), decodertest.Vocabulary
			testenv.Near(t, "the logits", tensor.Of(got, size), tensor.Of(whole[(n-1)*size:n*size], size), 1e-4)
		}
	}
}

type countingCopier struct{ elements *int }

func (c countingCopier) Copy(_ *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	*c.elements += r.Size()
	r.Copy(dst, src)
}

func TestTokenAtPosition1000CopiesNoCache(t *testing.T) {
	var copied int
	usual := ops.Copiers[device.CPU.Kind]
	defer func() { ops.Copiers[device.CPU.Kind] = usual }()
	ops.Copiers[device.CPU.Kind] = func() ops.Copier { return countingCopier{&copied} }

	cache, ids := must(LoadDecoder(must(FromPath(decodertest.Random(t, nil))), onCPU())).NewCache(), someTokens(1001)
	copiesAt := func(position int) int {
		must(cache.Next(t.Context(), ids[:position]))
		before := slices.Clone(cache.states)
		copied = 0
		must(cache.Next(t.Context(), ids[:position+1]))
		for i, state := range cache.states {
			if state.Dims[0] != position+1 || memory.Address(state.Bytes) != memory.Address(before[i].Bytes) {
				t.Errorf("at position %d, state %d has moved, or is %v", position, i, state.Dims)
			}
		}
		return copied
	}
	if early, late := copiesAt(1), copiesAt(1000); late != early || late == 0 || late >= 1000 {
		t.Errorf("a token copies %d elements at position 1, and %d at position 1000", early, late)
	}
}

func TestTiedTableIsHeldOnce(t *testing.T) {
	held := func(tied bool) int {
		source := must(FromPath(decodertest.Reciting(t, "", 0, decodertest.Settings{"tie_word_embeddings": tied})))
		var before, after runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&before)
		d := must(LoadDecoder(source, onCPU()))
		runtime.GC()
		runtime.ReadMemStats(&after)
		runtime.KeepAlive(d)
		return int(after.HeapAlloc - before.HeapAlloc)
	}
	const table = 4 * decodertest.Vocabulary * decodertest.Vocabulary
	if tied, untied := held(true), held(false); untied-tied < table*3/4 {
		t.Errorf("a model holds %d bytes with a tied table of %d, and %d with two", tied, table, untied)
	}
}

func TestCacheOutlivesFailures(t *testing.T) {
	d, ids := must(LoadDecoder(must(FromPath(decodertest.Random(t, nil))), onCPU())), someTokens(20)
	want, cache := must(d.NewCache().Next(t.Context(), ids)), d.NewCache()
	must(cache.Next(t.Context(), ids[:10]))
	ctx, cancel := context.WithCancel(t.Context())
	cache.Observe = func(e exec.Event) {
		if strings.HasPrefix(e.Origin, "layers.1") {
			cancel()
		}
	}
	if _, err := cache.Next(ctx, append(ids[:10:10], 7, 7, 7)); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling between layers gives %v", err)
	}
	for _, bad := range [][]int64{nil, someTokens(2049), append(ids[:10:10], decodertest.Vocabulary)} {
		if _, err := cache.Next(t.Context(), bad); !errors.Is(err, ErrBadInput) {
			t.Errorf("%d tokens give %v", len(bad), err)
		}
	}
	if n := cache.Reusable(ids); n != 10 {
		t.Errorf("the cache has %d tokens, want 10", n)
	}
	testenv.Near(t, "the logits", tensor.Of(must(cache.Next(t.Context(), ids)), len(want)), tensor.Of(want, len(want)), 1e-4)
}

func TestCacheKeepsToTheMemoryLimit(t *testing.T) {
	config := onCPU()
	config.Budget = 512 << 10
	cache := must(LoadDecoder(must(FromPath(decodertest.Random(t, nil))), config)).NewCache()
	if _, err := cache.Next(t.Context(), someTokens(2000)); err == nil || !strings.Contains(err.Error(), "a cache for 2048 tokens") {
		t.Errorf("got %v", err)
	}
}
