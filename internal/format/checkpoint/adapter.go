package checkpoint

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
)

const (
	// AdapterWeights is the file beside an [Adapter] that holds its weights.
	AdapterWeights = "adapter_model.safetensors"
	// AdapterPrefix comes before the name that each of those has in its model.
	AdapterPrefix = "base_model.model"
	// LowRankA and LowRankB end the names of the two factors of a module's change.
	LowRankA, LowRankB = ".lora_A.weight", ".lora_B.weight"
)

// AdapterConfig is PEFT's LoraConfig.
type AdapterConfig struct {
	Kind     string `json:"peft_type"`
	Task     string `json:"task_type,omitempty"`
	Base     string `json:"base_model_name_or_path"`
	Revision string `json:"revision,omitempty"`

	Rank    int     `json:"r"`
	Alpha   float64 `json:"lora_alpha"`
	Dropout float64 `json:"lora_dropout"`
	// RankStabilised divides Alpha by the root of the rank, and not by the rank.
	RankStabilised bool `json:"use_rslora"`
	InputsFirst    bool `json:"fan_in_fan_out"`
	// Targets is a list of names or a pattern. The weights show what it matched.
	Targets any `json:"target_modules"`
	// Whole are the modules whose own weights the adapter replaces.
	Whole []string `json:"modules_to_save"`
}

// Scale returns what multiplies the product of the factors, for a module with some rank.
func (c AdapterConfig) Scale(rank int) float64 {
	if c.RankStabilised {
		return c.Alpha / math.Sqrt(float64(rank))
	}
	return c.Alpha / float64(rank)
}

// otherMethods are the settings with which an adapter is more than a sum, or with which PEFT changes the base.
var otherMethods = []string{
	"use_dora", "use_qalora", "use_bdlora", "lora_bias", "alpha_pattern", "layer_replication", "megatron_config",
	"trainable_token_indices", "target_parameters", "alora_invocation_tokens", "arrow_config",
}

// harmlessStarts are the values of init_lora_weights that leave the base's weights alone.
var harmlessStarts = []string{"", "null", "true", "false", `"gaussian"`, `"eva"`, `"orthogonal"`}

// ParseAdapterConfig refuses the settings that would give another result than PEFT's.
func ParseAdapterConfig(data []byte) (AdapterConfig, error) {
	c := AdapterConfig{Rank: 8, Alpha: 8}
	var all map[string]json.RawMessage
	if err := json.Unmarshal(data, &all); err != nil {
		return c, fmt.Errorf("%s: %w", Adapter, err)
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("%s: %w", Adapter, err)
	}
	if !strings.EqualFold(c.Kind, "LORA") {
		return c, refuseAdapter(fmt.Sprintf("the peft_type %.40q", c.Kind))
	}
	for _, key := range otherMethods {
		stated := strings.Join(strings.Fields(string(all[key])), "")
		if !slices.Contains([]string{"", "null", "false", "{}", "[]"}, stated) {
			return c, refuseAdapter(key)
		}
	}
	if start := string(all["init_lora_weights"]); !slices.Contains(harmlessStarts, start) {
		return c, refuseAdapter(fmt.Sprintf("init_lora_weights = %.40s", start))
	}
	return c, nil
}

func refuseAdapter(what string) error {
	return unsupported(fmt.Sprintf("%s: %s is not supported, but only plain LoRA: "+
		"merge the adapter with PEFT's merge_and_unload, and save the result to a new folder", Adapter, what))
}

// OpenAdapter reads the settings and the header of the adapter in a folder. Its weights lose their prefix.
func OpenAdapter(folder *format.Folder) (AdapterConfig, *Tensors, error) {
	data, err := ReadJSON(folder, Adapter)
	if err != nil {
		return AdapterConfig{}, nil, err
	}
	config, err := ParseAdapterConfig(data)
	if err != nil {
		return config, nil, err
	}
	if !exists(folder, AdapterWeights) {
		return config, nil, fmt.Errorf("found no %s beside %s. Weights in adapter_model.bin are a pickle, which "+
			"only Python reads: load the adapter with PEFT, and save_pretrained writes safetensors",
			AdapterWeights, Adapter)
	}
	return config, openFiles(folder, []string{AdapterWeights}, AdapterPrefix), nil
}

// Dims returns those of a weight that is there.
func (w *Tensors) Dims(name string) []int { return w.stored[name].Shape }
