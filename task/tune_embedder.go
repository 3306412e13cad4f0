package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/tuning"
)

func (r *tuner) prepareEmbedder(ctx context.Context) (err error) {
	files := r.reader(ctx)
	saved := files.savedModel()
	e := &Embedder{prompting: files.prompting(saved), encoder: &encoder{}}
	if files.isStatic(saved) || isTextTower(files.modelType()) {
		files.refusef("only a transformer whose tokens' states are pooled can be tuned as an embedder")
	}
	e.recipe = files.readRecipe(saved)
	if saved.modules != nil && files.err == nil {
		r.subfolder = path.Clean(saved.modules[0].Path)
	}
	if e.recipe.expandsQueries || r.subfolder != "." && r.lora != nil {
		files.refusef("query_expansion cannot be tuned, and nor can a Transformer in a subfolder through LoRA")
	}
	if files.err != nil {
		return files.err
	}
	if err := r.open(ctx, files.site, nil); err != nil {
		return err
	}
	e.tokenizer, err = e.recipe.loadTokenizer(ctx, files.site)
	if err != nil {
		return err
	}
	e.encoder.width = r.learner.Width()
	r.recipe = &e.recipe
	if err := e.recipe.complete(e.tokenizer, e.encoder, r.options); err != nil {
		return err
	}
	if err := r.encodePairs(ctx, e); err != nil {
		return err
	}
	if err := r.carryModules(ctx, saved); err != nil {
		return err
	}
	head := tuning.Head{Kept: e.recipe.kept}
	for _, mode := range e.recipe.pooling {
		head.Pooling = append(head.Pooling, string(mode))
	}
	for _, d := range e.recipe.dense {
		// An adapter could not hold a change to these.
		module := &tuning.Dense{Model: d.model, NormalizesInput: d.normalizesInput, IsTrained: r.lora == nil}
		head.Dense = append(head.Dense, module)
	}
	r.dense = head.Dense
	return r.learner.Embed(head, r.rows)
}

// side is how an embedder reads its queries, or its documents.
type side struct {
	prompt          string
	limit, unpooled int
}

// sideOf uses the default prompt, unless the model has one for queries or for documents.
func (r *tuner) sideOf(e Embedder, name string) (s side, err error) {
	if prompts := e.prompting.prompts; prompts[queryPrompt]+prompts[documentPrompt] != "" {
		e.prompting.chosenName = name
	}
	s.prompt = e.prompting.text()
	s.limit, err = r.limit(e.MaxLength(), usualMaxLength)
	if err == nil {
		s.unpooled, err = e.unpooledTokens()
	}
	return s, err
}

func (r *tuner) encodePairs(ctx context.Context, e *Embedder) error {
	queries, errQueries := r.sideOf(*e, queryPrompt)
	documents, errDocuments := r.sideOf(*e, documentPrompt)
	if err := cmp.Or(errQueries, errDocuments); err != nil {
		return err
	}
	textsOf := func(e Example) []string {
		return slices.DeleteFunc([]string{e.Query, e.Positive, e.Negative}, isBlank)
	}
	keys, candidates := map[string]int{}, map[string]bool{}
	for _, example := range r.Examples {
		for i, text := range textsOf(example) {
			keys[text] = cmp.Or(keys[text], len(keys)+1)
			if i > 0 {
				candidates[text] = true
			}
		}
	}
	if len(candidates) < 2 {
		return errors.New("every row has the same positive, so there is nothing to tell it from")
	}
	warning := fmt.Sprintf("texts were cut to %d tokens", documents.limit)
	return r.encodeAll(ctx, warning, func(example Example) (row tuning.Row, isCut bool, err error) {
		for i, words := range textsOf(example) {
			s := generic.Pick(i == 0, queries, documents)
			text, isLong, err := encodeWithin(e.tokenizer, s.prompt+words, s.limit)
			if err != nil {
				return row, false, err
			}
			text.Unpooled = min(s.unpooled, len(text.IDs)-1)
			row.Texts, row.Keys = append(row.Texts, text), append(row.Keys, keys[words])
			isCut = isCut || isLong
		}
		return row, isCut, nil
	})
}

var errNoNegatives = errors.New(
	"an embedder needs a batch of at least 2, since the other rows are each one's negatives")

// shareAmongRanks takes negatives from a query only if the user chose the batch, and then warns of that.
func (r *tuner) shareAmongRanks(plan tuning.Plan, rows, ranks int) tuning.Plan {
	if r.Batch == 0 {
		return plan.Widened(rows, ranks)
	}
	plan = plan.Divided(ranks)
	if parts := plan.Contests; parts > 1 {
		const warning = "Each batch is shared by %d ranks, so a query sees the documents of about %d rows, " +
			"and not of %d. For as many as in one process, give a batch of %d."
		r.warnf(warning, parts, plan.Batch/parts, plan.Batch, plan.Batch*ranks)
	}
	return plan
}
