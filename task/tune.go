package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/tuning"
)

// Tuning is what [Tune] is to do. It needs Examples and a Folder. Another field that is zero takes a default
// that suits the job and the number of examples.
type Tuning struct {
	// Model is a checkpoint, or for a chat model also a GGUF file. The default is
	// all-MiniLM-L6-v2 for a classifier or an embedder, and SmolLM2-135M-Instruct for a chat model.
	Model    string
	Examples []Example
	// Folder gets the result. It must be new, or empty, or hold only an earlier result.
	Folder string

	// Epochs counts the passes over the examples, and Batch is the most examples in a step.
	Epochs, Batch int
	// Rate is the highest learning rate.
	Rate float64
	// MaxLength is the most tokens of a text. A longer one is cut, but an answer that does not fit is left out.
	MaxLength int
	// HeldOut is the share of the examples that are scored, and not trained on. Point it at 0 to train on all.
	HeldOut *float64
	// LoRA trains an adapter, and Full trains all the weights. By default only a chat model has LoRA.
	LoRA *LoRA
	Full bool
	Seed int64

	// Note, if set, is told the plan, the score before, and whatever becomes of long texts, in sentences.
	Note func(string)
	// Progress, if set, is called after each step.
	Progress func(TuningProgress)
}

// LoRA is the settings of an adapter, which mean what PEFT's do.
type LoRA struct {
	// Rank is 8 by default, and Alpha twice the rank.
	Rank           int
	Alpha, Dropout float64
	// Targets are the names of the linear layers to adapt, such as q_proj. The default is all but the head's.
	Targets []string
}

// TuningProgress is how far training has come.
type TuningProgress struct {
	// Step counts from 1 to Steps.
	Step, Steps int
	Loss        float64
}

// TuningResult describes a result of [Tune]. Its folder has it too, as tuning.json.
type TuningResult struct {
	// Job is "classifier", "embedder" or "chat model".
	Job   string `json:"job"`
	Model string `json:"model"`
	// Trained and HeldOut count examples.
	Trained int     `json:"trained"`
	HeldOut int     `json:"held_out"`
	Epochs  int     `json:"epochs"`
	Batch   int     `json:"batch"`
	Rate    float64 `json:"rate"`
	Seed    int64   `json:"seed"`
	// Before and After are nil if no example was held out.
	Before *TuningScore `json:"before"`
	After  *TuningScore `json:"after"`
	// Warnings say which texts were cut, which answers were left out, and which label may be misspelt.
	Warnings []string `json:"warnings,omitempty"`
	// Losses has that of each step.
	Losses []float64 `json:"losses"`
}

// TuningScore is how well a model does on the examples that are held out.
type TuningScore struct {
	// Loss is the mean cross-entropy.
	Loss float64 `json:"loss"`
	// Accuracy is the share of texts that get their label, of queries whose positive
	// comes first among up to 1,000 documents, or of the answers' tokens that are the likeliest.
	Accuracy float64 `json:"accuracy"`
}

// Tune fine-tunes a text classifier, an embedder or a chat model, and writes a checkpoint that Skiff's other
// tasks, transformers and sentence-transformers load. It checks every example before any training.
//
// If it is stopped or killed, a later call with the same model, examples and settings goes on from the last minute.
// Under MPI every rank must call it alike. Only the first calls Note and Progress, writes, and gets a result.
// The others return once the folder is written, or with the error that kept it from being written.
func Tune(ctx context.Context, t Tuning, options ...Option) (*TuningResult, error) {
	world, err := ranks.World()
	if err != nil {
		return nil, err
	}
	r, err := newTuner(ctx, t, world, options)
	if err == nil {
		defer r.close()
		err = r.prepare(ctx)
	}
	if err := ranks.Agree(world, err); err != nil {
		return nil, err
	}
	return r.run(ctx)
}

// newTuner checks all that it can before a model is downloaded.
func newTuner(ctx context.Context, t Tuning, world ranks.Group, options []Option) (*tuner, error) {
	if err := t.Validate(); err != nil {
		return nil, engine.BadInput(err)
	}
	job, err := jobOf(t.Examples)
	if err != nil {
		return nil, engine.BadInput(err)
	}
	folder := tuning.Folder(t.Folder)
	if err := folder.Check(); err != nil {
		return nil, err
	}
	t.Model = cmp.Or(t.Model, generic.Pick(job == format.Answering, defaultGenerator, defaultEmbedder))
	if folder.Holds(t.Model) {
		return nil, fmt.Errorf("the result would replace %s, the model that it starts from: write elsewhere", t.Model)
	}
	site, o, err := locate.With(ctx, t.Model, options)
	if err != nil {
		return nil, err
	}
	if site.HasAdapter() {
		return nil, fmt.Errorf("%s is an adapter: merge it into its model with skiff merge, and tune that", t.Model)
	}
	return &tuner{Tuning: t, job: job, folder: folder, site: site, options: o.Model, world: world}, nil
}

// Validate reports a setting that is out of range. It does not look at the examples.
func (t Tuning) Validate() error {
	const mostEpochs, mostRank = 10000, 1024
	inRange := func(what string, x, limit float64) error {
		if !(x >= 0 && x <= limit) {
			return fmt.Errorf("%s is %v: want 0 to %v", what, x, limit)
		}
		return nil
	}
	lora := first(t.LoRA)
	if t.Full && t.LoRA != nil {
		return errors.New("tuning cannot be both full and through LoRA")
	}
	return cmp.Or(
		inRange("the number of epochs", float64(t.Epochs), mostEpochs),
		inRange("the batch", float64(t.Batch), math.MaxUint16),
		inRange("the rate", t.Rate, 1),
		inRange("the limit on tokens", float64(t.MaxLength), noLimit),
		inRange("the share to hold out", first(t.HeldOut), 0.5),
		inRange("LoRA's rank", float64(lora.Rank), mostRank),
		inRange("LoRA's alpha", lora.Alpha, 100*mostRank),
		inRange("LoRA's dropout", lora.Dropout, 0.9),
	)
}

// adapter returns the settings of LoRA, or nil if all the weights are trained.
func (t Tuning) adapter(job format.Job) *format.LoRA {
	if t.Full || t.LoRA == nil && job != format.Answering {
		return nil
	}
	lora := format.LoRA(first(t.LoRA))
	lora.Rank = cmp.Or(lora.Rank, 8)
	lora.Alpha = cmp.Or(lora.Alpha, 2*float64(lora.Rank))
	if len(lora.Targets) == 0 {
		lora.Targets = nil
	}
	return &lora
}

// heldOut returns how many examples to score. By default there are
// enough for a steady score, but not so many that scoring takes long.
func (t Tuning) heldOut(job format.Job) int {
	rows := len(t.Examples)
	if t.HeldOut != nil {
		return int(math.Ceil(*t.HeldOut*float64(rows) - 1e-9))
	}
	most := map[format.Job]int{format.Classifying: 1000, format.Embedding: 500, format.Answering: 100}[job]
	return min(max(rows/10, min(rows/5, 50)), most)
}

func jobName(job format.Job) string {
	return map[format.Job]string{
		format.Classifying: "classifier", format.Embedding: "embedder", format.Answering: "chat model",
	}[job]
}
