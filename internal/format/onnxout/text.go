package onnxout

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define(func(n *node, _ ops.JoinText) []value {
		n.since(20)
		return n.as("StringConcat", nil, n.in...)
	})
	define(func(n *node, op ops.MatchText) []value {
		n.since(20)
		return n.as("RegexFullMatch", attrs{"pattern": `(?s:.*)(?:` + op.Pattern.String() + `)(?s:.*)`}, n.in...)
	})
	define(func(n *node, op ops.SplitText) []value {
		n.since(20)
		a := attrs{"delimiter": op.Delimiter}
		if op.MostCuts >= 0 {
			a["maxsplit"] = op.MostCuts
		}
		return n.as("StringSplit", a, n.in...)
	})
	define(func(n *node, op ops.ChangeCase) []value {
		a := attrs{"case_change_action": generic.Pick(op.Upper, "UPPER", "LOWER")}
		words := n.one(graph.TensorType(tensor.String, graph.Unknown), "StringNormalizer", a, n.list(n.in[0]))
		// It gives one empty string for none.
		count := n.ProductOf(n.Shape(n.in[0]))
		return just(n.Op(ops.Reshape{}, n.crop(words, 0, count, 1), n.Shape(n.in[0])))
	})
}
