package tuning

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

const (
	// scale multiplies cosines, as in sentence-transformers' MultipleNegativesRankingLoss.
	scale = 20
	// unseen is a score that no softmax gives any weight to.
	unseen = -1e9
	// scoredDocuments is how many a held-out query chooses among, unless the held-out rows have more.
	scoredDocuments = 1000
)

// ranking is an embedder's objective: each query chooses its positive from all the documents of its batch.
type ranking struct {
	*Learner
	head Head
	// answers has the keys of each query and positive that the data pairs.
	answers map[[2]int]bool
	// These are the inputs for a [contest].
	queries, documents, labels, bias *expr.Var
}

// Embed gives an embedder its head, and all of its rows, to see which documents answer which queries.
func (l *Learner) Embed(head Head, rows []Row) error {
	if err := head.adopt(l.module); err != nil {
		return err
	}
	ex := l.module.Executor()
	o := &ranking{
		Learner: l, head: head, answers: map[[2]int]bool{},
		queries: ex.Input(tensor.Int64, -1), documents: ex.Input(tensor.Int64, -1),
		labels: ex.Input(tensor.Int64, -1), bias: ex.Input(tensor.Float32, -1, -1),
	}
	for _, row := range rows {
		o.answers[[2]int(row.Keys)] = true
	}
	l.objective = o
	// A length that has changed is left open, so the step is compiled only once.
	for _, n := range []int{101, 103} {
		labels, bias := make([]int64, n), make([]float32, n*2*n)
		if err := o.write(contest{labels: labels, documents: make([]int, 2*n), bias: bias}); err != nil {
			return err
		}
	}
	return nil
}

// contest is some queries, and each of their documents once.
type contest struct {
	texts     []trainable.Text // the queries, and then the documents
	documents []int            // their keys
	labels    []int64          // each query's positive
	// bias is [queries, documents]. It hides a query's other right answers, which are no negatives.
	bias []float32
}

// contestOf adds documents from other rows, while there are few.
func (o *ranking) contestOf(rows, others []Row) (c contest) {
	for _, row := range rows {
		c.texts = append(c.texts, row.Texts[0])
	}
	places := map[int]int{}
	for i, row := range slices.Concat(rows, others) {
		if i >= len(rows) && len(c.documents) >= scoredDocuments {
			break
		}
		for j, key := range row.Keys {
			if _, isIn := places[key]; !isIn && j > 0 {
				places[key] = len(c.documents)
				c.documents = append(c.documents, key)
				c.texts = append(c.texts, row.Texts[j])
			}
		}
	}
	c.bias = make([]float32, len(rows)*len(c.documents))
	for i, row := range rows {
		query, positive := row.Keys[0], row.Keys[1]
		c.labels = append(c.labels, int64(places[positive]))
		for j, document := range c.documents {
			if document != positive && (document == query || o.answers[[2]int{query, document}]) {
				c.bias[i*len(c.documents)+j] = unseen
			}
		}
	}
	return c
}

func (o *ranking) set(rows []Row) (int, error) {
	c := o.contestOf(rows, nil)
	return len(rows), errors.Join(o.Set(c.texts), o.write(c))
}

func (o *ranking) write(c contest) error {
	queries, documents := len(c.labels), len(c.documents)
	places := make([]int64, queries+documents)
	for i := range places {
		places[i] = int64(i)
	}
	return errors.Join(
		o.queries.Set(tensor.Of(places[:queries], queries)),
		o.documents.Set(tensor.Of(places[queries:], documents)),
		o.labels.Set(tensor.Of(c.labels, queries)),
		o.bias.Set(tensor.Of(c.bias, queries, documents)),
	)
}

func (o *ranking) vectors() *expr.Var { return o.head.vectors(o.Output(), o.Shown()) }

func (o *ranking) loss() *expr.Var {
	vectors := o.vectors()
	queries, documents := expr.Gather(vectors, o.queries, 0), expr.Gather(vectors, o.documents, 0)
	cosines := expr.MatMul(queries, expr.Transpose(documents, 1, 0))
	return nn.CrossEntropy(expr.Add(expr.Mul(cosines, scale), o.bias), o.labels)
}

func (o *ranking) score(ctx context.Context, rows, others []Row) (Score, error) {
	c := o.contestOf(rows, others)
	var all []float32
	if err := o.evaluate(ctx, o.vectors, c.texts, func(some []float32) { all = append(all, some...) }); err != nil {
		return Score{}, err
	}
	return c.score(slices.Collect(slices.Chunk(all, len(all)/len(c.texts)))), nil
}

// score takes a vector for each text.
func (c contest) score(vectors [][]float32) Score {
	queries, documents := vectors[:len(c.labels)], vectors[len(c.labels):]
	var sum tally
	scores := make([]float64, len(documents))
	for i, query := range queries {
		total := 0.0
		for j, document := range documents {
			scores[j] = scale*dot(query, document) + float64(c.bias[i*len(documents)+j])
			total += math.Exp(scores[j])
		}
		own := scores[c.labels[i]]
		sum.loss += math.Log(total) - own
		sum.count++
		if own == slices.Max(scores) {
			// Documents that tie share the place, or a model that gives all texts one vector would be perfect.
			tied := slices.DeleteFunc(slices.Clone(scores), func(score float64) bool { return score != own })
			sum.right += 1 / float64(len(tied))
		}
	}
	return sum.score()
}

func dot(a, b []float32) (sum float64) {
	for i, x := range a {
		sum += float64(x) * float64(b[i])
	}
	return sum
}
