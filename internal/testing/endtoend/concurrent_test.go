package endtoend_test

import (
	"bytes"
	"runtime"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
)

const goroutines = 16

func TestGoroutinesShareAModel(t *testing.T) {
	for _, net := range networks {
		alone, model := load(t, net.data, skiff.WithThreads(1)), load(t, net.data, skiff.WithThreads(2))
		var wants []*tensor.Tensor
		for _, x := range net.inputs {
			wants = append(wants, run(t, alone, tensors{"x": x})["y"])
		}
		var group sync.WaitGroup
		for first := range goroutines {
			group.Go(func() {
				for turn := range 4 {
					i := (first + turn) % len(wants)
					got, err := model.Run(t.Context(), tensors{"x": net.inputs[i]})
					if err != nil || !bytes.Equal(got["y"].Bytes(), wants[i].Bytes()) {
						t.Errorf("%s, input %d: got %v, %v; want %v", net.name, i, got["y"], err, wants[i])
					}
				}
			})
		}
		group.Wait()
	}
}

// Half the goroutines need the second plan, which one of them must make.
func TestCloseDuringRuns(t *testing.T) {
	model := load(t, modelOf("y", input("a", "n"), input("b", "n"), node("Add", "a b", "y")))
	var started, group sync.WaitGroup
	for i := range goroutines {
		started.Add(1)
		group.Go(func() {
			in := tensors{"a": floats(1, 2), "b": []*tensor.Tensor{floats(3), floats(3, 3)}[i%2]}
			ran := sync.OnceFunc(started.Done)
			for {
				got, err := model.Run(t.Context(), in)
				ran()
				if err != nil {
					failsWith(t, err, "the model is closed")
					return
				}
				if !bytes.Equal(got["y"].Bytes(), floats(4, 5).Bytes()) {
					t.Errorf("got %v, want [4 5]", got["y"])
				}
				runtime.Gosched()
			}
		})
	}
	started.Wait()
	check(t, model.Close())
	group.Wait()
	if len(model.Inputs()) != 2 {
		t.Error("a closed model has lost its ports")
	}
}
