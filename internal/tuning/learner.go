// Package tuning fine-tunes a trainable network on rows of tokens: it cuts them
// into batches, lowers a job's loss, scores it, and keeps the folder of the result.
package tuning

import (
	"context"
	"errors"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// Row is one example. A classifier's has one text. A chat model's has one, or more if its
// template rewrites earlier turns. An embedder's has a query, a positive and perhaps a negative.
type Row struct {
	Texts []trainable.Text
	// Keys number an embedder's texts, so that equal ones have equal keys.
	Keys []int
}

func (r Row) tokens() (count int) {
	for _, text := range r.Texts {
		count += len(text.IDs)
	}
	return count
}

func textsOf(rows []Row) (texts []trainable.Text) {
	for _, row := range rows {
		texts = append(texts, row.Texts...)
	}
	return texts
}

// Score is how well a model does on some rows.
type Score struct {
	// Loss is the mean cross-entropy, and Accuracy the share of right choices.
	Loss, Accuracy float64
}

// tally sums the results of choices.
type tally struct{ loss, right, count float64 }

func (t tally) score() Score { return Score{Loss: t.loss / t.count, Accuracy: t.right / t.count} }

// An objective is a job's loss.
type objective interface {
	// set writes rows to the inputs, and returns how many choices their loss is the mean of.
	set(rows []Row) (choices int, err error)
	loss() *expr.Var
	// score may take wrong answers from the others.
	score(ctx context.Context, rows, others []Row) (Score, error)
}

// Learner is a network with the loss of its job.
type Learner struct {
	*trainable.Network
	module    *nn.Module
	job       format.Job
	objective objective
}

// Open returns a learner, to be closed. An embedder's then needs [Learner.Embed].
func Open(source *engine.Source, tuning format.Tuning, options []skiff.Option) (*Learner, error) {
	ex, err := expr.NewExecutor(expr.LazyFull, options...)
	if err != nil {
		return nil, err
	}
	l := &Learner{module: nn.NewModule(ex, tuning.Seed), job: tuning.Job}
	l.Network, err = trainable.Open(source, l.module, tuning)
	if err != nil {
		return nil, errors.Join(err, ex.Close())
	}
	l.objective = labelling{l}
	return l, nil
}

// Close releases the network.
func (l *Learner) Close() error {
	l.Network.Close()
	return l.module.Executor().Close()
}

// Score scores the network as it is now, with no dropout. An embedder also has the documents of others to choose from.
func (l *Learner) Score(ctx context.Context, rows, others []Row) (Score, error) {
	return l.objective.score(ctx, rows, others)
}

// passTokens is how many go through the network at once, unless one text has more.
func (l *Learner) passTokens() int {
	const passBytes, least = 768 << 20, 256
	return max(passBytes/l.BytesPerToken(), least)
}

// evaluate calls take with an output for each batch of texts. Its model lives
// only so long, since it holds a second packed copy of the weights.
func (l *Learner) evaluate(
	ctx context.Context, output func() *expr.Var, texts []trainable.Text, take func(rows []float32),
) error {
	var result *expr.Var
	if err := expr.Try(func() { result = output().Named("result") }); err != nil {
		return err
	}
	model, err := expr.Compile(l.Inputs(), []*expr.Var{result})
	if err != nil {
		return err
	}
	defer model.Close()
	for len(texts) > 0 {
		count, tokens := 1, len(texts[0].IDs)
		for count < len(texts) && tokens+len(texts[count].IDs) <= min(l.passTokens(), scoredTokens) {
			tokens += len(texts[count].IDs)
			count++
		}
		outputs, err := model.Run(ctx, l.Pack(texts[:count]))
		if err != nil {
			return err
		}
		take(tensor.Data[float32](outputs["result"]))
		texts = texts[count:]
	}
	return nil
}

// scoredTokens are enough to keep the products efficient.
const scoredTokens = 1024

// labelling is the objective of a classifier and of a chat model, which choose a label for each row of logits.
type labelling struct{ *Learner }

func (o labelling) set(rows []Row) (choices int, err error) {
	texts := textsOf(rows)
	for _, text := range texts {
		choices += len(text.Labels)
	}
	return choices, o.Set(texts)
}

func (o labelling) loss() *expr.Var { return nn.CrossEntropy(o.Output(), o.Labels()) }

// results has, for each choice, its loss and 1 if it is right.
func (o labelling) results() *expr.Var {
	logits, labels := o.Output(), expr.Unsqueeze(o.Labels(), 1)
	losses := expr.Neg(expr.GatherElements(expr.LogSoftmax(logits, 1), labels, 1))
	isRight := expr.Equal(expr.Unsqueeze(expr.ArgMax(logits, 1), 1), labels)
	return expr.Concat([]*expr.Var{losses, expr.Cast(isRight, tensor.Float32)}, 1)
}

func (o labelling) score(ctx context.Context, rows, _ []Row) (Score, error) {
	var sum tally
	err := o.evaluate(ctx, o.results, textsOf(byLength(rows)), func(results []float32) {
		for result := range slices.Chunk(results, 2) {
			sum.loss += float64(result[0])
			sum.right += float64(result[1])
			sum.count++
		}
	})
	return sum.score(), err
}
