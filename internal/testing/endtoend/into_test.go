package endtoend_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
)

// leastAllocations returns the fewest allocations in any of several bursts of
// calls, since the runtime makes some of its own. testing.AllocsPerRun would
// set GOMAXPROCS to 1, and so keep helpers out of the run.
func leastAllocations(call func()) uint64 {
	least := ^uint64(0)
	for burst := 0; burst < 20 && least > 0; burst++ {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 5 {
			call()
		}
		runtime.ReadMemStats(&after)
		least = min(least, after.Mallocs-before.Mallocs)
	}
	return least
}

func TestRunIntoAllocatesNothing(t *testing.T) {
	for _, net := range networks {
		for _, threads := range []int{1, 2} {
			t.Run(fmt.Sprint(net.name, "/", threads), func(t *testing.T) {
				model, in := load(t, net.data, skiff.WithThreads(threads)), tensors{"x": net.inputs[0]}
				want := run(t, model, in)["y"]
				out := tensors{"y": random(0, want.Shape().Dims()...)}
				if n := leastAllocations(func() { check(t, model.RunInto(t.Context(), in, out)) }); n > 0 {
					t.Errorf("five runs allocate %d times", n)
				}
				same(t, out["y"], want)
			})
		}
	}
}

func TestRunIntoAnInput(t *testing.T) {
	block, x := load(t, transformerBlock()), random(1, 2, 5, 64)
	for range 2 {
		want := run(t, block, tensors{"x": x})["y"]
		check(t, block.RunInto(t.Context(), tensors{"x": x}, tensors{"y": x}))
		same(t, x, want)
	}

	// Whichever output is written first, the other still needs both inputs.
	butterfly := load(t, modelOf("sum difference", input("a", 2), input("b", 2),
		node("Add", "a b", "sum"), node("Sub", "a b", "difference")))
	a, b := floats(10, 20), floats(1, 2)
	check(t, butterfly.RunInto(t.Context(), tensors{"a": a, "b": b}, tensors{"sum": a, "difference": b}))
	same(t, a, floats(11, 22))
	same(t, b, floats(9, 18))
}

func TestRunIntoSaysWhatIsWrong(t *testing.T) {
	model := load(t, modelOf("y z", input("x", "n"), node("Neg", "x", "y"), node("Abs", "x", "z")))
	memory, spare := []float32{1, 2, 3}, floats(0, 0)
	in := tensors{"x": tensor.Of(memory[:2], 2)}
	for want, outputs := range map[string]tensors{
		`output "y": it partly overlaps an input; it may be exactly an input, or apart from all`: {
			"y": tensor.Of(memory[1:], 2),
		},
		`outputs "y" and "z" share memory`:                       {"y": spare, "z": spare},
		`output "z": want float32[2], got float32[3]`:            {"z": floats(0, 0, 0)},
		`output "z": want float32[2], got float32[1, 2]`:         {"z": random(1, 1, 2)},
		`output "y": want float32[2], got int64[2]`:              {"y": ints(0, 0)},
		`output "y": want a tensor in host memory`:               {"y": nil},
		`the model has no output "w": its outputs are ["y" "z"]`: {"w": spare},
	} {
		failsWith(t, model.RunInto(t.Context(), in, outputs), want)
		y := floats(0, 0)
		check(t, model.RunInto(t.Context(), in, tensors{"y": y}))
		same(t, y, floats(-1, -2))
	}
	same(t, floats(memory...), floats(1, 2, 3))
}

func TestRunForgetsTheOutputsOfRunInto(t *testing.T) {
	model, y := load(t, whole), floats(0, 0)
	check(t, model.RunInto(t.Context(), tensors{"x": floats(1, 1)}, tensors{"y": y}))
	same(t, run(t, model, tensors{"x": floats(2, 2)})["y"], floats(4, 6))
	same(t, y, floats(2, 3))
}
