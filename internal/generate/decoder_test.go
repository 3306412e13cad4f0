package generate

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func onCPU() exec.Config {
	return exec.Config{Backend: cpu.Backend(), Threads: 2, Budget: memory.DefaultBudget()}
}

func load(dir string, config exec.Config) *Decoder {
	return must(Load(must(engine.FromPath(dir)), config))
}

func someTokens(n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i * i % 251)
	}
	return ids
}

// logitsOf runs a checkpoint on a whole text, with no cache.
func logitsOf(t *testing.T, dir string, inputs map[string]*tensor.Tensor) (logits []float32) {
	t.Helper()
	model := must(engine.Load(must(engine.FromPath(dir)), onCPU()))
	err := engine.Run(t.Context(), model, engine.Request[*tensor.Tensor]{
		Inputs: inputs, Convert: engine.FromTensor,
		Deliver: func(_ *format.Port, result *graph.Array) error { logits = result.Floats(); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	return logits
}

func TestCacheAgreesWithWholeText(t *testing.T) {
	for _, dir := range []string{
		decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16"}),
		decodertest.Random(t, decodertest.Settings{"tie_word_embeddings": true}),
		decodertest.RandomGPT2(t, nil),
		decodertest.RandomLFM2(t), decodertest.RandomQwen35(t), decodertest.RandomMixture(t),
	} {
		d, ids := load(dir, onCPU()), someTokens(mostSlice+30)
		whole := logitsOf(t, dir, map[string]*tensor.Tensor{"input_ids": tensor.Of(ids, 1, len(ids))})
		// It grows by one and by many, past its room, repeats, and goes back.
		for _, n := range []int{1, 2, 5, 128, 255, 256, 257, 257, 100, 3, len(ids)} {
			got, size := must(d.Logits(t.Context(), ids[:n])), decodertest.Vocabulary
			testenv.Near(t, "the logits", tensor.Of(got, size), tensor.Of(whole[(n-1)*size:n*size], size), 1e-4)
		}
	}
}

// Rotary positions are relative, so padding before a text changes nothing.
func TestDecoderIgnoresPadding(t *testing.T) {
	dir, size := decodertest.Random(t, nil), 2*decodertest.Vocabulary
	want := logitsOf(t, dir, map[string]*tensor.Tensor{"input_ids": tensor.Of([]int64{5, 6}, 1, 2)})
	got := logitsOf(t, dir, map[string]*tensor.Tensor{
		"input_ids": tensor.Of([]int64{9, 9, 5, 6}, 1, 4), "attention_mask": tensor.Of([]int64{0, 0, 1, 1}, 1, 4),
	})
	testenv.Near(t, "the logits", tensor.Of(got[size:], size), tensor.Of(want, size), 1e-4)
}

func TestDecoderKeepsWeightsNarrow(t *testing.T) {
	d := load(decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16"}), onCPU())
	steps := d.scheduler.network.plan.Steps()
	products := slices.DeleteFunc(steps, func(s exec.Step) bool { return !strings.Contains(s.Op, "MatMul") })
	isWide := func(s exec.Step) bool { return !strings.Contains(s.Kernel, "bfloat16") }
	if len(products) != 2*4+1 || slices.ContainsFunc(products, isWide) {
		t.Errorf("want four products in each layer and one for the logits, all of bfloat16, got %v", products)
	}
}

func TestLowDecoderMultipliesBytes(t *testing.T) {
	config, ids := onCPU(), someTokens(20)
	config.Precision = device.Low
	for _, dtype := range []string{"float32", "bfloat16"} {
		const want = 2*4 + 1
		dir := decodertest.Random(t, decodertest.Settings{"dtype": dtype, "hidden_size": 128})
		d := load(dir, config)
		steps := d.scheduler.network.plan.Steps()
		coded := slices.DeleteFunc(steps, func(s exec.Step) bool { return !strings.Contains(s.Kernel, "Q8_0 gemm") })
		if len(coded) != want {
			t.Errorf("want %d products of bytes, got %v", want, coded)
		}
		if dtype := d.scheduler.cache.parts[0].DType; dtype != tensor.Float16 {
			t.Errorf("the cache is %v", dtype)
		}
		exact := load(dir, onCPU())
		for _, n := range []int{19, 20} { // many rows, and then one
			got, exactLogits := must(d.Logits(t.Context(), ids[:n])), must(exact.Logits(t.Context(), ids[:n]))
			// Each of nine products is a hundredth off, so the logits are three or four.
			if cosine := testenv.Cosine(got, exactLogits); !(cosine >= 0.998) {
				t.Errorf("after %d tokens, the cosine of the logits is %v", n, cosine)
			}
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
	counting := *cpu.Backend()
	counting.NewCopier = func() ops.Copier { return countingCopier{&copied} }
	config := onCPU()
	config.Backend = &counting
	d := load(decodertest.Random(t, nil), config)
	ids := someTokens(1001)
	copiesAt := func(position int) int {
		must(d.Logits(t.Context(), ids[:position]))
		settle(d)
		before := slices.Clone(d.scheduler.cache.parts)
		copied = 0
		must(d.Logits(t.Context(), ids[:position+1]))
		settle(d)
		for i, part := range d.scheduler.cache.parts {
			if memory.Address(part.Bytes) != memory.Address(before[i].Bytes) {
				t.Errorf("at position %d, part %d has moved", position, i)
			}
		}
		return copied
	}
	if early, late := copiesAt(1), copiesAt(1000); late != early || late >= ops.PageLength {
		t.Errorf("a token copies %d elements at position 1, and %d at position 1000", early, late)
	}
}

func TestTiedTableIsHeldOnce(t *testing.T) {
	t.Run("float32", func(t *testing.T) { checkTiedTable(t, "float32", device.Normal, 4) })
	t.Run("bfloat16", func(t *testing.T) { checkTiedTable(t, "bfloat16", device.Normal, 2) })
	t.Run("low", func(t *testing.T) { checkTiedTable(t, "bfloat16", device.Low, 2) })
}

func checkTiedTable(t *testing.T, dtype string, precision device.Precision, bytesEach int) {
	const width = 512
	config := onCPU()
	config.Precision = precision
	held := func(tied bool) int {
		dir := decodertest.Random(t, decodertest.Settings{
			"tie_word_embeddings": tied, "dtype": dtype, "hidden_size": width, "num_hidden_layers": 0,
		})
		source := must(engine.FromPath(dir))
		var before, after runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&before)
		d := must(Load(source, config))
		defer d.Close() // or the next count could see its memory go
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&after)
		return int(after.HeapAlloc - before.HeapAlloc)
	}
	held(true) // the first load fills tables that later ones share
	table := bytesEach * width * decodertest.Vocabulary
	if tied, untied := held(true), held(false); untied-tied < table*3/4 {
		t.Errorf("a model holds %d bytes with a tied table of %d, and %d with two", tied, table, untied)
	}
}

func TestBadPromptsAreRefused(t *testing.T) {
	d := load(decodertest.Random(t, nil), onCPU())
	for _, bad := range [][]int64{nil, someTokens(2049), {1, decodertest.Vocabulary}, {-1}} {
		if _, err := d.Logits(t.Context(), bad); !errors.Is(err, engine.ErrBadInput) {
			t.Errorf("%d tokens give %v", len(bad), err)
		}
	}
}

func TestCacheKeepsToTheMemoryLimit(t *testing.T) {
	config := onCPU()
	config.Budget = 512 << 10
	_, err := load(decodertest.Random(t, nil), config).Logits(t.Context(), someTokens(2000))
	if !errors.Is(err, memory.ErrTooLarge) || !strings.Contains(err.Error(), "a cache for 2000 tokens") {
		t.Errorf("got %v", err)
	}
}
