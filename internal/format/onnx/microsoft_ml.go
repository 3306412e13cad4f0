package onnx

import (
	"regexp"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Exports of scikit-learn's neighbours and text vectorisers have these.
func init() {
	register("com.microsoft",
		define("CDist", 1, distances),
		define("Tokenizer", 1, tokenize),
	)
}

func distances(n *node) value {
	squares := n.apply(ops.Distances{}, 2)
	roots := n.Apply(ops.Sqrt, squares)
	return choice(n, "metric", "sqeuclidean", map[string]value{"sqeuclidean": squares, "euclidean": roots})
}

func tokenize(n *node) value {
	compile := func(pattern string) *regexp.Regexp {
		compiled, err := regexp.Compile(pattern)
		graph.Check(err)
		compiled.Longest()
		return compiled
	}
	op := ops.Tokenize{Shortest: n.int("mincharnum", 1), Mark: n.flag("mark"), Padding: n.text("pad_value", "")}
	if pattern := n.text("tokenexp", ""); pattern != "" {
		op.Pattern = compile(pattern)
	} else {
		for _, separator := range n.mustAttribute("separators", onnxpb.AttrStrings).Strings {
			op.Separators = append(op.Separators, compile(separator))
		}
	}
	return n.apply(op, 1)
}
