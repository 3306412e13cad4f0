package endtoend_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func TestCancellation(t *testing.T) {
	body := onnxtest.Graph(onnxtest.InputOf("trip", nil), onnxtest.InputOf("going", nil), onnxtest.InputOf("a", nil),
		node("Neg", "a", "b"), onnxtest.OutputOf("going", nil), onnxtest.OutputOf("b", nil))
	model := load(t, modelOf("y", onnxtest.Input("trips", tensor.Int64), input("x", 1),
		node("Loop", "trips _ x", "y", attr("body", body))))
	loop := func(ctx context.Context, trips int64) (tensors, error) {
		return model.Run(ctx, tensors{"trips": tensor.Of([]int64{trips}), "x": floats(1)})
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := loop(cancelled, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gives %v", err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	if _, err := loop(brief, 1<<62); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an endless run gives %v", err)
	}
	outputs, err := loop(t.Context(), 3)
	check(t, err)
	same(t, outputs["y"], floats(-1))
}

func TestMemoryLimit(t *testing.T) {
	limit := skiff.WithMemoryLimit(1 << 20)
	model := load(t, modelOf("y", input("x", 1), onnxtest.Input("shape", tensor.Int64, 2),
		node("Expand", "x shape", "a"),
		node("Softmax", "a", "b"), node("MatMul", "a b", "c"), node("ReduceMax", "c", "y", attr("keepdims", 0))), limit)
	for side, want := range map[int64]string{
		1000: `node "a" (Expand): float32[1000, 1000] needs 3.815 MiB, over the memory limit of 1 MiB`,
		500:  `node "b" (Softmax): the run needs 1.907 MiB, over the memory limit of 1 MiB`,
		1 << 40: `node "a" (Expand): float32[1099511627776, 1099511627776] ` +
			`has a dimension that is negative or overflows`,
	} {
		_, err := model.Run(t.Context(), tensors{"x": floats(3), "shape": ints(side, side)})
		failsWith(t, err, want)
	}
	same(t, run(t, model, tensors{"x": floats(3), "shape": ints(4, 4)})["y"], tensor.Of([]float32{3}))

	_, err := skiff.LoadBytes(modelOf("w", weight("w", random(1, 600, 600))), limit)
	failsWith(t, err, "model: float32[600, 600] needs 1.373 MiB, over the memory limit of 1 MiB")
}

func TestMemoryLimitCountsWhatAddsUp(t *testing.T) {
	untyped := func(name string) onnxtest.Part { return onnxtest.InputOf(name, nil) }
	forever := func(step ...onnxtest.Part) onnxtest.Part {
		inputs := []onnxtest.Part{untyped("trip"), untyped("going"), untyped("a")}
		outputs := []onnxtest.Part{onnxtest.OutputOf("going", nil), onnxtest.OutputOf("b", nil)}
		body := onnxtest.Graph(slices.Concat(step, inputs, outputs)...)
		return node("Loop", "_ _ first", "y", attr("body", body))
	}
	for name, data := range map[string][]byte{
		"outputs": modelOf("a b c d", input("x", "n"),
			node("Neg", "x", "a"), node("Abs", "x", "b"), node("Exp", "x", "c"), node("Sin", "x", "d")),
		"a sequence": modelOf("y", input("x", "n"),
			node("SequenceConstruct", "x", "first"), forever(node("SequenceInsert", "a x", "b"))),
		"a string": onnxtest.Model(20, input("x", "n"), weight("first", tensor.Of([]string{"ab"})),
			forever(node("StringConcat", "a a", "b")), onnxtest.OutputOf("y", nil)),
	} {
		model := load(t, data, skiff.WithMemoryLimit(1<<20))
		_, err := model.RunValues(t.Context(), map[string]skiff.Value{"x": random(1, 80_000)})
		if !errors.Is(err, skiff.ErrBadInput) || !strings.Contains(err.Error(), "over the memory limit of 1 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestChangingShapesLeaveNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("slow on the portable kernels")
	}
	conv, block := load(t, convNet()), load(t, transformerBlock())
	held := func() (bytes uint64, goroutines int) { return liveBytes(), runtime.NumGoroutine() }
	runs := func(from, to int) {
		for i := from; i < to; i++ {
			run(t, conv, tensors{"x": tensor.Zeros(tensor.Float32, 1+i%2, 3, 2+i%29, 2+i%31)})
			run(t, block, tensors{"x": tensor.Zeros(tensor.Float32, 1+i%3, 1+i%47, 64)})
		}
	}
	runs(0, 1000)
	bytes, goroutines := held()
	runs(1000, 5000)
	// Half the shapes of images are still to come, and the arenas may yet grow a little.
	if after, now := held(); after > bytes+512<<10 || now > goroutines {
		t.Errorf("from %d bytes and %d goroutines to %d and %d", bytes, goroutines, after, now)
	}
}

func TestResultsOfBranchesCountWhileTheyLive(t *testing.T) {
	// Each of eight branches gives a quarter of the limit. Either all are read at the end, or each by the next.
	branches := func(chained bool) []byte {
		parts := []onnxtest.Part{input("x", "n"), onnxtest.Input("c", tensor.Bool)}
		last, all := "x", ""
		for _, name := range strings.Fields("a b d e f g h i") {
			body := func(op string) onnxtest.Subgraph {
				return onnxtest.Graph(node(op, last, "r"), onnxtest.OutputOf("r", nil))
			}
			branch := node("If", "c", name, attr("then_branch", body("Neg")), attr("else_branch", body("Abs")))
			parts = append(parts, branch)
			all += " " + name
			last = name
			if chained {
				all = name
			}
		}
		return modelOf("y", append(parts, node("Max", all, "y"))...)
	}
	x, limit := random(1, 1<<16), skiff.WithMemoryLimit(1<<20)
	inputs := tensors{"x": x, "c": tensor.Scalar(true)}
	same(t, run(t, load(t, branches(true), limit), inputs)["y"], x)
	_, err := load(t, branches(false), limit).Run(t.Context(), inputs)
	if err == nil || !strings.Contains(err.Error(), "over the memory limit") {
		t.Errorf("got %v", err)
	}
}

func TestIdleBranchesKeepNoResults(t *testing.T) {
	const branches, bytes = 24, 4 << 20
	parts, last := []onnxtest.Part{input("x", "n"), onnxtest.Input("c", tensor.Bool)}, "x"
	for i := range branches {
		body := onnxtest.Graph(node("Neg", last, "r"), onnxtest.OutputOf("r", nil))
		last = fmt.Sprint("y", i)
		parts = append(parts, node("If", "c", last, attr("then_branch", body), attr("else_branch", body)))
	}
	m := load(t, modelOf(last, parts...), skiff.WithMemoryLimit(4*bytes))
	inputs := tensors{"x": random(1, bytes/4), "c": tensor.Scalar(true)}
	before := liveBytes()
	run(t, m, inputs)
	if after := liveBytes(); after > before+8*bytes {
		t.Errorf("the model keeps %d bytes", after-before)
	}
	runtime.KeepAlive(m)
}

func TestCostlyConstantsAreLeftToARun(t *testing.T) {
	ones := []onnxtest.Part{weight("shape", ints(1, 1, 512, 512)), node("ConstantOfShape", "shape", "a")}
	for _, costly := range []onnxtest.Part{
		node("Conv", "a a", "y", attr("pads", []int{255, 255, 255, 255})),
		node("AveragePool", "a", "y", attr("kernel_shape", []int{512, 512}), attr("pads", []int{255, 255, 255, 255})),
	} {
		model := load(t, modelOf("y", append(ones, costly)...), skiff.WithMemoryLimit(128<<20))
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := model.Run(cancelled, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

// tiled is a graph from x to y that holds three times the bytes of x meanwhile.
func tiled(x, y string, inside ...onnxtest.Part) []onnxtest.Part {
	parts := []onnxtest.Part{node("Concat", x+" "+x+" "+x, y+"3", attr("axis", 0)), node("Softmax", y+"3", y+"s")}
	parts = append(parts, inside...)
	return append(parts, node("Mul", y+"s inner"+y, y+"m"), node("ReduceMax", y+"m", y))
}

func TestNestedBodiesShareTheirRunsLimit(t *testing.T) {
	nested := func(depth int) []byte {
		parts := tiled("x", "y0", node("ReduceMin", "y0s", "innery0"))
		for level := 1; level <= depth; level++ {
			below, y := fmt.Sprint("y", level-1), fmt.Sprint("y", level)
			taken := onnxtest.Graph(append(parts, onnxtest.OutputOf(below, nil))...)
			other := onnxtest.Graph(node("ReduceMin", y+"s", "other"), onnxtest.OutputOf("other", nil))
			parts = tiled("x", y, node("If", "c", "inner"+y, attr("then_branch", taken), attr("else_branch", other)))
		}
		return modelOf(fmt.Sprint("y", depth), append(parts, input("x", "n"), onnxtest.Input("c", tensor.Bool))...)
	}
	// Each level holds a quarter to a half of the limit.
	inputs := tensors{"x": random(1, 20_000), "c": tensor.Scalar(true)}
	run(t, load(t, nested(1), skiff.WithMemoryLimit(1<<20)), inputs)
	_, err := load(t, nested(6), skiff.WithMemoryLimit(1<<20)).Run(t.Context(), inputs)
	if err == nil || !strings.Contains(err.Error(), "over the memory limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func liveBytes() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
