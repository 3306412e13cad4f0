// Command training trains a network on made-up data, for bench/run --training. It
// prints each step's loss and time as JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/tools/measure"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type job struct {
	network, optimizer string
	threads, steps     int
	start              string
}

type report struct {
	FirstMS  float64   `json:"first_ms"` // with compiling
	MedianMS float64   `json:"median_ms"`
	Losses   []float64 `json:"losses"`
}

func main() {
	log.SetFlags(0)
	var j job
	flag.StringVar(&j.network, "network", "cnn", "mlp, cnn or transformer")
	flag.StringVar(&j.optimizer, "optimizer", "adam", "sgd, adam or adamw")
	flag.IntVar(&j.threads, "threads", 1, "threads to use")
	flag.IntVar(&j.steps, "steps", 100, "steps to take")
	flag.StringVar(&j.start, "start", "", "write the first weights and the data to this .npz `file`")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if err := run(j, *profile); err != nil {
		log.Fatal(err)
	}
}

func run(j job, profile string) error {
	if profile != "" {
		f, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	r, err := j.train(context.Background())
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func (j job) train(ctx context.Context) (r report, err error) {
	n := networks[j.network]
	options := optimizers[j.optimizer]
	if n.build == nil || options.Optimizer == nil || j.steps < 1 {
		return r, fmt.Errorf("cannot take %d steps of %q with %q: see -help", j.steps, j.network, j.optimizer)
	}
	ex, err := expr.NewExecutor(expr.LazyFull, skiff.WithThreads(j.threads))
	if err != nil {
		return r, err
	}
	defer ex.Close()
	m := nn.NewModule(ex, 1)
	net := n.build(m)
	x := ex.Input(n.dtype, n.batch...)
	y := ex.Input(tensor.Int64, n.batch[0])
	inputs, labels := n.data()
	if j.start != "" {
		if err := writeStart(ctx, j.start, m, inputs, labels); err != nil {
			return r, err
		}
	}
	trainer, err := optim.NewTrainer(m, func() *expr.Var { return nn.CrossEntropy(net(x), y) }, options)
	if err != nil {
		return r, err
	}
	var times []float64
	for step := range j.steps {
		began := time.Now()
		at := step % batchCount
		batch := inputs.Slice(at, at+1).Reshape(n.batch...)
		answers := labels.Slice(at, at+1).Reshape(-1)
		if err := errors.Join(x.Set(batch), y.Set(answers)); err != nil {
			return r, err
		}
		loss, err := trainer.Step(ctx)
		if err != nil {
			return r, err
		}
		r.Losses = append(r.Losses, loss)
		times = append(times, measure.Milliseconds(time.Since(began)))
	}
	r.FirstMS = times[0]
	slices.Sort(times)
	r.MedianMS = times[len(times)/2]
	return r, nil
}

func writeStart(ctx context.Context, path string, m *nn.Module, inputs, labels *tensor.Tensor) error {
	f := &tensorfile.File{Tensors: []tensorfile.Named{
		{Name: "inputs", Tensor: inputs},
		{Name: "labels", Tensor: labels},
	}}
	for _, v := range m.Params() {
		t, err := v.Eval(ctx)
		if err != nil {
			return err
		}
		f.Tensors = append(f.Tensors, tensorfile.Named{Name: v.Name(), Tensor: t})
	}
	return tensorfile.Write(path, f)
}
