package onnx

import (
	"math"
	"regexp"
	"strings"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("StringConcat", 20, direct(ops.JoinText{}, 2)),
		define("StringSplit", 20, func(n *node) []value {
			return n.Node(ops.SplitText{Delimiter: n.text("delimiter", ""), MostCuts: n.int("maxsplit", -1)}, n.in(0))
		}),
		define("RegexFullMatch", 20, regexFullMatch),
		define("StringNormalizer", 10, stringNormalizer),
		define("TfIdfVectorizer", 9, tfIdf),
	)
}

func regexFullMatch(n *node) value {
	pattern := n.text("pattern", "")
	_, err := regexp.Compile(pattern) // alone, so that it cannot close the group below
	graph.Check(err)
	whole, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
	graph.Check(err)
	return n.Op(ops.MatchText{Pattern: whole}, n.in(0))
}

func stringNormalizer(n *node) value {
	x := n.in(0)
	if stops := n.attribute("stopwords", onnxpb.AttrStrings); stops != nil && len(stops.Strings) > 0 {
		words := n.list(x)
		compared := words
		keys := append([]string{}, stops.Strings...)
		if !n.flag("is_case_sensitive") {
			compared = n.Op(ops.ChangeCase{}, words)
			for i, key := range keys {
				keys[i] = strings.ToLower(key)
			}
		}
		absent := n.Op(ops.Equal, n.Op(ops.NewLookup(listOf(keys).Data), compared), ops.Int(len(keys)))
		kept := n.take(words, n.list(n.Op(ops.NonZero{}, absent)))
		// One empty string stands for none.
		kept = n.cut(n.Concat(0, kept, listOf([]string{""})), 0, ops.Ints(0), n.Op(ops.Max, n.Shape(kept), ops.Ints(1)))
		x = n.ReshapeTo(kept, n.Dims(x, 0, -1), n.Shape(kept))
	}
	return n.Op(choice(n, "case_change_action", "NONE", map[string]graph.Op{
		"NONE": ops.Identity{}, "LOWER": ops.ChangeCase{}, "UPPER": ops.ChangeCase{Upper: true},
	}), x)
}

func tfIdf(n *node) value {
	x := n.in(0)
	pool := n.mustTable("pool_strings", "pool_int64s")
	if x.DType != tensor.String {
		x = n.int64s(x)
	}
	// Words become their places in the pool.
	contents := pool.Constant.Load(n.scope.budget)
	lookup := ops.NewLookup(contents)
	words := graph.Values[int64](ops.Evaluate(lookup, []*graph.Array{contents}, n.scope.budget)[0])
	op := ops.NGrams{Shortest: n.count("min_gram_length"), Longest: n.count("max_gram_length"), MostSkipped: n.int("max_skip_count", 0)}
	starts := append(n.need("ngram_counts").ints("ngram_counts"), len(words))
	columns := n.ints("ngram_indexes")
	for length := 1; length < len(starts); length++ {
		from, to := starts[length-1], starts[length]
		if from < 0 || to < from || to > len(words) || (to-from)%length != 0 || (to-from)/length > len(columns) {
			graph.Failf("ngram_counts does not fit the pool and ngram_indexes")
		}
		for ; from < to; from, columns = from+length, columns[1:] {
			if columns[0] < 0 || columns[0] >= math.MaxInt32 {
				graph.Failf("ngram_indexes has %d", columns[0])
			}
			op.Add(words[from:][:length], columns[0])
		}
	}
	counts := n.Op(op, n.Op(lookup, x))
	weights := ops.Scalar(tensor.Float32, 1)
	if list := n.floats("weights"); len(list) > 0 {
		weights = listOf(list)
	}
	return choice(n, "mode", "", map[string]value{
		"TF": counts, "IDF": n.Mul(n.Apply(ops.Sign, counts), weights), "TFIDF": n.Mul(counts, weights),
	})
}
