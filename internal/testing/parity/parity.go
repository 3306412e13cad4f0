// Package parity tests a place against the reference, on random graphs.
//
// [Kernels] stress one tuned kernel each, and [Tangle] the passes and the
// planner. A back end passes them to [Sweep] with its own place. To repeat one
// failing case, or to search for longer:
//
//	go test ./internal/backend/cpu -run Kernels/Conv -parity.seed 17 -parity.cases 1
package parity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

var (
	firstSeed = flag.Uint64("parity.seed", 0, "the seed of the first random case")
	caseCount = flag.Int("parity.cases", 0, "how many random cases each sweep has, instead of its own few")
)

// Sweep checks some cases that build makes, and returns the names of the kernels
// that ran.
func Sweep(t *testing.T, place device.Place, cases int, build func(*Case)) (kernels []string) {
	t.Helper()
	if *caseCount > 0 {
		cases = *caseCount
	}
	compared := 0
	for i := range cases {
		seed := *firstSeed + uint64(i)
		c := NewCase(seed)
		if err := graph.Try(func() { build(c) }); isPanic(err) {
			t.Fatalf("seed %d: %v", seed, describe(err))
		} else if err == nil {
			compared += min(c.check(&failer{TB: t, title: fmt.Sprint("seed ", seed)}, place, &kernels), 1)
		}
	}
	if compared < cases*2/3 {
		t.Errorf("only %d of %d cases were valid", compared, cases)
	}
	return kernels
}

// Config returns the default settings for a place, with some number of threads.
func Config(t testing.TB, place device.Place, threads int) exec.Config {
	t.Helper()
	b, err := engine.BackendOf(place)
	if err != nil {
		t.Fatal(err)
	}
	return exec.Config{Backend: b, Threads: threads, Budget: memory.DefaultBudget()}
}

// Check compares a place with the reference on one case, which must be valid.
func (c *Case) Check(t testing.TB, place device.Place) {
	t.Helper()
	if n := c.check(&failer{TB: t, title: "case"}, place, new([]string)); n < runs {
		t.Fatalf("the reference refused %d of %d runs", runs-n, runs)
	}
}

// check returns how many runs it compared: the reference may refuse shapes.
func (c *Case) check(t *failer, place device.Place, kernels *[]string) (compared int) {
	t.Helper()
	t.source = c.Graph()
	t.precision = c.precision
	t.rounds = c.rounds || c.precision == device.Low
	t.isExact = c.isExact
	t.magnitude = float32(c.magnitude)
	reference := t.frame(t.source, device.Reference, 1)
	var frames []*exec.Frame
	for run := range runs {
		in, ok := c.Data(run)
		if !ok {
			continue
		}
		want, err := compute(reference, in, nil)
		if isPanic(err) {
			t.Fatalf("reference: %v", describe(err))
		} else if err != nil {
			continue
		}
		compared++
		if frames == nil {
			t.must(graph.Try(func() { t.compiled = compile.Optimize(t.source, t.config(place, 1)) }))
			for _, threads := range []int{1, 2, 7} {
				frames = append(frames, t.frame(t.compiled, place, threads))
			}
			frames[0].Observe = func(e exec.Event) {
				if !slices.Contains(*kernels, e.Kernel) {
					*kernels = append(*kernels, e.Kernel)
				}
			}
		}
		t.compare(frames, in, want)
	}
	return compared
}

func (t *failer) compare(frames []*exec.Frame, in, want []graph.Array) {
	t.Helper()
	t.in = in
	private := clone(in)
	first, err := compute(frames[0], private, nil)
	t.must(err)
	t.same("the input after the run", private, in)
	for i := range want {
		t.near(fmt.Sprint("output ", i), &first[i], &want[i])
	}
	for _, f := range frames[1:] {
		got, err := compute(f, in, nil)
		t.must(err)
		t.same("on more threads, output", got, first)
	}
	// The binding is kept for this run, and outputs overwrite what inputs they can.
	into := make([]graph.Array, len(want))
	spare := slices.Clone(private)
	for i, out := range want {
		fits := func(a graph.Array) bool { return a.DType == out.DType && a.Size() == out.Size() }
		if j := slices.IndexFunc(spare, fits); j >= 0 {
			into[i] = graph.Array{DType: out.DType, Dims: out.Dims, Bytes: spare[j].Bytes}
			spare = slices.Delete(spare, j, j+1)
		}
	}
	got, err := compute(frames[0], private, into)
	t.must(err)
	t.same("written over the inputs, output", got, first)
}

func compute(f *exec.Frame, in, into []graph.Array) ([]graph.Array, error) {
	copy(f.In, in)
	clear(f.Out)
	copy(f.Out, into)
	err := f.Run(context.Background())
	return slices.Clone(f.Out), err
}

func clone(arrays []graph.Array) []graph.Array {
	clones := make([]graph.Array, len(arrays))
	for i := range arrays {
		clones[i] = arrays[i].Clone()
	}
	return clones
}

// failer puts the case in every failure.
type failer struct {
	testing.TB
	title            string
	source, compiled *graph.Graph
	in               []graph.Array
	precision        device.Precision
	rounds, isExact  bool
	magnitude        float32
}

func (t *failer) config(place device.Place, threads int) exec.Config {
	config := Config(t, place, threads)
	config.Precision = t.precision
	return config
}

func (t *failer) Fatalf(format string, args ...any) {
	t.Helper()
	text := fmt.Sprintf("%s: %s\n%s", t.title, fmt.Sprintf(format, args...), listing(t.source))
	if t.compiled != nil {
		text += "compiled to\n" + listing(t.compiled) + "inputs"
	}
	for _, a := range t.in {
		text += " " + graph.FormatDims(a.Dims)
	}
	t.Fatal(text)
}

func (t *failer) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s", describe(err))
	}
}

func (t *failer) frame(g *graph.Graph, place device.Place, threads int) *exec.Frame {
	t.Helper()
	plan, err := exec.NewPlan(g, t.config(place, threads))
	t.must(err)
	return plan.Acquire()
}

func (t *failer) same(what string, got, want []graph.Array) {
	t.Helper()
	for i := range want {
		if !slices.Equal(got[i].Dims, want[i].Dims) || !bytes.Equal(got[i].Bytes, want[i].Bytes) {
			t.Fatalf("%s %d differs:\n%v\n%v", what, i, got[i].Tensor(), want[i].Tensor())
		}
	}
}

// near allows 1e-4 of the largest result, or of the case's magnitude if that is more. Where
// products round their sides to 8 bits, it allows what that costs.
func (t *failer) near(what string, got, want *graph.Array) {
	t.Helper()
	if t.isExact {
		t.equal(what, got, want)
		return
	}
	a, b := got.Tensor(), want.Tensor()
	if a.DType() == tensor.Float32 && b.DType() == tensor.Float32 && a.Shape() == b.Shape() {
		withMagnitude := func(a *graph.Array) *tensor.Tensor {
			return tensor.Of(append(slices.Clone(a.Floats()), t.magnitude), a.Size()+1)
		}
		a = withMagnitude(got)
		b = withMagnitude(want)
	}
	testenv.Near(t, what, a, b, generic.Pick(t.rounds, 2e-2, 1e-4))
}

// equal takes any NaN for another, and −0 for +0.
func (t *failer) equal(what string, got, want *graph.Array) {
	t.Helper()
	if !want.DType.IsFloat() || got.DType != want.DType || !slices.Equal(got.Dims, want.Dims) {
		t.same(what+", of", []graph.Array{*got}, []graph.Array{*want})
		return
	}
	wanted := graph.Values[float64](want)
	for i, x := range graph.Values[float64](got) {
		if cmp.Compare(x, wanted[i]) != 0 {
			t.Fatalf("%s: element %d is %v, want %v", what, i, x, wanted[i])
		}
	}
}

func isPanic(err error) bool {
	_, ok := errors.AsType[*graph.PanicError](err)
	return ok
}

func describe(err error) string {
	if bug, ok := errors.AsType[*graph.PanicError](err); ok {
		return fmt.Sprintf("%v\n%s", err, bug.Stack)
	}
	return err.Error()
}
