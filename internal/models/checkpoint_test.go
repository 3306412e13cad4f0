package models_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/internal/ops"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type tensors = map[string]*tensor.Tensor

var review = tensor.Of([]int64{2, tiny.Good, tiny.Good, tiny.Bad}, 1, 4)

func praise(lead, tokens float64) *tensor.Tensor {
	return tensor.Of([]float32{0, float32(tiny.Praise(lead, tokens))}, 1, 2)
}

func mustLoad(t *testing.T, path string, options ...skiff.Option) *skiff.Model {
	t.Helper()
	model, err := skiff.Load(path, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = model.Close() })
	return model
}

func mustRun(t *testing.T, model *skiff.Model, inputs tensors) tensors {
	t.Helper()
	outputs, err := model.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func portNames(ports []skiff.Port) (names []string) {
	for _, p := range ports {
		names = append(names, p.Name)
	}
	return names
}

// resaved returns Critic's weights after a change to each, which may drop it.
func resaved(change func(name string, w *tensor.Tensor) (string, *tensor.Tensor)) string {
	changed := tiny.Weights{}
	for name, w := range tiny.CriticWeights() {
		name, w = change(name, w)
		if w != nil {
			changed[name] = w
		}
	}
	return changed.File()
}

func renamed(pairs ...string) tiny.Files {
	return tiny.Files{checkpoint.Weights: resaved(func(name string, w *tensor.Tensor) (string, *tensor.Tensor) {
		return strings.NewReplacer(pairs...).Replace(name), w
	})}
}

func retyped(dtype tensor.DType) tiny.Files {
	return tiny.Files{checkpoint.Weights: resaved(func(name string, w *tensor.Tensor) (string, *tensor.Tensor) {
		array := graph.FromTensor(w)
		return name, ops.Filled(dtype, graph.Values[float64](&array), array.Dims...).Data.Tensor()
	})}
}

func sharded() tiny.Files {
	shards, index := map[string]tiny.Weights{"a.safetensors": {}, "b.safetensors": {}}, map[string]string{}
	for name, w := range tiny.CriticWeights() {
		index[name] = "a.safetensors"
		if strings.HasSuffix(name, "bias") {
			index[name] = "b.safetensors"
		}
		shards[index[name]][name] = w
	}
	text, _ := json.Marshal(map[string]any{"weight_map": index})
	return tiny.Files{
		checkpoint.Weights: "", checkpoint.Index: string(text),
		"a.safetensors": shards["a.safetensors"].File(), "b.safetensors": shards["b.safetensors"].File(),
	}
}

func TestEveryWayOfSavingLoads(t *testing.T) {
	marked := sharded()
	marked[checkpoint.Index] = "\ufeff" + marked[checkpoint.Index]
	for name, c := range map[string]struct {
		changes tiny.Files
		file    string
	}{
		"a folder":       {},
		"by its config":  {nil, checkpoint.Config},
		"by its weights": {nil, checkpoint.Weights},
		"other weights": {
			tiny.Files{checkpoint.Weights: "", "best.safetensors": tiny.CriticWeights().File()}, "best.safetensors",
		},
		"shards":         {sharded(), ""},
		"by a shard":     {sharded(), "b.safetensors"},
		"a BOM":          {tiny.Files{checkpoint.Config: "\ufeff" + tiny.CriticConfig("")}, ""},
		"an index's BOM": {marked, ""},
		"no prefix":      {renamed("bert.", ""), ""},
		"gamma and beta": {renamed("Norm.weight", "Norm.gamma", "Norm.bias", "Norm.beta"), ""},
		"float16":        {retyped(tensor.Float16), ""},
		"bfloat16":       {retyped(tensor.BFloat16), ""},
	} {
		t.Run(name, func(t *testing.T) {
			model := mustLoad(t, filepath.Join(tiny.Critic().Folder(t, c.changes), c.file))
			testenv.Near(t, "logits", mustRun(t, model, tensors{"input_ids": review})["logits"], praise(1, 4), 1e-5)
		})
	}
	model, err := skiff.LoadFS(os.DirFS(tiny.Critic().Folder(t, sharded())), ".")
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	testenv.Near(t, "from an fs.FS", mustRun(t, model, tensors{"input_ids": review})["logits"], praise(1, 4), 1e-5)
}

func TestOnePlanServesWithAndWithoutAMask(t *testing.T) {
	// Only a file that is over a megabyte is read again.
	weights := tiny.CriticWeights()
	words := tensor.Data[float32](weights["bert.embeddings.word_embeddings.weight"])
	words = append(words, make([]float32, 1<<19-14)...)
	weights["bert.embeddings.word_embeddings.weight"] = tensor.Of(words, 1<<18, 2)
	config := tiny.CriticConfig(`, "vocab_size": 262144`)
	dir := tiny.Critic().Folder(t, tiny.Files{checkpoint.Config: config, checkpoint.Weights: weights.File()})
	model := mustLoad(t, dir)
	if err := os.Remove(filepath.Join(dir, checkpoint.Weights)); err != nil {
		t.Fatal(err)
	}
	wantNames := []string{"input_ids", "attention_mask", "token_type_ids"}
	if got := model.Inputs(); !slices.Equal(portNames(got), wantNames) || got[0].Optional || !got[1].Optional {
		t.Errorf("the inputs are %v", got)
	}
	for _, c := range []struct {
		inputs tensors
		want   *tensor.Tensor
	}{
		{tensors{"input_ids": tensor.Of([]int64{2, tiny.Bad}, 1, 2)}, praise(-1, 2)},
		{tensors{"input_ids": review, "attention_mask": tensor.Of([]int64{1, 1, 1, 0}, 1, 4)}, praise(2, 3)},
		{tensors{"input_ids": review}, praise(1, 4)},
		{tensors{"input_ids": tensor.Of([]int64{2, 1, tiny.Good}, 1, 3)}, praise(1, 3)},
	} {
		testenv.Near(t, "logits", mustRun(t, model, c.inputs)["logits"], c.want, 1e-5)
	}
	allPadding := tensors{"input_ids": review, "attention_mask": tensor.Zeros(tensor.Int64, 1, 4)}
	hidden := mustRun(t, model, allPadding)["logits"]
	if math.IsNaN(float64(tensor.Data[float32](hidden)[1])) {
		t.Errorf("a row of padding gives %v", hidden)
	}
}

func TestExpressionsCallAndTuneACheckpoint(t *testing.T) {
	model := mustLoad(t, tiny.Critic().Folder(t, nil))
	ex, err := expr.NewExecutor(expr.Eager)
	if err != nil {
		t.Fatal(err)
	}
	defer ex.Close()
	tunable, err := ex.Tune(model, func(w expr.Weight) bool { return w.Name == "bert.pooler.dense.weight" })
	if err != nil {
		t.Fatal(err)
	}
	inputs := map[string]*expr.Var{"input_ids": expr.Const(review)}
	results := map[string]map[string]*expr.Var{"called": expr.Call(model, inputs), "tuned": tunable.Call(inputs)}
	for name, outputs := range results {
		got, err := outputs["logits"].Eval(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		testenv.Near(t, name, got, praise(1, 4), 1e-5)
	}
}

func TestAPreTrainedModelGivesItsStates(t *testing.T) {
	for want, changes := range map[string]tiny.Files{
		"last_hidden_state pooler_output": {},
		"last_hidden_state":               renamed("pooler", "cls"),
	} {
		changes[checkpoint.Config] = tiny.CriticConfig(`, "architectures": ["BertForMaskedLM"]`)
		if got := portNames(mustLoad(t, tiny.Critic().Folder(t, changes)).Outputs()); strings.Join(got, " ") != want {
			t.Errorf("the outputs are %q, want %s", got, want)
		}
	}
}

func TestHalvesStayNarrow(t *testing.T) {
	const wide = 1 << 19
	weights := tiny.CriticWeights()
	half := func(dims ...int) *tensor.Tensor { return tensor.Zeros(tensor.BFloat16, dims...) }
	weights["bert.embeddings.word_embeddings.weight"] = half(wide, 2)
	weights["classifier.weight"], weights["classifier.bias"] = half(wide, 2), half(wide)
	config := tiny.CriticConfig(`, "vocab_size": 524288, "id2label": null, "num_labels": 524288`)
	dir := tiny.Critic().Folder(t, tiny.Files{checkpoint.Config: config, checkpoint.Weights: weights.File()})
	model := mustLoad(t, dir)
	g, _, err := engine.Of(model).Compiled()
	if err != nil {
		t.Fatal(err)
	}
	var types []tensor.DType
	for v := range g.Users() {
		if v.Constant != nil && v.Size().Int() == 2*wide {
			types = append(types, v.DType)
		}
	}
	if !slices.Equal(types, []tensor.DType{tensor.BFloat16, tensor.BFloat16}) {
		t.Errorf("the table and the matrix are %v", types)
	}
}

func TestACheckpointComesBeforeItsExports(t *testing.T) {
	network := embedtest.Network("batch", "length")
	for name, c := range map[string]struct {
		changes tiny.Files
		output  string
	}{
		"both":       {tiny.Files{"onnx/model.onnx": network}, "logits"},
		"model.onnx": {tiny.Files{"model.onnx": network}, "last_hidden_state"},
		"no weights": {tiny.Files{"onnx/model.onnx": network, checkpoint.Weights: ""}, "last_hidden_state"},
		"architecture": {
			tiny.Files{"onnx/model.onnx": network, checkpoint.Config: `{"model_type": "albert"}`},
			"last_hidden_state",
		},
		"setting": {
			tiny.Files{"onnx/model.onnx": network, checkpoint.Config: tiny.CriticConfig(`, "hidden_act": "mish"`)},
			"last_hidden_state",
		},
	} {
		if got := mustLoad(t, tiny.Critic().Folder(t, c.changes)).Outputs()[0].Name; got != c.output {
			t.Errorf("%s: the output is %s, want %s", name, got, c.output)
		}
	}
}

func configured(more string) tiny.Files {
	return tiny.Files{checkpoint.Config: tiny.CriticConfig(", " + more)}
}

func TestRefusalsSayHowToExport(t *testing.T) {
	for want, changes := range map[string]tiny.Files{
		`architecture "albert"`:                    configured(`"model_type": "albert"`),
		`position_embedding_type = "relative_key"`: configured(`"position_embedding_type": "relative_key"`),
		`hidden_act = "mish"`:                      configured(`"hidden_act": "mish"`),
		"pruned_heads":                             configured(`"pruned_heads": {"0": [0]}`),
	} {
		dir := tiny.Critic().Folder(t, changes)
		_, err := skiff.Load(dir)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) ||
			!strings.Contains(err.Error(), "--task text-classification") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestAdviceKeepsTheSettings(t *testing.T) {
	const export = "optimum-cli export onnx --model %s --library-name transformers --task feature-extraction %s"
	refusal := models.Check([]byte(`{"model_type": "albert", "architectures": ["AlbertForMaskedLM"]}`))
	check := func(got error, want string) {
		t.Helper()
		if !strings.Contains(got.Error(), want) {
			t.Errorf("got %v, want %s in it", got, want)
		}
	}
	const fetch = " && hf download org/name --include '*.json' --local-dir OUT`"
	check(models.Advise(refusal, "org/name"), fmt.Sprintf(export, "org/name", "OUT")+fetch)
	inside := "'" + filepath.Join("my model", "onnx") + "'"
	check(models.AdviseInFolder(refusal, "my model"), fmt.Sprintf(export, "'my model'", inside))
}

func TestNoAdviceWhereAnExportWouldNotServe(t *testing.T) {
	llama := func(more string) tiny.Files {
		return tiny.Files{checkpoint.Config: `{"model_type": "llama", ` + more + "}"}
	}
	for want, changes := range map[string]tiny.Files{
		`architecture "jina_bert"`:      configured(`"model_type": "jina_bert"`),
		`architecture "albert"`:         configured(`"model_type": "albert", "auto_map": {}`),
		`class "BertForMultipleChoice"`: configured(`"architectures": ["BertForMultipleChoice"]`),
		"is_decoder = true":             configured(`"is_decoder": true`),
		"is_causal = true":              configured(`"is_causal": true`),
		"quantization_config":           configured(`"quantization_config": {}`),
		"per_layer_config":              configured(`"per_layer_config": {}`),
		"transformers_weights":          configured(`"transformers_weights": "best.safetensors"`),
		"no model_type":                 {checkpoint.Config: `{"hidden_size": 8}`},
		"int8":                          retyped(tensor.Int8),
		"adapter_config.json":           {checkpoint.Adapter: "{}"},
		"is_causal = false":             llama(`"is_causal": false`),
		"sliding_window = 4":            llama(`"sliding_window": 4`),
		"attention_chunk_size = 4":      llama(`"attention_chunk_size": 4`),
		"rope_parameters":               llama(`"rope_parameters": {"full_attention": {"rope_theta": 5}}`),
		`rope_type "dynamic"`:           llama(`"rope_scaling": {}, "rope_parameters": {"rope_type": "dynamic"}`),
	} {
		_, err := skiff.Load(tiny.Critic().Folder(t, changes))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "optimum-cli") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestBrokenCheckpointsNameTheCause(t *testing.T) {
	lostShard, whole := sharded(), tiny.CriticWeights().File()
	lostShard["b.safetensors"] = ""
	const escapingIndex = `{"weight_map": {"w": "../w.safetensors"}}`
	for want, changes := range map[string]tiny.Files{
		"pytorch_model.bin":                       {checkpoint.Weights: "", "pytorch_model.bin": "PK"},
		"b.safetensors: file does not exist":      lostShard,
		"leaves the model's folder":               {checkpoint.Weights: "", checkpoint.Index: escapingIndex},
		"has no weight_map":                       {checkpoint.Weights: "", checkpoint.Index: `{}`},
		"truncated":                               {checkpoint.Weights: whole[:len(whole)-1]},
		"Git LFS":                                 {checkpoint.Weights: "version https://git-lfs.github.com/spec/v1\n"},
		"has 100000001 bytes, but the limit":      {checkpoint.Weights: "\x01\xe1\xf5\x05\x00\x00\x00\x00{}"},
		"not a safetensors file":                  {checkpoint.Weights: "some words"},
		`no weight "classifier.weight"`:           renamed("classifier", "score"),
		"config.json implies [9, 2]":              configured(`"vocab_size": 9`),
		"hidden_size is -1":                       configured(`"hidden_size": -1`),
		`num_hidden_layers is "many"`:             configured(`"num_hidden_layers": "many"`),
		"width of 2 does not divide into 3 heads": configured(`"num_attention_heads": 3`),
		"not a JSON object":                       {checkpoint.Config: "{"},
	} {
		if _, err := skiff.Load(tiny.Critic().Folder(t, changes)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}
