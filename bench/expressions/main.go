// Command expressions is Skiff's side of bench/run --expressions. For each job that is named on a line of its
// input, it prints the median time on one thread, and a few of the results.
package main

import (
	"bufio"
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
	Samples []float64 `json:"samples"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func read(v *expr.Var) *tensor.Tensor { return must(v.Eval(context.Background())) }

// operands makes a job's inputs, which are the same numbers as in array_jobs.py.
type operands struct {
	*expr.Executor
	made uint64
}

// draw returns floats from -1 to 1, or integers below a limit.
func (o *operands) draw(dtype tensor.DType, limit int, dims ...int) *expr.Var {
	o.made++
	t := tensor.Zeros(tensor.Float64, dims...)
	data := tensor.Data[float64](t)
	for i := range data {
		bits := (uint64(i) + o.made<<40) * 0x9e3779b97f4a7c15
		bits = (bits ^ bits>>32) * 0xbf58476d1ce4e5b9 >> 11
		if limit > 0 {
			data[i] = float64(bits >> 13 % uint64(limit))
		} else {
			data[i] = float64(bits)/(1<<52) - 1
		}
	}
	return o.Const(read(expr.Cast(expr.Const(t), dtype)))
}

func measure(j job) outcome {
	o := &operands{Executor: must(expr.NewExecutor(j.mode, skiff.WithThreads(1)))}
	defer o.Close()
	work, repeats := j.prepare(o), max(j.repeats, 1)
	var times []float64
	var result *tensor.Tensor
	for range 2 * runs { // the first half lets the heap reach its size
		start := time.Now()
		for range repeats - 1 {
			work()
		}
		result = read(work())
		times = append(times, time.Since(start).Seconds()*1e3/float64(repeats))
	}
	slices.Sort(times[runs:])
	measured := outcome{Ms: times[runs+runs/2]}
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
		if err := json.NewEncoder(os.Stdout).Encode(measure(j)); err != nil {
			log.Fatal(err)
		}
	}
}
