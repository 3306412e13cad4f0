package ops_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// testCase is an operator, its inputs, and what must come of them. Make one with
// [gives], [refuses] or [infers], and put it in a table:
//
//	var _ = table(func() []testCase {
//		return []testCase{
//			gives(ops.Add, in{f32(1, 2, 3, 4).as(2, 2), f32(10, 20)}, f32(11, 22, 13, 24).as(2, 2)),
//			refuses(ops.Add, in{f32(1, 2), f32(1, 2, 3)}, "do not broadcast"),
//		}
//	})
//
// Expected values come from the operator's definition, and never from its output.
// To run some cases alone, use -run Operators/Add or -run Operators//binary_test.go:20.
type testCase struct {
	op        graph.Op
	in        in
	want      []array
	refusal   string  // a part of the message, if the operator must fail
	types     string  // of the outputs, if only the shape rule is run
	tolerance float64 // relative, or absolute where 0 is wanted; 0 for the element type's default
	source    string  // its file and line
}

// in is the inputs of a case.
type in []array

// gives is a case that must compute some outputs. Its shape rule must agree with
// them, and stay true when it is told less of the inputs.
func gives(op graph.Op, inputs in, want ...array) testCase {
	return testCase{op: op, in: inputs, want: want, source: caller()}
}

// refuses is a case whose shape rule or kernel must fail, and not by a panic.
func refuses(op graph.Op, inputs in, message string) testCase {
	return testCase{op: op, in: inputs, refusal: message, source: caller()}
}

// infers is a case for a shape rule alone, with types such as "int64[], float32[?, 3]".
func infers(op graph.Op, inputs in, types string) testCase {
	return testCase{op: op, in: inputs, types: types, source: caller()}
}

// within gives a case another tolerance.
func (c testCase) within(tolerance float64) testCase {
	c.tolerance = tolerance
	return c
}

// tolerances are the defaults. All other element types must match exactly.
var tolerances = map[tensor.DType]float64{tensor.Float32: 1e-6, tensor.Float64: 1e-12}

func caller() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

var tables []func() []testCase

// table adds cases to those that are run and counted. They are made anew for each
// test, since an operator may hold a state. The result only lets a declaration call it.
func table(cases func() []testCase) bool {
	tables = append(tables, cases)
	return true
}

func allCases() (cases []testCase) {
	for _, build := range tables {
		cases = append(cases, build()...)
	}
	return cases
}

func TestOperators(t *testing.T) {
	for _, c := range allCases() {
		t.Run(graph.OpName(c.op)+"/"+c.source, c.check)
	}
}

func TestEveryOperatorHasCases(t *testing.T) {
	accepted := map[any]bool{}
	refused := map[any]bool{}
	for _, c := range allCases() {
		seen := accepted
		if c.refusal != "" {
			seen = refused
		}
		seen[reflect.TypeOf(c.op).Name()] = true
		switch op := c.op.(type) {
		case ops.Binary, ops.Compare:
			seen[op] = true
		case ops.Unary:
			seen[op.Fn] = true
		case ops.Reduce:
			seen[op.Fn] = true
		}
	}
	// Bins is only a part of other operators. Detach has no method of its own.
	exempt := []string{"Bins", "Custom"}
	for _, name := range append(testenv.OperatorTypes(t, ".", "Infer", "Run"), "Detach") {
		if !slices.Contains(exempt, name) && (!accepted[name] || !refused[name]) {
			t.Errorf("%s needs a case that it accepts and one that it refuses", name)
		}
	}
	needKinds(t, accepted, ops.Functions-1)
	needKinds(t, accepted, ops.ShiftRight)
	needKinds(t, accepted, ops.LessOrEqual)
	needKinds(t, accepted, ops.Minimum)
}

func needKinds[Kind ~uint8](t *testing.T, accepted map[any]bool, last Kind) {
	for kind := range last + 1 {
		if !accepted[kind] {
			t.Errorf("%T(%d) has no case", kind, kind)
		}
	}
}

func (c testCase) check(t *testing.T) {
	err := graph.Try(c.verify)
	if bug, ok := errors.AsType[*graph.PanicError](err); ok {
		t.Fatalf("%v\n%s", err, bug.Stack)
	}
	switch {
	case c.refusal == "" && err != nil:
		t.Fatal(err)
	case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)):
		t.Fatalf("got the error %v, want one with %q", err, c.refusal)
	}
}

// verify fails, as operators do, at the first thing that is wrong.
func (c testCase) verify() {
	var inputs []*graph.Array
	for _, a := range c.in {
		clone := a.Clone()
		inputs = append(inputs, &clone)
	}
	switch {
	case c.refusal != "":
		run(c.op, inputs)
		return
	case c.types != "":
		c.verifyTypes(inputs)
		return
	}
	got := run(c.op, inputs)
	mustEqual("output", got, c.want, c.tolerance)
	mustEqual("after the run, input", inputs, c.in, 0)
	mustHold(graph.NewNode("", c.op, constants(inputs)...), inputs, got)
	eachVagueNode(c.op, inputs, func(n *graph.Node) { mustHold(n, inputs, got) })
	if op, ok := c.op.(ops.Composite); ok {
		var open []ops.Value
		for _, a := range inputs {
			open = append(open, withSymbols(a.Type()))
		}
		mustEqual("expanded for any size, output", expand(op, open, inputs), c.want, c.tolerance)
	}
}

func (c testCase) verifyTypes(inputs []*graph.Array) {
	types := infer(c.op, inputs).Out
	var texts []string
	for _, t := range types {
		texts = append(texts, t.String())
	}
	if got := strings.Join(texts, ", "); got != c.types {
		graph.Failf("got %s, want %s", got, c.types)
	}
	eachVagueNode(c.op, inputs, func(n *graph.Node) {
		implied := func(v ops.Value, t graph.Type) bool {
			sameDim := func(d, e graph.Dim) bool { return !d.IsConst() || d == e }
			return v.Kind == t.Kind && v.DType == t.DType &&
				(!v.Ranked || t.Ranked && slices.EqualFunc(v.Dims, t.Dims, sameDim))
		}
		if !slices.EqualFunc(n.Out, types, implied) {
			graph.Failf("the shape rule gives %v, which goes beyond %v", typesOf(n.Out), types)
		}
	})
}

const budget = memory.Budget(64 << 20)

func constants(arrays []*graph.Array) (values []ops.Value) {
	for _, a := range arrays {
		values = append(values, graph.Const(a))
	}
	return values
}

func typesOf(values []ops.Value) (types []graph.Type) {
	for _, v := range values {
		types = append(types, v.Type)
	}
	return types
}

func infer(op graph.Op, inputs []*graph.Array) graph.Rule {
	r := graph.Rule{In: typesOf(constants(inputs))}
	r.Apply(op)
	return r
}

// run computes an operator by its definition.
func run(op graph.Op, inputs []*graph.Array) []*graph.Array {
	rule := infer(op, inputs)
	switch op := op.(type) {
	case ops.Viewer:
		return ops.Evaluate(op, inputs, budget)
	case ops.Plain:
		return runPlain(op, rule, inputs)
	case ops.Composite:
		return expand(op, constants(inputs), inputs)
	}
	graph.Failf("only the shape rule of %s can be tested here", graph.OpName(op))
	return nil
}

func runPlain(op ops.Plain, rule graph.Rule, inputs []*graph.Array) []*graph.Array {
	workspace := &ops.Workspace{Context: context.Background(), Team: parallel.NewTeam(1), Budget: budget}
	c := &ops.Call{In: inputs, Rule: rule, Workspace: workspace}
	_, sizing := op.(ops.Sizing)
	for _, t := range rule.Out {
		var a graph.Array
		if !sizing {
			a = graph.NewArray(t.DType, ops.MustBeKnown(t), budget)
		}
		c.Out = append(c.Out, &a)
	}
	if _, updates := op.(ops.Updater); updates {
		copy(c.Out[0].Bytes, inputs[0].Bytes)
	}
	// A kernel may rely on having something to compute.
	if sizing || slices.ContainsFunc(c.Out, func(a *graph.Array) bool { return a.Size() > 0 }) {
		op.Run(c)
	}
	return c.Out
}

// expand runs the definition that op gives for some values, with inputs in their place.
func expand(op ops.Composite, values []ops.Value, inputs []*graph.Array) []*graph.Array {
	known := map[ops.Value]*graph.Array{}
	for i, v := range values {
		known[v] = inputs[i]
	}
	arraysOf := func(values []ops.Value) (arrays []*graph.Array) {
		for _, v := range values {
			if known[v] == nil {
				known[v] = v.Constant.Load(budget)
			}
			arrays = append(arrays, known[v])
		}
		return arrays
	}
	results := op.Expand(&ops.Builder{}, values)
	for _, n := range graph.Between(values, results) {
		for i, a := range run(n.Op, arraysOf(n.In)) {
			known[n.Out[i]] = a
		}
	}
	return arraysOf(results)
}

// vaguenesses are the ways to tell a shape rule less of a tensor. None tells the contents.
var vaguenesses = []struct {
	name string
	of   func(graph.Type) ops.Value
}{
	{"no rank", func(t graph.Type) ops.Value { return &graph.Value{Type: graph.Type{DType: t.DType}} }},
	{"unknown dimensions", func(t graph.Type) ops.Value { return &graph.Value{Type: withoutDims(t)} }},
	{"symbolic dimensions", withSymbols},
	{"no contents", func(t graph.Type) ops.Value { return &graph.Value{Type: t} }},
}

func withoutDims(t graph.Type) graph.Type {
	return graph.TensorType(t.DType, graph.Unknowns(t.Rank())...)
}

func withSymbols(t graph.Type) ops.Value { return new(graph.Scope).Input("", withoutDims(t)) }

// eachVagueNode applies op with less known of each input in turn, and then of all.
// The shape rule may refuse that, but must not panic.
func eachVagueNode(op graph.Op, inputs []*graph.Array, visit func(*graph.Node)) {
	for _, vagueness := range vaguenesses {
		for which := range len(inputs) + 1 {
			values := constants(inputs)
			for i, a := range inputs {
				if a.Kind == graph.Tensor && (i == which || which == len(inputs)) {
					values[i] = vagueness.of(a.Type())
				}
			}
			err := graph.Try(func() {
				var n *graph.Node
				if graph.Succeeds(func() { n = graph.NewNode("", op, values...) }) {
					visit(n)
				}
			})
			if err != nil {
				graph.Failf("with %s, for the inputs %v: %w", vagueness.name, typesOf(values), err)
			}
		}
	}
}

// mustHold fails unless all that a node's types say is true of its outputs. That takes
// in formulas of the inputs' dimensions, and the elements that shape arithmetic tracks.
func mustHold(n *graph.Node, inputs, outputs []*graph.Array) {
	resolve := func(s graph.Source) graph.Dim {
		if i := slices.Index(n.In, s.Value); i >= 0 {
			return graph.Int(inputs[i].Dims[s.Axis])
		}
		return graph.Unknown
	}
	fits := func(claim, truth graph.Dim) bool { return !claim.Substitute(resolve).Differs(truth) }
	holds := func(v ops.Value, a *graph.Array) bool {
		truth := graph.Const(a)
		elems, _ := truth.Contents()
		return v.Kind == a.Kind && v.DType == a.DType &&
			(!v.Ranked || slices.EqualFunc(v.Dims, truth.Dims, fits)) &&
			(v.Elems == nil || slices.EqualFunc(v.Elems, elems, fits)) &&
			(v.Item == nil || truth.Item == nil || v.Item.Kind == truth.Item.Kind && v.Item.DType == truth.Item.DType)
	}
	if len(n.Out) != len(outputs) {
		graph.Failf("the shape rule gives %d outputs, but there are %d", len(n.Out), len(outputs))
	}
	for i, v := range n.Out {
		if !holds(v, outputs[i]) {
			graph.Failf("output %d is %v, but the shape rule gives %v %v", i, array{*outputs[i]}, v.Type, v.Elems)
		}
	}
}

func mustEqual(what string, got []*graph.Array, want []array, tolerance float64) {
	if len(got) != len(want) {
		graph.Failf("got %d outputs, want %d", len(got), len(want))
	}
	for i, a := range got {
		if !equal(*a, want[i].Array, tolerance) {
			graph.Failf("%s %d is %v, want %v", what, i, array{*a}, want[i])
		}
	}
}

func equal(got, want graph.Array, tolerance float64) bool {
	switch {
	case got.Kind != want.Kind || got.DType != want.DType || !slices.Equal(got.Dims, want.Dims):
		return false
	case want.Kind != graph.Tensor:
		return slices.EqualFunc(got.Items, want.Items, func(a, b graph.Array) bool { return equal(a, b, tolerance) })
	case !want.DType.IsFloat() && !graph.IsNarrow(want.DType):
		return bytes.Equal(got.Bytes, want.Bytes) && slices.Equal(got.Strings, want.Strings)
	}
	tolerance = cmp.Or(tolerance, tolerances[want.DType])
	return slices.EqualFunc(graph.Values[float64](&got), graph.Values[float64](&want), func(x, y float64) bool {
		if math.IsNaN(y) || math.IsInf(y, 0) {
			return cmp.Compare(x, y) == 0
		}
		return math.Abs(x-y) <= tolerance*cmp.Or(math.Abs(y), 1)
	})
}

// array is an input or an expected output.
type array struct{ graph.Array }

var (
	nan = math.NaN()
	inf = math.Inf(1)
)

// list returns a tensor of rank 1, as its shorthands below do.
func list[T tensor.Element](values ...T) array { return array{*graph.ArrayOf(values, len(values))} }

func f32(values ...float64) array { return f64(values...).to(tensor.Float32) }
func f16(values ...float64) array { return f64(values...).to(tensor.Float16) }
func f64(values ...float64) array { return list(values...) }
func i8(values ...int8) array     { return list(values...) }
func i32(values ...int32) array   { return list(values...) }
func i64(values ...int64) array   { return list(values...) }
func u8(values ...uint8) array    { return list(values...) }
func u64(values ...uint64) array  { return list(values...) }
func str(values ...string) array  { return list(values...) }
func bools(ones ...uint8) array   { return u8(ones...).to(tensor.Bool) }

// ramp returns a float32 tensor that holds 0, 1, 2 and so on.
func ramp(dims ...int) array {
	values := make([]float64, graph.Size(dims))
	for i := range values {
		values[i] = float64(i)
	}
	return f32(values...).as(dims...)
}

// packed returns a list of n elements of any type, from its bytes.
func packed(dtype tensor.DType, n int, data ...byte) array {
	return array{graph.Array{DType: dtype, Dims: []int{n}, Bytes: data}}
}

func sequence(items ...array) array  { return container(graph.Sequence, 0, items...) }
func optional(items ...array) array  { return container(graph.Optional, 0, items...) }
func mapOf(keys, values array) array { return container(graph.Map, keys.DType, keys, values) }

func container(kind graph.Kind, keys tensor.DType, items ...array) array {
	a := graph.Array{Kind: kind, DType: keys}
	for _, item := range items {
		a.Items = append(a.Items, item.Array)
	}
	return array{a}
}

// as returns a with other dimensions, or with none as a scalar.
func (a array) as(dims ...int) array {
	if graph.Size(dims) != a.Size() {
		panic(fmt.Sprintf("%s: %v does not fill %v", caller(), a, dims))
	}
	a.Dims = dims
	return a
}

// to returns a with another element type.
func (a array) to(dtype tensor.DType) array {
	converted := graph.NewArray(dtype, a.Dims, budget)
	graph.Narrow(converted.Bytes, dtype, graph.Values[float64](&a.Array))
	return array{converted}
}

func (a array) String() string {
	var contents any = a.Bytes
	switch {
	case a.Kind != graph.Tensor:
		var items []array
		for _, item := range a.Items {
			items = append(items, array{item})
		}
		contents = items
	case a.DType == tensor.String:
		contents = fmt.Sprintf("%q", a.Strings)
	case a.DType.IsFloat():
		contents = graph.Values[float64](&a.Array)
	case a.DType.IsUnsigned():
		contents = graph.Values[uint64](&a.Array)
	case a.DType.IsInteger():
		contents = graph.Values[int64](&a.Array)
	}
	return fmt.Sprintf("%v %v", a.Type(), contents)
}
