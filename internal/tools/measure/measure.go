// Package measure times a model, whole and step by step.
package measure

import (
	"context"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	// MaxRuns bounds the memory that the times take.
	MaxRuns = 1_000_000

	warmUpTime = 300 * time.Millisecond
	// With no number of runs given, they go on until both of these are reached.
	usualTime = 2 * time.Second
	leastRuns = 3
)

// Report is the outcome of a benchmark.
type Report struct {
	Device         string  `json:"device"`
	InstructionSet string  `json:"instruction_set"`
	Threads        int     `json:"threads"`
	Inputs         []Input `json:"inputs"`
	Runs           int     `json:"runs"`
	MedianMS       float64 `json:"median_ms"`
	MeanMS         float64 `json:"mean_ms"`
	MinMS          float64 `json:"min_ms"`
	P99MS          float64 `json:"p99_ms"`
	LoadMS         float64 `json:"load_ms"`
	PeakRSSBytes   int64   `json:"peak_rss_bytes"`
	// Flops is the arithmetic of one run, and PeakGFLOPS the most that one core does.
	Flops      float64  `json:"flops"`
	PeakGFLOPS float64  `json:"peak_gflops"`
	Profile    *Profile `json:"profile,omitempty"`
}

// Input is what a benchmark gave one port.
type Input struct {
	Name  string       `json:"name"`
	Type  string       `json:"type"`
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
}

// Bench is a model with its inputs and outputs, warmed up.
type Bench struct {
	model           *skiff.Model
	inputs, outputs map[string]*tensor.Tensor
	flops           float64
}

// WarmUp runs a model at least once, and for a moment.
func WarmUp(ctx context.Context, model *skiff.Model, inputs map[string]*tensor.Tensor) (*Bench, error) {
	b := &Bench{model: model, inputs: inputs, outputs: map[string]*tensor.Tensor{}}
	start := time.Now()
	err := engine.Run(ctx, engine.Of(model), engine.Request[*tensor.Tensor]{
		Inputs: inputs, Convert: engine.FromTensor,
		Observe: func(e exec.Event) { b.flops += e.Flops },
		Deliver: func(port *format.Port, result *graph.Array) error {
			if result.Kind == graph.Tensor {
				b.outputs[port.Name] = result.Tensor()
			}
			return nil
		},
	})
	for err == nil && time.Since(start) < warmUpTime {
		err = model.RunInto(ctx, inputs, b.outputs)
	}
	return b, err
}

// Time times a number of runs, or for 0 as many as fit in a few seconds. It
// leaves the report's LoadMS and Profile to the caller.
func (b *Bench) Time(ctx context.Context, runs int) (*Report, error) {
	times := make([]time.Duration, 0, runs)
	begin := time.Now()
	for len(times) < runs || runs == 0 && wantsMore(len(times), begin) {
		start := time.Now()
		if err := b.model.RunInto(ctx, b.inputs, b.outputs); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	return b.report(times), nil
}

func (b *Bench) report(times []time.Duration) *Report {
	slices.Sort(times)
	p99 := int(math.Ceil(0.99*float64(len(times)))) - 1
	config := engine.Of(b.model).Config()
	r := &Report{
		Device:         config.Backend.Place.String(),
		InstructionSet: simd.Name(),
		Threads:        config.Threads,
		Inputs:         []Input{},
		Runs:           len(times),
		MedianMS:       medianMS(times),
		MeanMS:         meanMS(times),
		MinMS:          Milliseconds(times[0]),
		P99MS:          Milliseconds(times[p99]),
		PeakRSSBytes:   peakMemory(),
		Flops:          b.flops,
		PeakGFLOPS:     simd.PeakGFLOPS(),
	}
	for _, port := range b.model.Inputs() {
		if t := b.inputs[port.Name]; t != nil {
			dims := append([]int{}, t.Shape().Dims()...)
			r.Inputs = append(r.Inputs, Input{port.Name, t.Meta().String(), t.DType(), dims})
		}
	}
	return r
}

func wantsMore(done int, begin time.Time) bool {
	return done < leastRuns || done < MaxRuns && time.Since(begin) < usualTime
}

// Milliseconds returns d in the unit of reports.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func medianMS(sorted []time.Duration) float64 {
	return Milliseconds(sorted[(len(sorted)-1)/2]+sorted[len(sorted)/2]) / 2
}

// peakMemory returns the most memory that the process has had resident. Without
// Linux's /proc, it is what the Go runtime has taken from the system.
func peakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "VmHWM:" {
			if kibibytes, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
				return kibibytes << 10
			}
		}
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys)
}

func meanMS(times []time.Duration) float64 {
	var total time.Duration
	for _, t := range times {
		total += t
	}
	return Milliseconds(total) / float64(len(times))
}
