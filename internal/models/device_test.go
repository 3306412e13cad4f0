package models_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/skiff/skiff/device"
	_ "github.com/skiff/skiff/gpu"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// smallSizes are read by most architectures, under one name or another.
const smallSizes = `"vocab_size": 40, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2,
	"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 160, "hidden_dim": 24`

const (
	smallHalves = `"encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2,
		"encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "d_model": 16`
	smallResNet = `"embedding_size": 4, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]`
	smallRTDETR = smallHalves + `, "encoder_hidden_dim": 16, "encoder_in_channels": [16, 24, 32], "num_queries": 4,
		"decoder_in_channels": [16, 16, 16],
		"backbone_config": {"model_type": "rt_detr_resnet", "out_indices": [2, 3, 4], ` + smallResNet + "}"
	hybrid = `"head_dim": 8, "layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 4,
		"linear_value_head_dim": 4, "linear_num_key_heads": 2, "linear_num_value_heads": 2`
	smallTowers = `"text_config": {` + smallSizes + `}, "vision_config": {` + smallSizes + `, "image_size": 32}`
)

// moreSettings are those that an architecture needs beside smallSizes.
var moreSettings = map[string]string{
	"bart": smallHalves, "whisper": smallHalves + `, "max_source_positions": 20`, "t5": `"d_ff": 8, "d_kv": 8`,
	"deberta-v2":  `"relative_attention": true, "pos_att_type": "p2c|c2p", "position_buckets": 8`,
	"modernbert":  `"local_attention": 8, "global_attn_every_n_layers": 2`,
	"gemma3_text": `"head_dim": 8`, "qwen3": `"head_dim": 8`,
	"qwen3_moe":    `"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8`,
	"lfm2":         `"layer_types": ["conv", "full_attention"]`,
	"qwen3_5_text": hybrid,
	"clip":         smallTowers, "siglip": smallTowers,
	"gemma3":  `"text_config": {` + smallSizes + `, "head_dim": 8}`,
	"qwen3_5": `"text_config": {` + smallSizes + "," + hybrid + "}",
	"detr": smallHalves + `, "use_timm_backbone": false,
		"backbone_config": {"model_type": "resnet", ` + smallResNet + "}",
	"rt_detr": smallRTDETR, "rt_detr_v2": smallRTDETR, "timm_wrapper": `"architecture": "mobilenetv3_small_050"`,
	"resnet": smallResNet,
}

func TestEveryArchitectureStaysOnTheDevice(t *testing.T) {
	place, err := device.ParsePlace(testenv.GPU(t))
	if err != nil {
		t.Fatal(err)
	}
	config := parity.Config(t, place, 1)
	for _, modelType := range models.Types() {
		t.Run(modelType, func(t *testing.T) {
			model := models.Seeded(smallConfig(modelType))
			graphs := map[string]*format.Model{"own": model}
			maps.Copy(graphs, model.Variants)
			for name, variant := range graphs {
				plan, err := exec.NewPlan(compile.Optimize(variant.Graph, config), config)
				if err != nil {
					t.Fatal(err)
				}
				steps := slices.DeleteFunc(plan.Steps(), func(s exec.Step) bool { return !s.Fallback })
				for _, step := range steps[:min(len(steps), 3)] {
					t.Errorf("in the %s graph, %s of %s runs on the host", name, step.Op, step.Origin)
				}
				plan.Close()
			}
		})
	}
}

func smallConfig(modelType string) string {
	config := fmt.Sprintf(`{"model_type": %q, %s`, modelType, smallSizes)
	if more := moreSettings[modelType]; more != "" {
		config += ", " + more
	}
	return config + "}"
}

func TestEncodersOnTheDeviceGiveTheCPUsStates(t *testing.T) {
	place, err := device.ParsePlace(testenv.GPU(t))
	if err != nil {
		t.Fatal(err)
	}
	inputs := packed(slices.Repeat([]int64{4, 8, 15, 16, 23}, 30), []int64{7}, []int64{3, 2, 9})
	for _, modelType := range []string{"modernbert", "mpnet"} {
		model := models.Seeded(smallConfig(modelType)).Variants[format.Packed]
		got, want := runOn(t, place, model, inputs)["last_hidden_state"], run(t, model, inputs)["last_hidden_state"]
		testenv.Near(t, modelType, tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-4)
	}
}
