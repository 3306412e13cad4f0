package paddle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// files are those of one model.
type files struct {
	folder                   *format.Folder
	program, weights         *format.File // weights is nil until it is found
	programName, weightsName string
}

// Partners returns the names that the weights of a program, or the program of
// some weights, may have in its folder.
func Partners(name string) []string {
	stem := strings.TrimSuffix(name, path.Ext(name))
	switch {
	case name == "__model__" || name == "model":
		return []string{strings.Replace(name, "model", "params", 1)}
	case name == "__params__" || name == "params":
		return []string{strings.Replace(name, "params", "model", 1)}
	case path.Ext(name) == ".pdiparams":
		return []string{stem + ".json", stem + ".pdmodel"}
	}
	return []string{stem + ".pdiparams"}
}

func headOf(file *format.File) []byte {
	head := make([]byte, min(file.Size(), sniff.HeadSize))
	_, err := io.ReadFull(io.NewSectionReader(file, 0, file.Size()), head)
	graph.Check(err)
	return head
}

func locate(file *format.File, name string, folder *format.Folder) *files {
	if !paddlefile.IsWeights(headOf(file)) {
		return &files{folder: folder, program: file, programName: name}
	}
	for _, partner := range Partners(name) {
		program, err := folder.Open(partner)
		if err != nil {
			continue
		}
		head := headOf(program)
		if paddlefile.IsProgram(head) {
			return &files{folder: folder, program: program, programName: partner, weights: file, weightsName: name}
		}
		if err := sniff.NotData(head); err != nil {
			graph.Failf("%s: %w", partner, err)
		}
	}
	graph.Failf("the file holds Paddle weights but no network: " +
		"put the .json or .pdmodel file of the same name beside it, and load it from a path")
	return nil
}

// read returns the parameters by label.
func (f *files) read(parameters []*paddlefile.Var) map[string]value {
	if len(parameters) == 0 {
		return nil
	}
	if f.weights == nil {
		var err error
		f.weightsName = Partners(f.programName)[0]
		f.weights, err = f.folder.Open(f.weightsName)
		if err != nil {
			return f.readSeparate(parameters, err)
		}
	}
	values := map[string]value{}
	f.readRecords(values, f.weights, f.weightsName, parameters)
	return values
}

// readSeparate reads a file for each parameter, since there is no one for all.
func (f *files) readSeparate(parameters []*paddlefile.Var, noCombined error) map[string]value {
	values := map[string]value{}
	var missing error
	for _, p := range parameters {
		if file, err := f.folder.Open(p.Label); err == nil {
			f.readRecords(values, file, p.Label, []*paddlefile.Var{p})
		} else if missing == nil {
			missing = fmt.Errorf("the weights are in a file each, but that of %q is missing: "+
				"copy the whole folder (%w)", p.Label, err)
		}
	}
	if len(values) > 0 {
		graph.Check(missing)
		return values
	}
	missing = noCombined
	if errors.Is(missing, fs.ErrNotExist) {
		missing = fmt.Errorf("the weights are missing: put %s beside %s (%w)",
			f.weightsName, f.programName, fs.ErrNotExist)
	}
	for _, p := range parameters {
		p.Bytes()
		values[p.Label] = graph.Deferred(p.DType, p.Dims, 1, func([]byte) error { return missing })
	}
	return values
}

// readRecords reads a file that has just some parameters, in order.
func (f *files) readRecords(values map[string]value, file *format.File, name string, parameters []*paddlefile.Var) {
	mismatch := func(detail string, args ...any) {
		difference := fmt.Sprintf(detail, args...)
		graph.Failf("%s does not match %s: %s; use the two files of one export", name, f.programName, difference)
	}
	var offset int64
	for i, p := range parameters {
		record, err := paddlefile.ReadRecord(file, file.Size(), offset)
		if err != nil && i == 0 {
			head := headOf(file)
			if other := errors.Join(sniff.NotData(head), sniff.NotModel(head)); other != nil {
				graph.Failf("%s: %w", name, other)
			}
		}
		switch {
		case offset == file.Size():
			mismatch("it ends after %d of %d tensors", i, len(parameters))
		case errors.Is(err, paddlefile.ErrTruncated):
			graph.Failf("%s: %w: its %d bytes end within %q, tensor %d of %d; download it again",
				name, err, file.Size(), p.Label, i+1, len(parameters))
		case err != nil:
			graph.Failf("%s is damaged: %w; download it again", name, err)
		case !fits(record, p):
			mismatch("%q should be %v, but is %v%s", p.Label, typeOf(p), record.DType, graph.FormatDims(record.Dims))
		}
		v := stored(file, record)
		v.Name = p.Label
		values[p.Label] = v
		offset = record.End
	}
	if offset < file.Size() {
		mismatch("it has %d bytes more than the %d tensors need", file.Size()-offset, len(parameters))
	}
}

// fits allows for two slips of Paddle's quantisation tools. They store int8 codes in what
// they declare as float32, and a scalar or a row of scales in what they declare as a list.
func fits(r paddlefile.Record, declared *paddlefile.Var) bool {
	dims := r.Dims
	switch isList := len(declared.Dims) == 1; {
	case isList && len(dims) == 0:
		dims = []int{1}
	case isList && len(dims) == 2 && dims[0] == 1:
		dims = dims[1:]
	}
	agree := func(got, want int) bool { return got == want || want < 0 }
	holdsCodes := r.DType == tensor.Int8 && declared.DType == tensor.Float32
	return (r.DType == declared.DType || holdsCodes) && slices.EqualFunc(dims, declared.Dims, agree)
}

func stored(file *format.File, r paddlefile.Record) value {
	readAt := func(dst []byte, offset int) error {
		section := io.NewSectionReader(file, r.Start+int64(offset), int64(len(dst)))
		_, err := io.ReadFull(section, dst)
		return err
	}
	if r.End-r.Start > format.SmallBytes {
		return graph.Stored(r.DType, r.Dims, readAt)
	}
	a := graph.NewArray(r.DType, r.Dims, memory.DefaultBudget())
	graph.Check(readAt(a.Bytes, 0))
	return graph.Const(&a)
}
