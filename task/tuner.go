package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/tuning"
)

// tuner is one call of [Tune].
type tuner struct {
	Tuning
	job     format.Job
	folder  tuning.Folder
	site    *locate.Site
	options []skiff.Option
	world   ranks.Group
	// release is set once the folder is claimed.
	release func()

	lora    *format.LoRA
	source  *engine.Source
	learner *tuning.Learner
	// rows has one for each example, with no texts if it is left out.
	rows []tuning.Row
	// carried are the model's files that the result has too, and added those that only the result has.
	carried, added map[string][]byte
	// subfolder is where the network's files are, which is "." but for a few old embedders.
	subfolder string
	// recipe and dense are an embedder's.
	recipe *recipe
	dense  []*tuning.Dense
	result TuningResult
}

// isFirstRank reports whether this is the one process that reports and writes.
func (r *tuner) isFirstRank() bool { return r.world.Rank() == 0 }

func (r *tuner) reader(ctx context.Context) *settingsReader {
	return &settingsReader{ctx: ctx, site: r.site}
}

func (r *tuner) notef(format string, args ...any) {
	if r.Note != nil && r.isFirstRank() {
		r.Note(fmt.Sprintf(format, args...))
	}
}

func (r *tuner) warnf(format string, args ...any) {
	r.result.Warnings = append(r.result.Warnings, fmt.Sprintf(format, args...))
	r.notef(format, args...)
}

func (r *tuner) close() {
	if r.release != nil {
		r.release()
	}
	if r.learner != nil {
		_ = r.learner.Close() // nothing was being written
	}
	for _, d := range first(r.recipe).dense {
		if d.model != nil {
			_ = d.model.Close()
		}
	}
}

// prepare opens the model, and makes rows of the examples.
func (r *tuner) prepare(ctx context.Context) error {
	r.lora = r.adapter(r.job)
	r.carried, r.added, r.subfolder = map[string][]byte{}, map[string][]byte{}, "."
	if r.job == format.Answering {
		return r.prepareChat(ctx)
	}
	if file, err := r.site.GGUF(ctx); err != nil || file != nil {
		const refusal = "%s: %w: a GGUF file can be tuned only as a chat model: name its checkpoint"
		return cmp.Or(err, fmt.Errorf(refusal, r.site, errors.ErrUnsupported))
	}
	if r.job == format.Classifying {
		return r.prepareClassifier(ctx)
	}
	return r.prepareEmbedder(ctx)
}

// open takes the network from its own site, which may be a subfolder of the model's.
func (r *tuner) open(ctx context.Context, site *locate.Site, labels []string) (err error) {
	r.source, err = generic.Pick(r.job == format.Answering, site.Decoder, site.Checkpoint)(ctx)
	if err != nil {
		return err
	}
	wanted := format.Tuning{Job: r.job, Labels: labels, LoRA: r.lora, Seed: r.Seed}
	r.learner, err = tuning.Open(r.source, wanted, r.options)
	if err != nil || r.source.IsGGUF() {
		return err
	}
	return carryTokenizer(ctx, site, r.subfolder, r.carried)
}

// limit returns the most tokens of a text, given the model's own limit and the job's usual one.
func (r *tuner) limit(own, usual int) (int, error) {
	const least = 4 // for a text and the tokens that frame it
	if r.MaxLength > own || r.MaxLength > 0 && r.MaxLength < least {
		return 0, fmt.Errorf("the limit on tokens is %d: want %d to the model's own, %d", r.MaxLength, least, own)
	}
	return cmp.Or(r.MaxLength, min(own, usual)), nil
}

// encodeAll makes the rows, and warns of those that were too long. Its error is that of the first bad one.
func (r *tuner) encodeAll(
	ctx context.Context, warning string, encode func(Example) (row tuning.Row, isLong bool, err error),
) error {
	r.rows = make([]tuning.Row, len(r.Examples))
	areLong, faults := make([]bool, len(r.rows)), make([]error, len(r.rows))
	config, _ := engine.Configure(r.options) // checked already
	err := forEach(ctx, len(r.rows), config.Threads, func(_ context.Context, i int) error {
		r.rows[i], areLong[i], faults[i] = encode(r.Examples[i])
		return nil
	})
	if err != nil {
		return err
	}
	var long []string
	for i, fault := range faults {
		if fault != nil {
			return fmt.Errorf("%s: %w", nameOf(r.Examples, i), fault)
		}
		if areLong[i] {
			long = append(long, nameOf(r.Examples, i))
		}
	}
	if len(long) > 0 {
		const shown = 10
		places := strings.Join(long[:min(len(long), shown)], ", ") + generic.Pick(len(long) > shown, " and more", "")
		r.warnf("In %d of %d rows, %s: %s.", len(long), len(r.rows), warning, places)
	}
	return nil
}

// split returns the rows to train on, and those to score.
func (r *tuner) split() (trained, held []tuning.Row) {
	var rows []tuning.Row
	var kin []tuning.Kin
	for i, e := range r.Examples {
		input := e.Text + e.Query
		for _, m := range e.Messages {
			input += generic.Pick(isAnswer(m), "", m.Content+"\n")
		}
		if r.rows[i].Texts != nil {
			rows, kin = append(rows, r.rows[i]), append(kin, tuning.Kin{Input: input, Label: e.Label})
		}
	}
	at := func(i int) tuning.Row { return rows[i] }
	a, b := tuning.HoldOut(kin, min(r.heldOut(r.job), len(rows)/2), r.Seed)
	return generic.Map(a, at), generic.Map(b, at)
}

func (r *tuner) run(ctx context.Context) (*TuningResult, error) {
	trained, held := r.split()
	if len(trained) == 0 {
		return nil, fmt.Errorf("no row is left to train on. %s", strings.Join(r.result.Warnings, " "))
	}
	plan := r.learner.Complete(tuning.Plan{Epochs: r.Epochs, Batch: r.Batch, Rate: r.Rate, Seed: r.Seed}, trained)
	if r.job == format.Embedding {
		if plan.Batch == 1 {
			return nil, errNoNegatives
		}
		plan = r.shareAmongRanks(plan, len(trained), r.world.Count())
	}
	result := &r.result
	result.Job, result.Model, result.Trained, result.HeldOut = jobName(r.job), r.Model, len(trained), len(held)
	result.Epochs, result.Batch, result.Rate, result.Seed = plan.Epochs, plan.Batch, plan.Rate, plan.Seed
	fingerprint, err := r.fingerprint(ctx)
	if err == nil && r.isFirstRank() {
		r.release, err = r.folder.Claim()
	}
	if err := ranks.Agree(r.world, err); err != nil {
		return nil, err
	}
	r.notef("Tuning %s as %s%s, on %d rows with %d more held out.", r.Model,
		generic.Pick(r.job == format.Embedding, "an ", "a ")+result.Job,
		generic.Pick(r.lora == nil, "", " with LoRA"), len(trained), len(held))
	r.notef("Steps: %d. Epochs: %d. Rows in a batch: %d. Rate: %g.",
		plan.Steps(len(trained)), plan.Epochs, plan.Batch, plan.Rate)

	result.Before, err = r.score(ctx, held, trained)
	if err := ranks.Agree(r.world, err); err != nil {
		return nil, err
	}
	if before := result.Before; before != nil {
		r.notef("Before tuning, the accuracy is %.1f%% and the loss %.4f.", 100*before.Accuracy, before.Loss)
	}
	result.Losses, err = r.train(ctx, plan, trained, fingerprint)
	if err != nil {
		return nil, err
	}
	result.After, err = r.score(ctx, held, trained)
	if err == nil && r.isFirstRank() {
		err = r.save(ctx)
	}
	// The other ranks wait here, so that each finds the whole result, or learns why there is none.
	err = ranks.Agree(r.world, err)
	if err != nil || !r.isFirstRank() {
		return nil, err
	}
	return new(*result), nil // a copy, so that the rest is freed
}

func (r *tuner) score(ctx context.Context, held, others []tuning.Row) (*TuningScore, error) {
	if len(held) == 0 || !r.isFirstRank() {
		return nil, nil
	}
	// Scoring and training each pack the weights, so each frees its copy before the other begins.
	runtime.GC()
	defer runtime.GC()
	score, err := r.learner.Score(ctx, held, others)
	return new(TuningScore(score)), err
}

func (r *tuner) train(ctx context.Context, plan tuning.Plan, rows []tuning.Row, fingerprint string) ([]float64, error) {
	run, err := r.learner.Start(plan, rows)
	if err := ranks.Agree(r.world, err); err != nil {
		return nil, err
	}
	checkpoint, hasOthers := r.folder.Unfinished(fingerprint)
	if err := run.Resume(checkpoint); err != nil {
		return nil, err
	}
	if done := len(run.Losses); done > 0 {
		r.notef("Going on after step %d, where the last run stopped.", done)
	} else if hasOthers {
		r.notef("Starting anew: the unfinished run in %s had another model, other data or other settings.", r.folder)
	}
	err = run.Finish(ctx, checkpoint, func(loss float64) {
		if r.Progress != nil && r.isFirstRank() {
			r.Progress(TuningProgress{Step: len(run.Losses), Steps: plan.Steps(len(rows)), Loss: loss})
		}
	})
	return run.Losses, err
}

// fingerprint names all that decides the result, so that only the same run is resumed.
func (r *tuner) fingerprint(ctx context.Context) (string, error) {
	hash := sha256.New()
	config, _ := engine.Configure(r.options) // checked already
	encoder := json.NewEncoder(hash)
	t := r.result
	settings := []any{t.Trained, t.Epochs, t.Batch, t.Rate, t.Seed, r.MaxLength, r.lora, config.Precision, r.carried}
	err := encoder.Encode(settings)
	for _, e := range r.Examples {
		e.Line = 0
		err = cmp.Or(err, encoder.Encode(e))
	}
	err = cmp.Or(err, r.learner.Identify(ctx, hash))
	return fmt.Sprintf("%.12x", hash.Sum(nil)), err
}
