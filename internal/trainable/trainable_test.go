package trainable_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func sure[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var texts = []trainable.Text{
	{IDs: []int64{5, 9, 200, 31, 7}, Wanted: []int{3, 4}},
	{IDs: []int64{77}, Wanted: []int{0}},
	{IDs: []int64{1, 2, 3}, Wanted: []int{2}},
}

func open(t *testing.T, model string, tuning format.Tuning) (*trainable.Network, *nn.Module) {
	ex := sure(expr.NewExecutor(expr.LazyFull))
	t.Cleanup(func() { _ = ex.Close() })
	m := nn.NewModule(ex, 1)
	network := sure(trainable.Open(sure(engine.FromPath(model)), m, tuning))
	check(network.Set(texts))
	return network, m
}

// train checks that some steps lower a loss.
func train(t *testing.T, network *trainable.Network, m *nn.Module, labels ...int64) {
	loss := func() *expr.Var { return nn.CrossEntropy(network.Output(), expr.Const(tensor.Of(labels, len(labels)))) }
	options := optim.TrainerOptions{Optimizer: optim.Adam{}, Rate: optim.Constant(0.01)}
	trainer := sure(optim.NewTrainer(m, loss, options))
	before := tensor.Data[float32](sure(loss().Eval(t.Context())))[0]
	for range 8 {
		sure(trainer.Step(t.Context()))
	}
	if after := tensor.Data[float32](sure(loss().Eval(t.Context())))[0]; !(after < before*0.9) {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}

// runAlone gives what the network should, from a model that takes one text at a time.
func runAlone(t *testing.T, name string, job format.Job) *tensor.Tensor {
	site, _, err := locate.With(t.Context(), name, []func(*locate.Settings){})
	check(err)
	model := sure(site.Load(t.Context(), nil))
	defer model.Close()
	var rows []float32
	width := 0
	for _, text := range texts {
		inputs := map[string]*tensor.Tensor{"input_ids": tensor.Of(text.IDs, 1, len(text.IDs))}
		logits := sure(model.Run(t.Context(), inputs))["logits"]
		width = logits.Shape().At(logits.Shape().Rank() - 1)
		wanted := text.Wanted
		if job == format.Classifying {
			wanted = []int{0}
		}
		for _, row := range wanted {
			rows = append(rows, tensor.Data[float32](logits)[row*width:][:width]...)
		}
	}
	return tensor.Of(rows, len(rows)/width, width)
}

func save(t *testing.T, configName string, config []byte, weightsName string, weights *tensorfile.File) string {
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, configName), config, 0o600))
	check(tensorfile.Write(filepath.Join(dir, weightsName), weights))
	return dir
}

func saveWhole(t *testing.T, c *trainable.Checkpoint) string {
	return save(t, checkpoint.Config, c.Config(), checkpoint.Weights, sure(c.Weights(t.Context())))
}

func saveAdapter(t *testing.T, network *trainable.Network, base string) string {
	config, weights, err := network.Adapter(t.Context(), base, "")
	check(err)
	return save(t, checkpoint.Adapter, config, checkpoint.AdapterWeights, weights)
}

func TestWhatIsSavedIsWhatWasTrained(t *testing.T) {
	lora := &format.LoRA{Rank: 3, Alpha: 6, Dropout: 0.1}
	labels := []string{"a", "b"}
	llama := decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16", "tie_word_embeddings": true})
	for name, c := range map[string]struct {
		model  string
		tuning format.Tuning
	}{
		"a whole Llama":          {llama, format.Tuning{Job: format.Answering}},
		"a Llama with LoRA":      {llama, format.Tuning{Job: format.Answering, LoRA: lora}},
		"a GPT-2 with LoRA":      {decodertest.RandomGPT2(t, nil), format.Tuning{Job: format.Answering, LoRA: lora}},
		"a new classifier":       {llama, format.Tuning{Job: format.Classifying, Labels: labels}},
		"a classifier with LoRA": {llama, format.Tuning{Job: format.Classifying, Labels: labels, LoRA: lora}},
	} {
		t.Run(name, func(t *testing.T) {
			network, m := open(t, c.model, c.tuning)
			if c.tuning.Job == format.Classifying {
				train(t, network, m, 1, 0, 1)
			} else {
				got := sure(network.Output().Eval(t.Context()))
				testenv.Near(t, "at first", got, runAlone(t, c.model, c.tuning.Job), 1e-5)
				train(t, network, m, 4, 8, 15, 16)
			}
			want := sure(network.Output().Eval(t.Context()))
			testenv.Near(t, "the checkpoint", runAlone(t, saveWhole(t, network.Checkpoint), c.tuning.Job), want, 1e-4)
			if c.tuning.LoRA == nil {
				return
			}
			adapter := saveAdapter(t, network, c.model)
			if c.tuning.Job == format.Classifying {
				check(os.WriteFile(filepath.Join(adapter, checkpoint.Config), network.Config(), 0o600))
			}
			testenv.Near(t, "the adapter", runAlone(t, adapter, c.tuning.Job), want, 1e-4)
			site, _, err := locate.With(t.Context(), adapter, []func(*locate.Settings){})
			check(err)
			merged := saveWhole(t, sure(trainable.Read(sure(site.Source(t.Context())))))
			testenv.Near(t, "the adapter, merged later", runAlone(t, merged, c.tuning.Job), want, 1e-4)
		})
	}
}

func TestQuantisedWeightsGiveTheGradientsOfTheirFloats(t *testing.T) {
	file := gguftest.Decoder(t, decodertest.Random(t, decodertest.Settings{"hidden_size": 64})).SeedBlocks(quant.Q8_0)
	gradients := func(model string) (all []*tensor.Tensor) {
		network, m := open(t, model, format.Tuning{Job: format.Answering, LoRA: &format.LoRA{Rank: 2, Alpha: 2}})
		loss := nn.CrossEntropy(network.Output(), expr.Ints(4, 8, 15, 16))
		// A's gradient is zero.
		isA := func(v *expr.Var) bool { return strings.HasSuffix(v.Name(), checkpoint.LowRankA) }
		return sure(expr.Eval(t.Context(), sure(expr.Grad(loss, slices.DeleteFunc(m.Params(), isA)...))...))
	}
	want := gradients(file.Decoded().Save(t))
	for i, got := range gradients(file.Save(t)) {
		var dot, own, other float64
		for j, x := range tensor.Data[float32](got) {
			y := tensor.Data[float32](want[i])[j]
			dot, own, other = dot+float64(x*y), own+float64(x*x), other+float64(y*y)
		}
		// The forward products take inputs of 8 bits.
		if cosine := dot / math.Sqrt(own*other); !(cosine > 0.99) {
			t.Errorf("gradient %d has a cosine of %v", i, cosine)
		}
	}
}

func TestDropoutIsOnlyInTraining(t *testing.T) {
	for probability, differs := range map[float64]bool{0: false, 0.3: true} {
		settings := decodertest.Settings{"attn_pdrop": probability, "embd_pdrop": 0, "resid_pdrop": 0}
		network, m := open(t, decodertest.RandomGPT2(t, settings), format.Tuning{Job: format.Answering})
		var once, again *expr.Var
		m.Training(func() { once, again = network.Output(), network.Output() })
		results := sure(expr.Eval(t.Context(), network.Output(), once, again))
		equal := func(i, j int) bool { return slices.Equal(results[i].Bytes(), results[j].Bytes()) }
		if equal(0, 1) == differs || equal(1, 2) == differs {
			t.Errorf("with a dropout of %v, training equals evaluation: %v, and itself: %v",
				probability, equal(0, 1), equal(1, 2))
		}
	}
}

func TestAdaptersThatDoNotFitAreRefused(t *testing.T) {
	base := decodertest.Random(t, nil)
	network, _ := open(t, base, format.Tuning{Job: format.Answering, LoRA: &format.LoRA{Rank: 2, Alpha: 2}})
	load := func(adapter string) error {
		site, _, err := locate.With(t.Context(), adapter, []func(*locate.Settings){})
		if err == nil {
			_, err = site.Load(t.Context(), nil)
		}
		return err
	}
	withSetting := func(setting string) string {
		dir := saveAdapter(t, network, base)
		path := filepath.Join(dir, checkpoint.Adapter)
		changed := strings.Replace(string(sure(os.ReadFile(path))), "{", "{"+setting+",", 1)
		check(os.WriteFile(path, []byte(changed), 0o600))
		return dir
	}
	wider := decodertest.Random(t, decodertest.Settings{"hidden_size": 64})
	for want, adapter := range map[string]string{
		"trained on another":      saveAdapter(t, network, wider),
		"has no place for":        saveAdapter(t, network, decodertest.RandomGPT2(t, nil)),
		"base_model_name_or_path": saveAdapter(t, network, filepath.Join(base, "gone")),
		"use_dora":                withSetting(`"use_dora": true`),
		"pissa":                   withSetting(`"init_lora_weights": "pissa"`),
	} {
		if err := load(adapter); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	m := nn.NewModule(sure(expr.NewExecutor(expr.LazyFull, skiff.WithThreads(1))), 1)
	tuning := format.Tuning{Job: format.Answering, LoRA: &format.LoRA{Rank: 2, Targets: []string{"q_proj", "query"}}}
	_, err := trainable.Open(sure(engine.FromPath(base)), m, tuning)
	if err == nil || !strings.Contains(err.Error(), `"query"`) {
		t.Errorf("with an unknown target: %v", err)
	}
	file := gguftest.Decoder(t, base).Save(t)
	_, err = trainable.Open(sure(engine.FromPath(file)), m, format.Tuning{Job: format.Answering})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a whole GGUF file: %v", err)
	}
}

func FuzzAdapterConfig(f *testing.F) {
	f.Add([]byte(`{"peft_type": "LORA", "r": 4, "lora_alpha": 8, "target_modules": ["q_proj"], "alpha_pattern": { }}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if config, err := checkpoint.ParseAdapterConfig(data); err == nil && math.IsNaN(config.Scale(1)) {
			t.Errorf("the scale is NaN")
		}
	})
}
