package models

import (
	"regexp"
	"slices"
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

func (n weightName) String() string {
	return strings.Replace(n.module, ".N.", "."+n.layer+".", 1) + "." + n.kind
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
	parts.module = w.file.modules[parts.module]
	return parts
}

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
	if len(dims) == 2 && slices.Contains(w.file.transposed, name.module) {
		return b.Transpose(storedValue(b, t, []int{dims[1], dims[0]}, t.ReadAt), 1, 0)
	}
	if slices.Contains(w.file.interleaved, name.module) {
		return storedValue(b, t, dims, separatePairs(t, dims[0], w.file.depth()))
	}
	return storedValue(b, t, dims, t.ReadAt)
}

// A reader fills dst with a tensor's bytes from an offset on.
type reader = func(dst []byte, offset int) error

func storedValue(b *ops.Builder, t *gguf.Tensor, dims []int, read reader) value {
	if !slices.Equal(withoutLeadingOnes(t.Dims), withoutLeadingOnes(dims)) {
		graph.Failf("the tensor %q is %s, but the metadata implies %s",
			t.Name, graph.FormatDims(t.Dims), graph.FormatDims(dims))
	}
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
