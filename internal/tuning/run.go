package tuning

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/optim"
)

const (
	// warmUpShare is that of the steps over which the rate rises, before it falls to zero.
	warmUpShare = 10
	// headSpeed multiplies the rate of a classifier's last layer, which has all to learn.
	headSpeed = 20
	// savingInterval is the least time between checkpoints.
	savingInterval = time.Minute
)

// Run is the training of a learner by a plan.
type Run struct {
	// Losses has that of each step so far. Only the first rank knows those from before a run was resumed.
	Losses []float64

	learner *Learner
	trainer *optim.Trainer
	world   ranks.Group
	batches batches
	// parts are the passes of the step whose number is cut.
	parts [][]Row
	cut   int
}

// Start returns a run with the defaults of transformers' Trainer: clipping, and AdamW with no decay, which is Adam.
func (l *Learner) Start(p Plan, rows []Row) (_ *Run, err error) {
	r := &Run{learner: l, batches: batches{Plan: p, rows: rows}, cut: -1}
	r.world, err = ranks.World()
	if err != nil {
		return nil, err
	}
	schedule := func(rate float64) optim.Schedule {
		warmUp := r.Steps() / warmUpShare
		return optim.Warmup(warmUp, optim.Linear(rate, 0, r.Steps()-warmUp))
	}
	options := optim.TrainerOptions{
		Optimizer: optim.Adam{}, Rate: schedule(p.Rate), ClipNorm: 1, Feed: r.feed,
		// There is room for a pass for each row. Most are skipped, and a checkpoint suits any number of ranks.
		Accumulate: p.Batch,
	}
	if l.job == format.Classifying {
		head := slices.DeleteFunc(l.module.Params(), func(v *expr.Var) bool { return !format.IsLastLayer(v.Name()) })
		speed := generic.Pick(l.HasAdapter(), headSpeed/10.0, headSpeed) // LoRA's rate is high already
		options.Groups = []optim.Group{{Params: head, Rate: schedule(speed * p.Rate)}}
	}
	r.trainer, err = optim.NewTrainer(l.module, l.objective.loss, options)
	return r, err
}

// Steps returns how many the whole run has.
func (r *Run) Steps() int { return r.batches.Steps(len(r.batches.rows)) }

// Batch returns the rows of a step, which counts from 0.
func (r *Run) Batch(step int) []Row { return r.batches.at(step) }

func (r *Run) feed(pass int) (float64, error) {
	slots := r.batches.Batch
	step, i := pass/slots, pass%slots
	if step != r.cut {
		r.cut, r.parts = step, r.partsOf(r.Batch(step))
	}
	if i >= len(r.parts) {
		return 0, nil
	}
	choices, err := r.learner.objective.set(r.parts[i])
	return float64(choices), err
}

func (r *Run) partsOf(batch []Row) [][]Row {
	if r.learner.job == format.Embedding {
		return r.batches.contests(batch)
	}
	return r.learner.passes(batch, r.world.Count(), r.batches.Batch)
}

// Step takes the next one.
func (r *Run) Step(ctx context.Context) (float64, error) {
	loss, err := r.trainer.Step(ctx)
	if errors.Is(err, optim.ErrDiverged) {
		return 0, fmt.Errorf("%w: try a rate lower than %g", err, r.batches.Rate)
	}
	if err == nil {
		r.Losses = append(r.Losses, loss)
	}
	return loss, err
}

// Finish takes the steps that are left. It keeps a checkpoint now and then, when it is cancelled, and after the
// last step, since the scoring and writing that follow may be stopped too. All the ranks get the same error.
func (r *Run) Finish(ctx context.Context, checkpoint string, report func(loss float64)) error {
	saved, wait := time.Now(), savingInterval
	for len(r.Losses) < r.Steps() {
		loss, err := r.Step(ctx)
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			// Other ranks wait, since one that exits would end the job.
			return errors.Join(err, r.save(checkpoint), ranks.Barrier(r.world))
		}
		if err != nil {
			return err
		}
		report(loss)
		if time.Since(saved) >= wait || len(r.Losses) == r.Steps() {
			begun := time.Now()
			err = r.save(checkpoint)
			// Saving a large model to a slow disk takes no more than a tenth of the time.
			saved, wait = time.Now(), max(savingInterval, 10*time.Since(begun))
		}
		// Only the first rank saves, and by its own clock, so the others must ask after every step.
		if err := ranks.Agree(r.world, err); err != nil {
			return err
		}
	}
	return nil
}

func lossesBeside(checkpoint string) string { return checkpoint + ".losses.json" }

// save writes the losses first, so that after a kill there are never too few.
func (r *Run) save(checkpoint string) error {
	if r.world.Rank() != 0 || len(r.Losses) == 0 {
		return nil
	}
	encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(r.Losses) }
	if err := atomicfile.Write(lossesBeside(checkpoint), encode); err != nil {
		return err
	}
	return r.trainer.Save(checkpoint)
}

// Resume goes on from a checkpoint, if there is one.
func (r *Run) Resume(checkpoint string) error {
	err := r.trainer.Load(checkpoint)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = ranks.Agree(r.world, r.resumeLosses(checkpoint))
	}
	if err != nil {
		return fmt.Errorf("%w. To start anew, delete %s", err, checkpoint)
	}
	return nil
}

func (r *Run) resumeLosses(checkpoint string) error {
	r.Losses = make([]float64, r.trainer.Steps())
	if r.world.Rank() != 0 {
		return nil
	}
	return readLosses(lossesBeside(checkpoint), r.Losses)
}

func readLosses(path string, into []float64) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var losses []float64
	if json.Unmarshal(data, &losses) != nil || copy(into, losses) < len(into) {
		return fmt.Errorf("%s lacks the losses of %d steps", path, len(into))
	}
	return nil
}
