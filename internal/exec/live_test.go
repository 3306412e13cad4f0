package exec_test

import (
	"bytes"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/testing/parity"
)

// Views, concatenations and steps that work in place all share memory. None may reach a value that is still wanted.
func TestNoStepChangesALiveValue(t *testing.T) {
	config := parity.Config(t, device.CPU, 1)
	checked := 0
	for seed := range uint64(150) {
		c := parity.NewCase(seed)
		var plan *exec.Plan
		built := graph.Succeeds(func() {
			parity.Tangle(c)
			var err error
			plan, err = exec.NewPlan(compile.Optimize(c.Graph(), config), config)
			graph.Check(err)
		})
		in, valid := c.Data(0)
		if !built || !valid {
			continue
		}
		f := plan.Acquire()
		copy(f.In, in)
		first := map[int][]byte{}
		f.Observe = func(e exec.Event) {
			for slot, contents := range f.LiveValues(e.Index) {
				if before, seen := first[slot]; seen && !bytes.Equal(contents, before) {
					t.Errorf("seed %d: step %d, %s, changed slot %d", seed, e.Index, e.Op, slot)
				}
				first[slot] = contents
				checked++
			}
		}
		_ = f.Run(t.Context()) // some shapes are refused, which is not this test's concern
	}
	if checked < 1000 {
		t.Errorf("only %d values were checked", checked)
	}
}
