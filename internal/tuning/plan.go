package tuning

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/trainable"
)

// Plan says which rows each step takes, and how far it moves the weights.
type Plan struct {
	Epochs, Batch int
	Rate          float64
	Seed          int64
	// Contests counts the parts of an embedder's batch, each for one rank. A query sees only the documents
	// of its own part. Zero means one.
	Contests int
}

// Complete fills in the fields that are zero. A few rows get small batches and many
// epochs, since it takes some dozens of steps to learn anything, however few the rows.
func (l *Learner) Complete(p Plan, rows []Row) Plan {
	batch := 32
	switch {
	case len(rows) < 500:
		batch = 8
	case len(rows) < 5000:
		batch = 16
	}
	rate, wantedSteps, leastEpochs := 5e-5, 100, generic.Pick(len(rows) < 10000, 3, 2)
	switch l.job {
	case format.Embedding:
		// Its rows are each other's negatives, so a batch is one pass, which may take twice the usual memory.
		meanTokens := generic.CeilDiv(tokensOf(rows), len(rows))
		batch = min(2*batch, 32, max(2*l.passTokens()/meanTokens, leastContest))
		rate, wantedSteps, leastEpochs = 3e-5, embedderSteps, leastEpochs-1
	case format.Answering:
		batch /= 2
		rate, wantedSteps, leastEpochs = 3e-5, 60, leastEpochs-1
	}
	if l.HasAdapter() {
		rate = generic.Pick(len(rows) < 500, 1e-3, 5e-4)
	}
	const mostEpochs = 20
	p.Rate = cmp.Or(p.Rate, rate)
	p.Batch = min(cmp.Or(p.Batch, batch), len(rows))
	enough := generic.CeilDiv(wantedSteps, p.stepsPerEpoch(len(rows)))
	p.Epochs = cmp.Or(p.Epochs, min(max(enough, leastEpochs), mostEpochs))
	return p
}

func (p Plan) stepsPerEpoch(rows int) int { return generic.CeilDiv(rows, p.Batch) }

// Steps returns how many there are for some rows.
func (p Plan) Steps(rows int) int { return p.Epochs * p.stepsPerEpoch(rows) }

// batches deals out rows, in a new order for each epoch. A step's batch depends on its number alone.
type batches struct {
	Plan
	rows  []Row
	epoch int
	order []int
}

// at returns a step's rows. The batches of an epoch are as even as can be, so the last is never tiny.
func (b *batches) at(step int) []Row {
	count := b.stepsPerEpoch(len(b.rows))
	epoch, i := step/count, step%count
	if b.order == nil || epoch != b.epoch {
		b.epoch, b.order = epoch, rand.New(rand.NewPCG(uint64(b.Seed), uint64(epoch+1))).Perm(len(b.rows))
	}
	return generic.Map(evenPart(b.order, i, count), func(at int) Row { return b.rows[at] })
}

func evenPart[T any](list []T, i, count int) []T {
	edge := func(i int) int64 { return int64(i) * int64(len(list)) / int64(count) }
	return list[edge(i):edge(i+1)]
}

const (
	// leastContest is the fewest rows that give an embedder enough negatives.
	leastContest = 8
	// embedderSteps is how many it takes for an embedder to learn anything.
	embedderSteps = 40
)

// Widened gives each rank a whole batch of an embedder's plan, so that a query has as many negatives as in one
// process. It leaves ranks idle rather than have too few steps.
func (p Plan) Widened(rows, ranks int) Plan {
	p.Contests = max(min(ranks, rows/p.Batch, p.Steps(rows)/embedderSteps), 1)
	p.Batch *= p.Contests
	return p
}

// Divided shares out an embedder's batch among the ranks, so that a query has fewer negatives.
func (p Plan) Divided(ranks int) Plan {
	p.Contests = max(min(ranks, p.Batch/leastContest), 1)
	return p
}

// contests cuts an embedder's batch into its parts.
func (p Plan) contests(batch []Row) (parts [][]Row) {
	count := max(p.Contests, 1)
	for i := range count {
		parts = append(parts, evenPart(batch, i, count))
	}
	return parts
}

// passes cuts a batch into at most so many parts, each of which goes through the network at once.
// They bound the memory, and give each rank its share.
func (l *Learner) passes(batch []Row, ranks, most int) (parts [][]Row) {
	// Attention pads a pass's texts to its longest, so those of like lengths go together.
	texts := byLength(batch)
	tokens := tokensOf(texts)
	count := min(generic.RoundUp(generic.CeilDiv(tokens, l.passTokens()), ranks), most)
	parts = make([][]Row, count)
	before := 0
	for _, text := range texts {
		middle := float64(before) + float64(text.tokens())/2
		at := int(middle / float64(tokens) * float64(count))
		parts[at] = append(parts[at], text)
		before += text.tokens()
	}
	return slices.DeleteFunc(parts, func(part []Row) bool { return part == nil })
}

// byLength returns a row for each text, the longest first.
func byLength(rows []Row) []Row {
	alone := generic.Map(textsOf(rows), func(text trainable.Text) Row { return Row{Texts: []trainable.Text{text}} })
	slices.SortStableFunc(alone, func(a, b Row) int { return b.tokens() - a.tokens() })
	return alone
}

func tokensOf(rows []Row) (count int) {
	for _, row := range rows {
		count += row.tokens()
	}
	return count
}
