package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Embedding is PyTorch's Embedding.
func (m Module) Embedding(ids Value, rows, width int) Value {
	return m.lookUp(m.stored("weight", rows, width), ids)
}

// lookUp widens only the rows that it takes.
func (m Module) lookUp(table, ids Value) Value {
	return m.Cast(m.Op(ops.Gather{IDs: true}, table, ids), tensor.Float32)
}

// Vocabulary is both ends of a language model: the embeddings of its tokens, and the head that predicts them.
type Vocabulary struct {
	embeddings, head Module
	table            Value
	tied             bool
}

// NewVocabulary returns that of two modules, whose weights the config may tie. As in transformers,
// either of a tied pair may be the one that was saved, and two that differ are not tied.
func NewVocabulary(embeddings, head Module, size, width int, tied bool) Vocabulary {
	source := embeddings
	switch {
	case !tied || !head.Has("weight"):
	case !embeddings.Has("weight"):
		source = head
	default:
		tied = head.network.Weights.Equal(embeddings.In("weight").Origin, head.In("weight").Origin)
	}
	return Vocabulary{embeddings: embeddings, head: head, table: source.stored("weight", size, width), tied: tied}
}

// Embed returns the embeddings of tokens.
func (v Vocabulary) Embed(ids Value) Value { return v.embeddings.lookUp(v.table, ids) }

// Logits returns those of the tokens that could follow some states.
func (v Vocabulary) Logits(x Value) Value {
	if !v.tied {
		return v.head.Project(x, v.table.Dims[0].Int(), false)
	}
	logits := v.head.Op(ops.MatMul{TransposeB: true}, x, v.head.Cast(v.table, tensor.Float32))
	return v.head.adapt(x, logits, false)
}
