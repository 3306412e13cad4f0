// Command finetune makes a text classifier of all-MiniLM-L6-v2, by training its
// last layer with a new head, and exports the whole to ONNX.
//
//	go run ./examples/finetune --data examples/finetune/requests.tsv --out classifier.onnx
//
// Each line of the data is a label, a tab and a text. Every fifth is kept for a
// test. The lines of requests.tsv are made up, and model-labelled.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

const (
	repository = "Xenova/all-MiniLM-L6-v2"
	lastLayer  = "layer.5"
	width      = 384
	batchSize  = 8
	seed       = 1
)

type settings struct {
	data, out string
	epochs    int
}

func main() {
	log.SetFlags(0)
	var s settings
	flag.StringVar(&s.data, "data", "", "the `file` of labelled texts")
	flag.IntVar(&s.epochs, "epochs", 6, "passes over the data")
	flag.StringVar(&s.out, "out", "classifier.onnx", "the `file` to export to")
	flag.Parse()
	if flag.NArg() > 0 || s.data == "" || s.epochs < 1 || s.epochs > 1e6 {
		log.Print("want only flags, with --data, and from one to a million epochs")
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, s, os.Stdout); err != nil {
		log.Fatal("finetune: ", err)
	}
}

func run(ctx context.Context, s settings, results io.Writer) error {
	if _, err := os.Stat(filepath.Dir(s.out)); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	client, err := hub.New()
	if err != nil {
		return err
	}
	data, err := readData(ctx, client, s.data)
	if err != nil {
		return err
	}
	path, err := client.File(ctx, repository, "onnx/model.onnx")
	if err != nil {
		return err
	}
	base, err := skiff.Load(path)
	if err != nil {
		return err
	}
	defer base.Close()
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		return err
	}
	defer ex.Close()

	// The file numbers its matrices, so those are known by the nodes that read them.
	encoder, err := ex.Tune(base, func(w expr.Weight) bool {
		return w.Shape.Size() > 1 && strings.Contains(w.Name+" "+w.Node, lastLayer)
	})
	if err != nil {
		return err
	}
	m := nn.NewModule(ex, seed)
	m.Adopt(encoder.Params()...)
	head := nn.Sequential(nn.Dropout(m, 0.1), nn.Linear(m.Sub("head"), width, len(data.classes)))
	log.Printf("training %d weights of %s, and a head", len(encoder.Params()), lastLayer)

	ids := ex.Input(tensor.Int64, -1, -1).Named("input_ids")
	mask := ex.Input(tensor.Int64, -1, -1).Named("attention_mask")
	scores := func() *expr.Var { return head(embed(encoder, ids, mask)) }
	labels := ex.Input(tensor.Int64, -1)
	feeds := map[*expr.Var]*tensor.Tensor{ids: data.train.ids, mask: data.train.mask, labels: data.train.labels}
	batches, err := nn.NewBatches(feeds, batchSize, seed)
	if err != nil {
		return err
	}
	loss := func() *expr.Var { return nn.CrossEntropy(scores(), labels) }
	if err := train(ctx, m, loss, batches, s.epochs); err != nil {
		return err
	}

	classifier, err := expr.Compile([]*expr.Var{ids, mask}, []*expr.Var{scores().Named("scores")})
	if err != nil {
		return err
	}
	defer classifier.Close()
	if err := classifier.ExportONNX(s.out); err != nil {
		return err
	}
	right, err := countRight(ctx, classifier, data.test)
	if err == nil {
		fmt.Fprintf(results, "%d of %d test texts are right; wrote %s, whose scores are for %q\n",
			right, data.test.labels.Shape().At(0), s.out, data.classes)
	}
	return err
}

// embed returns the mean of each text's token vectors, without those of its padding.
func embed(encoder *expr.Tunable, ids, mask *expr.Var) *expr.Var {
	inputs := map[string]*expr.Var{"input_ids": ids, "attention_mask": mask, "token_type_ids": expr.FullLike(ids, 0)}
	tokens := encoder.Call(inputs)["last_hidden_state"]
	seen := expr.Unsqueeze(expr.Cast(mask, tensor.Float32), -1)
	total := expr.Sum(expr.Mul(tokens, seen), 1)
	return expr.Div(total, expr.Sum(seen, 1))
}

func train(ctx context.Context, m *nn.Module, loss func() *expr.Var, batches *nn.Batches, epochs int) error {
	steps := epochs * batches.PerEpoch()
	trainer, err := optim.NewTrainer(m, loss, optim.TrainerOptions{
		Optimizer: optim.AdamW{WeightDecay: 0.01},
		Rate:      optim.Warmup(steps/10, optim.Cosine(5e-4, 0, steps-steps/10)),
		ClipNorm:  1,
		Batches:   batches,
	})
	if err != nil {
		return err
	}
	for epoch := range epochs {
		total := 0.0
		for range batches.PerEpoch() {
			loss, err := trainer.Step(ctx)
			if err != nil {
				return err
			}
			total += loss
		}
		log.Printf("epoch %d/%d  loss %.4f", epoch+1, epochs, total/float64(batches.PerEpoch()))
	}
	return nil
}

func countRight(ctx context.Context, classifier *skiff.Model, test set) (right int64, err error) {
	rows := test.labels.Shape().At(0)
	for from := 0; from < rows; from += batchSize {
		to := min(from+batchSize, rows)
		part := func(t *tensor.Tensor) *expr.Var { return expr.Const(t.Slice(from, to)) }
		inputs := map[string]*expr.Var{"input_ids": part(test.ids), "attention_mask": part(test.mask)}
		scores := expr.Call(classifier, inputs)["scores"]
		isRight := expr.Equal(expr.ArgMax(scores, 1), part(test.labels))
		count, err := expr.Sum(isRight).Eval(ctx)
		if err != nil {
			return 0, err
		}
		right += tensor.Data[int64](count)[0]
	}
	return right, nil
}
