package nn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// randomName names the buffer that dropout draws from.
const randomName = "random_state"

// Module is a model's parameters, buffers and mode, seen under a prefix for names.
// Like its executor, it serves one goroutine at a time.
type Module struct {
	prefix string
	model  *model
}

// model is what a module shares with its submodules.
type model struct {
	ex              *expr.Executor
	seed            int64
	params, buffers []*expr.Var
	named           map[string]*expr.Var
	// pending has the buffers' next contents, and is nil in evaluation mode.
	pending *[]expr.Assignment
}

// NewModule returns a module with no parameters. A parameter's first contents
// depend on the seed and on its name alone.
func NewModule(ex *expr.Executor, seed int64) *Module {
	if ex == nil {
		panic(misuse("NewModule", "the executor is nil"))
	}
	m := &Module{model: &model{ex: ex, seed: seed, named: map[string]*expr.Var{}}}
	randomState := m.generator(randomName).Int64() >> 1
	m.Buffer(randomName, tensor.Scalar(randomState))
	return m
}

// Sub returns the part of m whose names begin with name and a dot.
func (m *Module) Sub(name string) *Module { return &Module{m.fullName("Sub", name) + ".", m.model} }

// Executor returns the executor of the parameters.
func (m *Module) Executor() *expr.Executor { return m.model.ex }

// Param adds a parameter, which training changes along its gradient.
func (m *Module) Param(name string, init Initializer, dims ...int) *expr.Var {
	name = m.fullName("Param", name)
	v := m.model.ex.Param(m.draw("Param", name, init, dims))
	m.add("Param", &m.model.params, name, v)
	return v
}

// Adopt adds Params that are already named, such as those of an [expr.Tunable].
// Their names gain m's prefix.
func (m *Module) Adopt(params ...*expr.Var) {
	for _, v := range params {
		if v == nil {
			panic(misuse("Adopt", "a Var is nil"))
		}
		// Making a step checks that v can be written, and that it is of the module's executor.
		trial := expr.Assignment{To: v, From: m.model.named[randomName]}
		if _, err := expr.NewStep([]expr.Assignment{trial}); err != nil {
			panic(misuse("Adopt", "%q: %w", v.Name(), err))
		}
		if slices.Contains(m.model.params, v) {
			panic(misuse("Adopt", "%q is already a parameter", v.Name()))
		}
		m.add("Adopt", &m.model.params, m.fullName("Adopt", v.Name()), v)
	}
}

// Buffer adds state that has no gradient, such as a running mean. It holds a copy of t.
func (m *Module) Buffer(name string, t *tensor.Tensor) *expr.Var {
	v := m.model.ex.Param(t)
	m.add("Buffer", &m.model.buffers, m.fullName("Buffer", name), v)
	return v
}

// Get returns the parameter or buffer that has a name within m, or nil.
func (m *Module) Get(name string) *expr.Var { return m.model.named[m.prefix+name] }

// Params returns the parameters within m, in the order of their making. Each has
// its whole name.
func (m *Module) Params() []*expr.Var { return m.within(m.model.params) }

// Buffers is [Module.Params] for the buffers. The outermost module has one named
// random_state, which dropout draws from.
func (m *Module) Buffers() []*expr.Var { return m.within(m.model.buffers) }

// Training calls forward with the whole model in training mode. It returns the
// changes to buffers that the layers asked for, which an [expr.Step] should make.
func (m *Module) Training(forward func()) (changes []expr.Assignment) {
	if m.IsTraining() {
		panic(misuse("Training", "the model is in training mode already"))
	}
	m.model.pending = &changes
	defer func() { m.model.pending = nil }()
	forward()
	return changes
}

// IsTraining reports whether the model is in training mode.
func (m *Module) IsTraining() bool { return m.model.pending != nil }

// Advance asks, in training mode, for a change to a buffer. It gives next what the
// buffer holds after the changes asked for so far, and returns what next does.
func (m *Module) Advance(buffer *expr.Var, next func(old *expr.Var) *expr.Var) *expr.Var {
	if !m.IsTraining() || !slices.Contains(m.model.buffers, buffer) {
		panic(misuse("Advance", "want training mode, and one of the model's buffers"))
	}
	pending := m.model.pending
	at := slices.IndexFunc(*pending, func(a expr.Assignment) bool { return a.To == buffer })
	if at < 0 {
		at = len(*pending)
		*pending = append(*pending, expr.Assignment{To: buffer, From: buffer})
	}
	changed := next((*pending)[at].From)
	(*pending)[at].From = changed
	return changed
}

// Restore gives m's parameters and buffers the tensors of their whole names, from
// a checkpoint or a PyTorch state dict. Only random_state may be missing, and other
// tensors are ignored. If one does not fit, nothing changes.
func (m *Module) Restore(f *tensorfile.File) error {
	if f == nil {
		return errors.New("the file is nil")
	}
	vars := slices.DeleteFunc(append(m.Params(), m.Buffers()...), func(v *expr.Var) bool {
		return v.Name() == randomName && f.Get(randomName) == nil
	})
	for _, v := range vars {
		t := f.Get(v.Name())
		want := tensor.Meta{DType: v.DType(), Shape: v.Shape()}
		if t == nil {
			return fmt.Errorf("%q is in the model, but not in the file", v.Name())
		}
		if t.DType() != want.DType || t.Shape() != want.Shape {
			return fmt.Errorf("%q is %v in the model, but %v in the file", v.Name(), want, t.Meta())
		}
	}
	for _, v := range vars {
		contents := f.Get(v.Name()).WithLayout(v.Layout())
		if err := v.Set(contents); err != nil {
			return err
		}
	}
	return nil
}

func (m *Module) fullName(op, name string) string {
	if name == "" {
		panic(misuse(op, "a name is empty"))
	}
	return m.prefix + name
}

func (m *Module) add(op string, list *[]*expr.Var, name string, v *expr.Var) {
	if m.model.named[name] != nil {
		panic(misuse(op, "the name %q is taken: give each layer a Sub of its own", name))
	}
	m.model.named[name] = v.Named(name)
	*list = append(*list, v)
}

func (m *Module) within(vars []*expr.Var) []*expr.Var {
	isOutside := func(v *expr.Var) bool { return !strings.HasPrefix(v.Name(), m.prefix) }
	return slices.DeleteFunc(slices.Clone(vars), isOutside)
}

func misuse(op, format string, args ...any) *tensor.Error {
	return &tensor.Error{Op: "nn." + op, Err: fmt.Errorf(format, args...)}
}
