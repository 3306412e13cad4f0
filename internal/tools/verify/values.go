package verify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

var storedKinds = map[graph.Kind]onnxpb.Kind{
	graph.Tensor: onnxpb.KindTensor, graph.Sequence: onnxpb.KindSequence,
	graph.Optional: onnxpb.KindOptional, graph.Map: onnxpb.KindMap,
}

// readValues reads a data set's files of one role, "input" or "output". They go
// by the names in them if all are the ports', and otherwise by their numbers.
func readValues(dir, role string, ports []format.Port) (map[string]skiff.Value, error) {
	paths, err := numbered(dir, role+"_", ".pb")
	if err != nil {
		return nil, err
	}
	files := make([]*bytes.Reader, len(paths))
	bound := make([]*format.Port, len(paths))
	for i, path := range paths {
		files[i], err = readFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
		}
		bound[i] = namedPort(files[i], ports, bound[:i])
	}
	byName := !slices.Contains(bound, nil)
	required := slices.DeleteFunc(slices.Clone(ports), func(p format.Port) bool { return p.Default != nil })
	if len(paths) <= len(required) {
		ports = required
	}
	values := map[string]skiff.Value{}
	for i, path := range paths {
		if !byName {
			n := numberOf(path)
			if n < 0 || n >= len(ports) {
				return nil, fmt.Errorf("%s matches none of the model's %d %ss, by name or by position",
					filepath.Base(path), len(ports), role)
			}
			bound[i] = &ports[n]
		}
		stored, err := onnxpb.ReadValue(files[i], files[i].Size(), storedKinds[bound[i].Type.Kind])
		if err == nil {
			values[bound[i].Name], err = load(stored, files[i], &bound[i].Type)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
		}
	}
	return values, nil
}

func readFile(path string) (*bytes.Reader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if budget := memory.DefaultBudget(); info.Size() > int64(budget)/2 {
		return nil, fmt.Errorf("it is over the limit of %s", memory.Format(int(budget)/2))
	}
	data, err := os.ReadFile(path)
	if err == nil && len(data) > 0 { // an empty file is an empty sequence with no name
		err = sniff.NotData(data[:min(len(data), 1024)])
	}
	return bytes.NewReader(data), err
}

// namedPort returns the free port that a file names, or nil. Where the name is
// stored depends on the kind of value, which the file doesn't state.
func namedPort(file *bytes.Reader, ports []format.Port, taken []*format.Port) *format.Port {
	names := map[graph.Kind]string{}
	for i := range ports {
		port := &ports[i]
		name, tried := names[port.Type.Kind]
		if !tried {
			if stored, err := onnxpb.ReadValue(file, file.Size(), storedKinds[port.Type.Kind]); err == nil {
				name = stored.Name
			}
			names[port.Type.Kind] = name
		}
		if name != "" && name == port.Name && !slices.Contains(taken, port) {
			return port
		}
	}
	return nil
}

// load gives a value the form that Model.RunValues takes and returns.
func load(stored *onnxpb.Value, file io.ReaderAt, declared *graph.Type) (skiff.Value, error) {
	loadTensor := func(t *onnxpb.Tensor) (*tensor.Tensor, error) {
		if t.Storage == onnxpb.External {
			return nil, fmt.Errorf("its data is in another file, %q, which is not supported in a data set", t.Location)
		}
		return t.Load(file)
	}
	switch stored.Kind {
	case onnxpb.KindTensor:
		return loadTensor(stored.Tensor)
	case onnxpb.KindSparseTensor:
		return stored.SparseTensor.Dense(loadTensor)
	}
	itemType := declared.Item
	if itemType == nil {
		itemType = &graph.Type{DType: tensor.Float32}
	}
	items := make(skiff.Sequence, len(stored.Elems))
	for i, elem := range stored.Elems {
		var err error
		items[i], err = load(elem, file, itemType)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	switch {
	case stored.Kind == onnxpb.KindSequence:
		return items, nil
	case stored.Kind == onnxpb.KindMap:
		return mapOf(stored, items, itemType.DType)
	case len(items) == 0:
		return nil, nil
	}
	return items[0], nil
}

// mapOf joins a map's values, which are stored as one tensor each.
func mapOf(stored *onnxpb.Value, items skiff.Sequence, dtype tensor.DType) (skiff.Value, error) {
	keyType, err := onnxpb.DTypeOf(stored.KeyType)
	if err != nil {
		return nil, fmt.Errorf("a map's keys: %w", err)
	}
	var m skiff.Map
	n := len(items)
	switch {
	case keyType == tensor.String && len(stored.StringKeys) == n:
		m.Keys = tensor.Of(stored.StringKeys, n)
	case keyType.IsInteger() && graph.IsReal(keyType) && len(stored.Keys) == n:
		m.Keys = tensor.Zeros(keyType, n)
		graph.Narrow(m.Keys.Bytes(), keyType, stored.Keys)
	default:
		return nil, fmt.Errorf("a map's keys are not of the type %v that it states, or no map can have it", keyType)
	}
	if dtype != tensor.String && dtype.Bits() < 8 {
		return nil, fmt.Errorf("a map's values cannot be %v", dtype)
	}
	m.Values = tensor.Zeros(dtype, len(items))
	for i, item := range items {
		t, ok := item.(*tensor.Tensor)
		switch {
		case !ok || t.DType() != dtype || t.Shape().Size() != 1:
			return nil, fmt.Errorf("a map's value %d: want one %v, got %s", i, dtype, kindOf(item))
		case dtype == tensor.String:
			tensor.Data[string](m.Values)[i] = tensor.Data[string](t)[0]
		default:
			copy(m.Values.Bytes()[i*dtype.Bits()/8:], t.Bytes())
		}
	}
	return m, nil
}
