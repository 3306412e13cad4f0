package onnx

import (
	"math"
	"regexp"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("StringConcat", 20, direct(ops.JoinText{}, 2)),
		define("StringSplit", 20, stringSplit),
		define("RegexFullMatch", 20, regexFullMatch),
		define("StringNormalizer", 10, stringNormalizer),
		define("TfIdfVectorizer", 9, tfIdf),
	)
}

func stringSplit(n *node) []value {
	op := ops.SplitText{Delimiter: n.text("delimiter", ""), MostCuts: n.int("maxsplit", -1)}
	return n.Node(op, n.in(0))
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
		x = n.withoutStopWords(x, stops.Strings)
	}
	changeCase := choice(n, "case_change_action", "NONE", map[string]graph.Op{
		"NONE": ops.Identity{}, "LOWER": ops.ChangeCase{}, "UPPER": ops.ChangeCase{Upper: true},
	})
	return n.Op(changeCase, x)
}

func (n *node) withoutStopWords(x value, stops []string) value {
	words := n.list(x)
	compared := words
	if !n.flag("is_case_sensitive") {
		compared = n.Op(ops.ChangeCase{}, words)
		stops = generic.Map(stops, strings.ToLower)
	}
	positions := n.Op(ops.NewLookup(listOf(stops).Data), compared)
	absent := n.Op(ops.Equal, positions, ops.Int(len(stops)))
	kept := n.take(words, n.list(n.Op(ops.NonZero{}, absent)))
	// One empty string stands for none.
	padded := n.Concat(0, kept, listOf([]string{""}))
	length := n.Op(ops.Max, n.Shape(kept), ops.Ints(1))
	kept = n.cut(padded, 0, ops.Ints(0), length)
	return n.ReshapeTo(kept, n.Dims(x, 0, -1), n.Shape(kept))
}

func tfIdf(n *node) value {
	x := n.in(0)
	pool := n.mustTable("pool_strings", "pool_int64s")
	if x.DType != tensor.String {
		x = n.int64s(x)
	}
	// Words become their positions in the pool.
	contents := pool.Constant.Load(n.scope.budget)
	lookup := ops.NewLookup(contents)
	words := graph.Values[int64](ops.Evaluate(lookup, []*graph.Array{contents}, n.scope.budget)[0])
	counts := n.Op(n.ngrams(words), n.Op(lookup, x))
	weights := ops.Scalar(tensor.Float32, 1)
	if list := n.floats("weights"); len(list) > 0 {
		weights = listOf(list)
	}
	return choice(n, "mode", "", map[string]value{
		"TF": counts, "IDF": n.Mul(n.Apply(ops.Sign, counts), weights), "TFIDF": n.Mul(counts, weights),
	})
}

// ngrams returns what counts the n-grams of a pool, which lists them by their length.
func (n *node) ngrams(pool []int64) ops.NGrams {
	op := ops.NGrams{
		Shortest:    n.count("min_gram_length"),
		Longest:     n.count("max_gram_length"),
		MostSkipped: n.int("max_skip_count", 0),
	}
	starts := append(n.need("ngram_counts").ints("ngram_counts"), len(pool))
	columns := n.ints("ngram_indexes")
	for length := 1; length < len(starts); length++ {
		from, to := starts[length-1], starts[length]
		inPool := from >= 0 && from <= to && to <= len(pool)
		if !inPool || (to-from)%length != 0 || (to-from)/length > len(columns) {
			graph.Failf("ngram_counts does not fit the pool and ngram_indexes")
		}
		for ; from < to; from += length {
			if columns[0] < 0 || columns[0] >= math.MaxInt32 {
				graph.Failf("ngram_indexes has %d", columns[0])
			}
			op.Add(pool[from:][:length], columns[0])
			columns = columns[1:]
		}
	}
	return op
}
