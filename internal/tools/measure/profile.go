package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/tensor"
)

// maxProfiledRuns is enough for steady medians, and keeps a trace small.
const maxProfiledRuns = 50

// Profile is where the time of a run goes.
type Profile struct {
	// Steps are those that do work, in order. Operators have the slowest first.
	Steps     []Step     `json:"steps"`
	Operators []Operator `json:"operators"`

	runs [][]exec.Event
}

// Cost is the time and arithmetic of part of a run.
type Cost struct {
	MedianMS float64 `json:"median_ms"`
	Share    float64 `json:"share"` // of all steps' time
	Flops    float64 `json:"flops"`
	GFLOPS   float64 `json:"gflops"` // in a second
}

// Step is the cost of one step.
type Step struct {
	Index int `json:"index"`
	exec.Step
	// Output is the type of its first output.
	Output string `json:"output"`
	Cost
}

// Operator is the cost of all the steps with one operator.
type Operator struct {
	Op    string `json:"op"`
	Steps int    `json:"steps"`
	Cost
}

// Profile times each step, in runs of its own since watching them takes time.
func (b *Bench) Profile(ctx context.Context, runs int) (*Profile, error) {
	all := make([][]exec.Event, min(runs, maxProfiledRuns))
	for i := range all {
		all[i] = make([]exec.Event, 0, len(all[0]))
		err := engine.Run(ctx, engine.Of(b.model), engine.Request[*tensor.Tensor]{
			Inputs: b.inputs, Convert: engine.FromTensor, Into: b.outputs,
			Observe: func(e exec.Event) { all[i] = append(all[i], e) },
		})
		if err != nil {
			return nil, err
		}
	}
	return summarize(all), nil
}

func summarize(runs [][]exec.Event) *Profile {
	times := map[int][]time.Duration{}
	events := map[int]exec.Event{}
	for _, e := range slices.Concat(runs...) {
		times[e.Index] = append(times[e.Index], e.Duration)
		events[e.Index] = e
	}
	p := &Profile{Steps: []Step{}, Operators: []Operator{}, runs: runs}
	var totalMS float64
	for _, index := range slices.Sorted(maps.Keys(events)) {
		slices.Sort(times[index])
		e := events[index]
		cost := Cost{MedianMS: medianMS(times[index]), Flops: e.Flops}
		p.add(Step{Index: index, Step: e.Step, Output: e.Shape, Cost: cost})
		totalMS += cost.MedianMS
	}
	for i := range p.Steps {
		p.Steps[i].rate(totalMS)
	}
	for i := range p.Operators {
		p.Operators[i].rate(totalMS)
	}
	slices.SortStableFunc(p.Operators, func(a, b Operator) int { return cmp.Compare(b.MedianMS, a.MedianMS) })
	return p
}

// add lists a step, and counts it under its operator.
func (p *Profile) add(step Step) {
	p.Steps = append(p.Steps, step)
	at := slices.IndexFunc(p.Operators, func(o Operator) bool { return o.Op == step.Op })
	if at < 0 {
		at = len(p.Operators)
		p.Operators = append(p.Operators, Operator{Op: step.Op})
	}
	o := &p.Operators[at]
	o.Steps++
	o.MedianMS += step.MedianMS
	o.Flops += step.Flops
}

func (c *Cost) rate(totalMS float64) {
	if c.MedianMS > 0 { // a coarse clock may see no time pass
		c.Share = c.MedianMS / totalMS
		c.GFLOPS = c.Flops / c.MedianMS / 1e6
	}
}

// span is a complete event of Chrome's trace format, with times in microseconds.
type span struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args"`
}

// WriteTrace writes the profiled runs in Chrome's trace format, which Perfetto opens.
func (p *Profile) WriteTrace(w io.Writer) error {
	spans := []span{}
	var origin time.Time
	for run, events := range p.runs {
		for _, e := range events {
			if origin.IsZero() {
				origin = e.Start
			}
			spans = append(spans, span{
				Name: e.Op, Phase: "X", Process: 1, Thread: 1,
				Start: 1e3 * Milliseconds(e.Start.Sub(origin)), Duration: 1e3 * Milliseconds(e.Duration),
				Args: map[string]any{
					"run": run, "step": e.Index, "kernel": e.Kernel,
					"origin": e.Origin, "output": e.Shape, "flops": e.Flops,
				},
			})
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": spans, "displayTimeUnit": "ms"})
}
