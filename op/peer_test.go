package op_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// peerCase is a call that Paddle ran.
type peerCase struct {
	Op              string
	Inputs, Outputs op.Slots
	Attrs           op.Attrs
	LoDs            map[string]tensor.LoD

	in, want variables
}

func TestAgainstPaddle(t *testing.T) {
	cases := runPaddle(t)
	_, place := newBoard(t)
	for _, name := range paddle.Names() {
		if !slices.ContainsFunc(cases, func(c *peerCase) bool { return c.Op == name }) {
			t.Errorf("%s has no case", name)
		}
		doNothing := func(context.Context, *op.Call) error { return nil }
		check(t, op.AddKernel(name, op.Kernel{Kind: place.Kind, Run: doNothing}))
	}
	for _, c := range cases {
		t.Run(c.Op, func(t *testing.T) {
			t.Log(c)
			for _, host := range []device.Place{device.CPU, device.Reference} {
				for name, got := range c.run(t, host) {
					testenv.Near(t, "on "+host.String(), got, c.want[name], 1e-5)
					if want := c.want[name].LoD(); !slices.EqualFunc(got.LoD(), want, slices.Equal) {
						t.Fatalf("the LoD is %v, want %v", got.LoD(), want)
					}
				}
			}
			c.checkOnDevice(t, place)
			for name, got := range c.runAsModel(t) {
				testenv.Near(t, "as a model", got, c.want[name], 1e-5)
			}
		})
	}
}

func (c *peerCase) checkOnDevice(t *testing.T, place device.Place) {
	if slices.Contains([]string{"where_index", "masked_select", "multiclass_nms3"}, c.Op) || c.Attrs["maxlen"] == -1 {
		o, err := op.Create(c.Op, c.Inputs, c.Outputs, c.Attrs)
		check(t, err)
		err = o.Run(t.Context(), scopeOf(c.in), place)
		if err == nil || !strings.Contains(err.Error(), "depends on the data") {
			t.Errorf("got %v, want a refusal of the output's shape", err)
		}
		return
	}
	for name, got := range c.run(t, place) {
		if want := c.want[name]; got.DType() != want.DType() || got.Shape() != want.Shape() {
			t.Errorf("a device's kernel is given %v, want %v", got.Meta(), want.Meta())
		}
	}
}

func (c *peerCase) String() string {
	text := c.Op
	for slot, names := range c.Inputs {
		for _, name := range names {
			text += fmt.Sprintf(" %s=%v", slot, c.in[name].Meta())
		}
	}
	return fmt.Sprint(text, " ", c.Attrs)
}

func (c *peerCase) run(t *testing.T, place device.Place) variables {
	o, err := op.Create(c.Op, c.Inputs, c.Outputs, c.Attrs)
	check(t, err)
	scope, got := scopeOf(c.in), variables{}
	check(t, o.Run(t.Context(), scope, place))
	for name := range c.want {
		got[name] = get(t, scope, name)
	}
	return got
}

// runAsModel builds the operator as an importer would. Dimensions are symbols,
// and settings are inputs, wherever the rank of the result allows.
func (c *peerCase) runAsModel(t *testing.T) variables {
	row := paddle.Lookup(c.Op)
	attrs, err := row.Complete(c.Attrs)
	check(t, err)
	var symbols graph.Scope
	var inputs []*graph.Value
	values, feed := map[string][]*graph.Value{}, variables{}
	for _, slot := range row.Inputs {
		for _, name := range c.Inputs[slot.Name] {
			a := graph.FromTensor(c.in[name])
			v, typ := graph.Const(&a), a.Type()
			if !slot.Setting && c.Op != "squeeze2" && c.Op != "unbind" {
				typ.Dims = graph.Unknowns(len(a.Dims))
			}
			if !strings.HasPrefix(slot.Name, "Axis") {
				v, feed[name] = symbols.Input(name, typ), c.in[name]
				inputs = append(inputs, v)
			}
			values[slot.Name] = append(values[slot.Name], v)
		}
	}
	var outputs []graph.Output
	func() {
		defer graph.Catch(&err)
		for slot, results := range row.Build(&ops.Builder{}, values, attrs).Outputs {
			for i, name := range c.Outputs[slot] {
				outputs = append(outputs, graph.Output{Name: name, Value: results[i]})
			}
		}
	}()
	check(t, err)
	described, err := format.Describe("Paddle", graph.New(inputs, outputs))
	check(t, err)
	config, err := engine.Configure([]skiff.Option{})
	check(t, err)
	model, err := engine.New(described, config)
	check(t, err)
	defer model.Close()
	got, err := private.New[skiff.Model](model).Run(t.Context(), feed)
	check(t, err)
	return got
}

func runPaddle(t *testing.T) (cases []*peerCase) {
	python, dir := testenv.Python(t), t.TempDir()
	if out, err := exec.Command(python, filepath.Join("testdata", "paddle_peer.py"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	text, err := os.ReadFile(filepath.Join(dir, "cases.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &cases))
	file, err := tensorfile.Read(filepath.Join(dir, "tensors.npz"))
	check(t, err)
	for _, c := range cases {
		load := func(slots op.Slots) variables {
			loaded := variables{}
			for _, names := range slots {
				for _, name := range names {
					loaded[name], err = file.Get(name).WithLoD(c.LoDs[name])
					check(t, err)
				}
			}
			return loaded
		}
		c.in, c.want = load(c.Inputs), load(c.Outputs)
		for name, v := range c.Attrs {
			c.Attrs[name] = fromJSON(v)
		}
	}
	return cases
}

// fromJSON makes whole numbers integers again, which any attribute accepts.
func fromJSON(v any) any {
	if x, ok := v.(float64); ok && x == float64(int(x)) {
		return int(x)
	}
	list, ok := v.([]any)
	if !ok {
		return v
	}
	whole, fractional := []int{}, []float64{}
	for _, x := range list {
		if n, ok := fromJSON(x).(int); ok {
			whole = append(whole, n)
		}
		fractional = append(fractional, x.(float64))
	}
	if len(whole) == len(list) {
		return whole
	}
	return fractional
}
