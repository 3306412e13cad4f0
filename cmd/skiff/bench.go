package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/tools/measure"
	"github.com/skiff/skiff/tensor"
)

type benchCommand struct {
	engine            engineFlags
	inputs            inputFlags
	shapes            shapeFlags
	runs              int
	profile, json     bool
	trace, cpuProfile string
}

func newBench() *cobra.Command {
	c := &benchCommand{shapes: shapeFlags{}}
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model",
		Long: `Time a model, after a short warm-up. Inputs that -i doesn't give are made up.
A size given once applies wherever the model uses that dimension's name. Other
open dimensions are 1 for a batch, 3×224×224 for an image, and 128 for a length.`,
		Example: `  skiff bench model.onnx --threads 1
  skiff bench hf:Xenova/all-MiniLM-L6-v2 --shape input_ids=8,64 --profile
  skiff bench model.onnx -i in.npz --runs 100 --json --trace trace.json`,
		Args: oneModel,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	c.inputs.addTo(cmd)
	flags.Var(c.shapes, "shape",
		"size an input or a named dimension: `NAME=DIMS`, as in x=1,128 or batch=8 (repeatable)")
	flags.Var(parsed[int]{&c.runs, parseRuns}, "runs", "time `N` runs (default as many as fit in 2 s, and at least 3)")
	flags.BoolVar(&c.profile, "profile", false, "show the time, share and GFLOP/s of each fused step")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	flags.StringVar(&c.trace, "trace", "", "write each step's time to `FILE`, for ui.perfetto.dev")
	flags.StringVar(&c.cpuProfile, "cpuprofile", "", "write a pprof profile of the timed runs to `FILE`")
	flags.Lookup("cpuprofile").Hidden = true
	c.engine.addTo(cmd)
	return cmd
}

func parseRuns(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > measure.MaxRuns {
		return 0, fmt.Errorf("want a whole number from 1 to %d", measure.MaxRuns)
	}
	return n, nil
}

// shapeFlags are the values of --shape.
type shapeFlags map[string][]int

func (shapeFlags) String() string { return "" }
func (shapeFlags) Type() string   { return "shape" }

func (s shapeFlags) Set(text string) error {
	at := strings.LastIndex(text, "=")
	if at <= 0 {
		return errors.New("want NAME=DIMS, as in input_ids=1,128")
	}
	var dims []int
	isSeparator := func(r rune) bool { return strings.ContainsRune(", x×[]()", r) }
	for field := range strings.FieldsFuncSeq(text[at+1:], isSeparator) {
		n, err := strconv.Atoi(field)
		if err != nil || n < 0 {
			return fmt.Errorf("%q is not a size", field)
		}
		dims = append(dims, n)
	}
	if len(dims) > tensor.MaxRank {
		return fmt.Errorf("a shape has at most %d dimensions", tensor.MaxRank)
	}
	s[text[:at]] = dims
	return nil
}

func (c *benchCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkFolderOf(c.trace, c.cpuProfile); err != nil {
		return err
	}
	path, err := fetch(cmd, args[0])
	if err != nil {
		return err
	}
	start := time.Now()
	model, err := skiff.Load(path, c.engine.options()...)
	if err != nil {
		return err
	}
	defer model.Close()
	loadTime := time.Since(start)
	bench, err := c.warmUp(cmd.Context(), model)
	if err != nil {
		return err
	}
	report, err := c.measure(cmd.Context(), bench)
	if err != nil {
		return err
	}
	report.LoadMS = measure.Milliseconds(loadTime)
	if c.json {
		return printJSON(cmd.OutOrStdout(), report)
	}
	return printReport(cmd.OutOrStdout(), report)
}

func (c *benchCommand) warmUp(ctx context.Context, model *skiff.Model) (*measure.Bench, error) {
	given, err := c.inputs.read(model.Inputs())
	if err != nil {
		return nil, err
	}
	inputs, err := measure.MakeUp(model.Inputs(), given, c.shapes)
	if err != nil {
		return nil, err
	}
	bench, err := measure.WarmUp(ctx, model, inputs)
	if err != nil && len(c.inputs) == 0 && len(inputs) > 0 {
		const advice = "set their sizes with --shape, or give real ones with -i"
		return nil, fmt.Errorf("%w (the inputs were made up: %s)", err, advice)
	}
	return bench, err
}

func (c *benchCommand) measure(ctx context.Context, bench *measure.Bench) (report *measure.Report, err error) {
	err = withCPUProfile(c.cpuProfile, func() (err error) {
		report, err = bench.Time(ctx, c.runs)
		return err
	})
	timeSteps := c.profile || c.trace != ""
	if err != nil || !timeSteps {
		return report, err
	}
	profile, err := bench.Profile(ctx, report.Runs)
	if err == nil && c.trace != "" {
		err = atomicfile.Write(c.trace, profile.WriteTrace)
	}
	if c.profile {
		report.Profile = profile
	}
	return report, err
}

func withCPUProfile(path string, do func() error) error {
	if path == "" {
		return do()
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if err := pprof.StartCPUProfile(w); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return do()
	})
}

func printReport(w io.Writer, r *measure.Report) error {
	t := newTable(w)
	if r.Profile != nil {
		t.row("step", costHeading, "operator", "kernel", "output", "origin")
		for _, s := range r.Profile.Steps {
			t.row(s.Index, costCell(s.Cost), s.Op, s.Kernel, s.Output, s.Origin)
		}
		t.row()
		t.row("steps", costHeading, "operator")
		for _, o := range r.Profile.Operators {
			t.row(o.Steps, costCell(o.Cost), o.Op)
		}
		t.row()
	}
	for _, input := range r.Inputs {
		t.row("input", input.Name+" "+input.Type)
	}
	t.row("device", fmt.Sprintf("%s (%s), threads: %d", r.Device, r.InstructionSet, r.Threads))
	t.row("load", fmt.Sprintf("%.1f ms", r.LoadMS))
	t.row("run", fmt.Sprintf("median %.3f ms, min %.3f ms, p99 %.3f ms, of %d", r.MedianMS, r.MinMS, r.P99MS, r.Runs))
	if r.Flops > 0 && r.MedianMS > 0 {
		gflop := r.Flops / 1e9
		rate := r.Flops / r.MedianMS / 1e6
		t.row("work", fmt.Sprintf("%.3g GFLOP at %.1f GFLOP/s; one core's peak is %.1f", gflop, rate, r.PeakGFLOPS))
	}
	t.row("memory", memory.Format(int(r.PeakRSSBytes))+" at most")
	return t.Flush()
}

const costHeading = "       ms   share  GFLOP/s"

func costCell(c measure.Cost) string {
	return fmt.Sprintf("%9.3f %6.1f%% %8.1f", c.MedianMS, 100*c.Share, c.GFLOPS)
}
