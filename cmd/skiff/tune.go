package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

type tuneCommand struct {
	engine  engineFlags
	tuning  task.Tuning
	lora    task.LoRA
	adapts  bool
	data    string
	columns map[string]string
	json    bool
}

func newTune() *cobra.Command {
	c := &tuneCommand{}
	cmd := &cobra.Command{
		Use:   "tune --data FILE -o DIR",
		Short: "Fine-tune a classifier, an embedder or a chat model",
		Long: `Fine-tune a model on a CSV, TSV or JSON Lines file, whose columns choose the job:

  text, label                          a text classifier
  query, positive, perhaps negative    an embedder
  prompt, response, perhaps system     a chat model
  messages                             a chat model

Some rows are held out, and scored before and after. DIR gets a whole checkpoint,
which other commands take as their --model. If a run is stopped, the same command
goes on with it. The default models are all-MiniLM-L6-v2 and, to chat,
SmolLM2-135M-Instruct. Other defaults follow from the job and the number of rows.`,
		Example: `  skiff tune --data requests.csv -o router
  skiff classify --model router "Where is my parcel?"
  skiff tune --data reviews.tsv --column text=review --column label=stars -o stars
  skiff tune --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --data chats.jsonl -o bot`,
		Args: c.check,
		RunE: work(c.run),
	}
	flags, t := cmd.Flags(), &c.tuning
	flags.StringVar(&t.Model, "model", "", "start from `MODEL`: a folder, hf:ORG/NAME, or to chat a GGUF file")
	flags.StringVar(&c.data, "data", "", "learn from the rows of `FILE`")
	flags.StringVarP(&t.Folder, "output", "o", "", "write the checkpoint to `DIR`")
	flags.StringToStringVar(&c.columns, "column", nil, "give a column a role, as `ROLE=NAME`, such as text=review")
	flags.IntVar(&t.Epochs, "epochs", 0, "go through the rows `N` times")
	flags.IntVar(&t.Batch, "batch", 0, "take up to `N` rows in a step")
	flags.Float64Var(&t.Rate, "rate", 0, "the highest learning `RATE`")
	flags.IntVar(&t.MaxLength, "max-length", 0, "train on up to `N` tokens of a text (default 512, or 1024 to chat)")
	flags.Var(optional[float64]{&t.HeldOut}, "hold-out", "score this `SHARE` of the rows, or with 0 train on them all")
	flags.Int64Var(&t.Seed, "seed", 0, "`N` decides the held-out rows, their order, new weights and dropout")
	flags.BoolVar(&t.Full, "full", false, "train all the weights (the default, except for a chat model)")
	flags.BoolVar(&c.adapts, "lora", false, "train a LoRA adapter, and freeze the rest (the default for a chat model)")
	flags.IntVar(&c.lora.Rank, "lora-rank", 0, "the adapter's `RANK` (default 8)")
	flags.Float64Var(&c.lora.Alpha, "lora-alpha", 0, "the adapter's `ALPHA` (default twice the rank)")
	flags.Float64Var(&c.lora.Dropout, "lora-dropout", 0, "the `SHARE` of the adapter's inputs that is dropped")
	flags.StringSliceVar(&c.lora.Targets, "lora-targets", nil, "adapt only the linear layers with these `NAMES`")
	flags.BoolVar(&c.json, "json", false, "print the settings, the scores and the losses as JSON")
	c.engine.addTo(cmd)
	return cmd
}

func (c *tuneCommand) check(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("want no arguments, got %.60q: use --model and --data", args[0])
	}
	if c.data == "" || c.tuning.Folder == "" {
		return errors.New("want a file of rows and a folder to write, as in --data rows.csv -o tuned")
	}
	for _, name := range []string{"epochs", "batch", "rate", "max-length", "lora-rank", "lora-alpha"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "0" { // which in Go asks for the default
			return fmt.Errorf("--%s is 0: want more, or leave it out", name)
		}
	}
	for _, name := range []string{"lora-rank", "lora-alpha", "lora-dropout", "lora-targets"} {
		c.adapts = c.adapts || cmd.Flag(name).Changed
	}
	if c.adapts {
		c.tuning.LoRA = &c.lora
	} else if cmd.Flag("lora").Changed {
		c.tuning.Full = true
	}
	return c.tuning.Validate()
}

func (c *tuneCommand) run(cmd *cobra.Command, _ []string) (err error) {
	c.tuning.Examples, err = c.read(cmd.Context())
	if err != nil {
		return err
	}
	bars := &downloadBars{cmd: cmd}
	defer bars.finish()
	c.tuning.Note = func(note string) {
		bars.finish()
		fmt.Fprintln(cmd.ErrOrStderr(), describe.Printable(note))
	}
	c.tuning.Progress = (&stepPrinter{w: cmd.ErrOrStderr()}).report
	options := []task.Option{task.WithModelOptions(c.engine.options()...), task.WithProgress(bars.report)}
	result, err := task.Tune(cmd.Context(), c.tuning, options...)
	switch {
	case err != nil || result == nil: // under MPI, only the first rank has one
		return err
	case c.json:
		return printJSON(cmd.OutOrStdout(), result)
	}
	return c.print(cmd.OutOrStdout(), result)
}

func (c *tuneCommand) read(ctx context.Context) ([]task.Example, error) {
	file, err := os.Open(c.data)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	examples, err := unlessCancelled(ctx, func() ([]task.Example, error) {
		return task.ReadExamples(file, c.data, c.columns)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.data, err)
	}
	return examples, nil
}

func (c *tuneCommand) print(w io.Writer, result *task.TuningResult) error {
	if result.Before != nil {
		t := newTable(w)
		t.row(fmt.Sprint(result.HeldOut, " held-out rows"), "accuracy", "loss")
		for i, score := range []*task.TuningScore{result.Before, result.After} {
			accuracy, loss := fmt.Sprintf("%.1f%%", 100*score.Accuracy), fmt.Sprintf("%.4f", score.Loss)
			t.row([]string{"before", "after"}[i], accuracy, loss)
		}
		if err := t.Flush(); err != nil {
			return err
		}
	}
	use := map[string]string{"classifier": "classify", "embedder": "embed", "chat model": "generate"}[result.Job]
	dir := describe.Printable(c.tuning.Folder)
	plot := filepath.Join(dir, "loss.svg")
	if strings.Contains(dir, " ") {
		dir = `"` + dir + `"`
	}
	_, err := fmt.Fprintf(w, "The loss is plotted in %s. Try: skiff %s --model %s TEXT\n", plot, use, dir)
	return err
}

// stepPrinter prints a line now and then, and no bar, so that a log of a long run can be read.
type stepPrinter struct {
	w io.Writer
	// first is the step after which the clock was started. It is slow, since it compiles.
	first          int
	begun, printed time.Time
	// sum and count are of the losses since the last line.
	sum, count float64
}

func (p *stepPrinter) report(progress task.TuningProgress) {
	const interval = 5 * time.Second
	p.sum += progress.Loss
	p.count++
	if p.first == 0 {
		p.first, p.begun = progress.Step, time.Now()
	}
	if time.Since(p.printed) < interval && progress.Step < progress.Steps {
		return
	}
	line := fmt.Sprintf("step %d of %d: loss %.4f", progress.Step, progress.Steps, p.sum/p.count)
	if timed, left := progress.Step-p.first, progress.Steps-progress.Step; timed > 0 && left > 0 {
		each := time.Since(p.begun) / time.Duration(timed)
		line += fmt.Sprintf(", about %v left", (each * time.Duration(left)).Round(time.Second))
	}
	fmt.Fprintln(p.w, line)
	p.printed, p.sum, p.count = time.Now(), 0, 0
}
