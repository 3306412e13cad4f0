// Command expressions is Skiff's side of bench/run --expressions. For each job that is named on a line of its
// input, it prints the median time on one thread, and a few of the results.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

const runs, samples = 7, 100

type outcome struct {
	Ms      float64   `json:"ms"`
	FreshMs float64   `json:"fresh_ms"`
	Samples []float64 `json:"samples"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func read(v *expr.Var) *tensor.Tensor { return must(v.Eval(context.Background())) }

// operands makes a job's inputs, which are the same numbers as in array_jobs.py.
type operands struct {
	*expr.Executor
	inputs []*expr.Var
}

// draw returns floats from -1 to 1, or integers below a limit.
func (o *operands) draw(dtype tensor.DType, limit int, dims ...int) *expr.Var {
	number := uint64(len(o.inputs) + 1)
	t := tensor.Zeros(tensor.Float64, dims...)
	data := tensor.Data[float64](t)
	for i := range data {
		bits := (uint64(i) + number<<40) * 0x9e3779b97f4a7c15
		bits = (bits ^ bits>>32) * 0xbf58476d1ce4e5b9 >> 11
		if limit > 0 {
			data[i] = float64(bits >> 13 % uint64(limit))
		} else {
			data[i] = float64(bits)/(1<<52) - 1
		}
	}
	x := o.Input(dtype, dims...)
	check(x.Set(read(expr.Cast(expr.Const(t), dtype))))
	o.inputs = append(o.inputs, x)
	return x
}

// medianMs leaves out the first half of its runs, which let the heap reach its size.
func medianMs(repeats int, work func()) float64 {
	var times []float64
	for range 2 * runs {
		start := time.Now()
		for range repeats {
			work()
		}
		times = append(times, time.Since(start).Seconds()*1e3/float64(repeats))
	}
	slices.Sort(times[runs:])
	return times[runs+runs/2]
}

func newOperands(mode expr.Mode) *operands {
	return &operands{Executor: must(expr.NewExecutor(mode, skiff.WithThreads(1)))}
}

// measureFresh builds the expression for each run, which gives its result in new memory.
func measureFresh(j job) (ms float64, result *tensor.Tensor) {
	o := newOperands(j.mode)
	defer o.Close()
	build := j.prepare(o)
	return medianMs(max(j.repeats, 1), func() { result = read(build()) }), result
}

// measureReused builds it once, and for each run writes to the inputs and has it fill the same memory.
func measureReused(j job, result *tensor.Tensor) float64 {
	o := newOperands(expr.LazyFull)
	defer o.Close()
	y := j.prepare(o)()
	return medianMs(max(j.repeats, 1), func() {
		for _, x := range o.inputs {
			check(x.Update(func(*tensor.Tensor) {}))
		}
		check(y.EvalInto(context.Background(), result))
	})
}

func measure(j job) (measured outcome) {
	freshMs, fresh := measureFresh(j)
	result := tensor.Zeros(fresh.DType(), fresh.Shape().Dims()...)
	measured.FreshMs, measured.Ms = freshMs, measureReused(j, result)
	if !bytes.Equal(result.Bytes(), fresh.Bytes()) {
		log.Fatal("the two ways give different results")
	}
	values := tensor.Data[float64](read(expr.Cast(expr.Const(result), tensor.Float64)))
	for i := range samples {
		measured.Samples = append(measured.Samples, values[i*(len(values)-1)/(samples-1)])
	}
	return measured
}

func main() {
	runtime.GOMAXPROCS(1)
	for names := bufio.NewScanner(os.Stdin); names.Scan(); runtime.GC() {
		j, ok := jobs[names.Text()]
		if !ok {
			log.Fatalf("there is no job %q", names.Text())
		}
		check(json.NewEncoder(os.Stdout).Encode(measure(j)))
	}
}
