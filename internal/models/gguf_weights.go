package models

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// weightName is a name such as blk.7.attn_q.bias, taken apart.
type weightName struct {
	module string // blk.N.attn_q
	layer  string // 7, or "" outside the layers
	kind   string // bias
	expert *int   // among those that the tensor holds, if it holds several
}

var layerNumber = regexp.MustCompile(`\.\d+\.`)

func splitName(name string) (parts weightName) {
	if at := layerNumber.FindStringIndex(name); at != nil {
		parts.layer = name[at[0]+1 : at[1]-1]
		name = name[:at[0]] + ".N." + name[at[1]:]
	}
	parts.module = name
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		parts.module, parts.kind = name[:dot], name[dot+1:]
	}
	return parts
}

func (n weightName) inAnyLayer() string { return n.module + "." + n.kind }

func (n weightName) String() string {
	return strings.Replace(n.inAnyLayer(), ".N.", "."+n.layer+".", 1)
}

// ggufWeights presents a file's tensors by the names, and in the order, that transformers has.
type ggufWeights struct {
	file *ggufModel
	made map[string]value
}

func newGGUFWeights(file *ggufModel) *ggufWeights { return &ggufWeights{file, map[string]value{}} }

// translate returns the file's name for a weight.
func (w *ggufWeights) translate(name string) weightName {
	parts := splitName(name)
	if parameter := w.file.parameters[parts.inAnyLayer()]; parameter != "" {
		layer := parts.layer
		parts = splitName(parameter)
		parts.layer = layer
		return parts
	}
	if found := expertNumber.FindStringSubmatch(parts.module); found != nil {
		expert, _ := strconv.Atoi(found[1]) // an architecture wrote it
		parts.expert = &expert
		parts.module = strings.Replace(parts.module, found[0], ".experts.E.", 1)
	}
	parts.module = w.file.modules[parts.module]
	return parts
}

var expertNumber = regexp.MustCompile(`\.experts\.(\d+)\.`)

func (w *ggufWeights) Has(name string) bool { return w.file.has(w.translate(name).String()) }

// Equal is false, since a file leaves out a head that is tied.
func (w *ggufWeights) Equal(_, _ string) bool { return false }

// Get returns floats in the type that they are stored in, and quantised weights as the decoding of their blocks.
func (w *ggufWeights) Get(name string, dims []int) value {
	if w.made[name] == nil {
		w.made[name] = w.present(w.translate(name), dims)
	}
	return w.made[name]
}

func (w *ggufWeights) present(name weightName, dims []int) value {
	if name.kind == "bias" && w.file.fillsBiases && !w.file.has(name.String()) {
		return ops.Filled(tensor.Float32, make([]float64, dims[0]), dims...)
	}
	t := w.file.use(name.String())
	b := &ops.Builder{Origin: t.Name}
	floats := func(dims ...int) value { return b.Cast(storedValue(b, t, dims, t.ReadAt), tensor.Float32) }
	switch {
	case name.expert != nil:
		return storedExpert(b, t, *name.expert, w.file.size("expert_count"), dims)
	case len(dims) == 3 && dims[1] == 1: // a convolution's weights, which the file has without that axis
		return b.Reshape(floats(dims[0], dims[2]), dims...)
	case len(dims) == 2 && slices.Contains(w.file.transposed, name.module):
		return b.Transpose(storedValue(b, t, []int{dims[1], dims[0]}, t.ReadAt), 1, 0)
	case slices.Contains(w.file.interleaved, name.module):
		return storedValue(b, t, dims, separatePairs(t, dims[0], w.file.depth()))
	case slices.Contains(w.file.uncentred, name.module):
		return b.Sub(floats(dims...), ops.Scalar(tensor.Float32, 1))
	case name.inAnyLayer() == decaySlopes:
		return b.Apply(ops.Log, b.Apply(ops.Neg, floats(dims...)))
	}
	return storedValue(b, t, dims, t.ReadAt)
}

// storedExpert returns one of the matrices that a tensor has for some number of experts.
func storedExpert(b *ops.Builder, all *gguf.Tensor, expert, count int, dims []int) value {
	checkDims(all, slices.Concat([]int{count}, dims))
	one := *all
	one.Name = fmt.Sprintf("%s[%d]", all.Name, expert)
	one.Dims = dims
	one.Bytes = all.Bytes / int64(count)
	start := expert * int(one.Bytes)
	return storedValue(b, &one, dims, func(dst []byte, offset int) error { return all.ReadAt(dst, start+offset) })
}

func checkDims(t *gguf.Tensor, dims []int) {
	if !slices.Equal(withoutLeadingOnes(t.Dims), withoutLeadingOnes(dims)) {
		graph.Failf("the tensor %q is %s, but the metadata implies %s",
			t.Name, graph.FormatDims(t.Dims), graph.FormatDims(dims))
	}
}

// A reader fills dst with a tensor's bytes from an offset on.
type reader = func(dst []byte, offset int) error

func storedValue(b *ops.Builder, t *gguf.Tensor, dims []int, read reader) value {
	checkDims(t, dims)
	if blocks, isQuantised := t.Type.Blocks(); isQuantised {
		byteDims := slices.Clone(dims)
		last := len(dims) - 1
		byteDims[last] = dims[last] / blocks.Layout().Weights * blocks.Layout().Bytes
		data := graph.Stored(tensor.Uint8, byteDims, read)
		data.Name = t.Name
		return b.Op(ops.DecodeBlocks{Format: blocks}, data)
	}
	dtype, _ := t.Type.Float()
	floats := graph.Stored(dtype, dims, read)
	if t.Bytes <= format.SmallBytes {
		floats = graph.Const(floats.Constant.Load(memory.DefaultBudget()))
	}
	floats.Name = t.Name
	return floats
}

// withoutLeadingOnes gives dimensions as ggml keeps them.
func withoutLeadingOnes(dims []int) []int {
	for len(dims) > 1 && dims[0] == 1 {
		dims = dims[1:]
	}
	return dims
}

// separatePairs reads a tensor with a row for each point of some heads. The file has the two rows that rotate
// together side by side, and transformers has the first of every pair and then the second of every pair.
func separatePairs(t *gguf.Tensor, rows, depth int) reader {
	if _, isQuantised := t.Type.Blocks(); isQuantised && len(withoutLeadingOnes(t.Dims)) == 1 {
		graph.Failf("the tensor %q is a list of the type %v, want floats", t.Name, t.Type)
	}
	rowBytes := int(t.Bytes / int64(rows))
	headBytes := depth * rowBytes
	return func(dst []byte, offset int) error {
		head := make([]byte, headBytes)
		for len(dst) > 0 {
			if err := t.ReadAt(head, offset-offset%headBytes); err != nil {
				return err
			}
			for row := offset % headBytes / rowBytes; row < depth && len(dst) > 0; row++ {
				pair, half := row%(depth/2), row/(depth/2)
				source := head[(2*pair+half)*rowBytes:][:rowBytes]
				copied := copy(dst, source[offset%rowBytes:])
				dst = dst[copied:]
				offset += copied
			}
		}
		return nil
	}
}
