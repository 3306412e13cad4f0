package models_test

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/models"
)

func TestImageModelsNameWhatTheyRefuse(t *testing.T) {
	const stageless = `"model_type": "resnet", "depths": [], "hidden_sizes": []`
	for config, want := range map[string]string{
		`"architecture": "vit_base_patch8_224"`:                               `"vit_base_patch8_224" is not supported`,
		`"architecture": "convnext_atto_ols"`:                                 "convnext_atto_ols",
		`"architecture": "resnet18", "global_pool": "max"`:                    "global_pool",
		`"architecture": "resnet18", "model_args": {"output_stride": 8}`:      "output_stride",
		`"model_type": "detr", "backbone_config": {` + stageless + "}":        "the length of depths",
		`"model_type": "dinov2", "image_size": [28, 56]`:                      "a square of patches",
		`"model_type": "clip", "text_config": {"hidden_act": "mish"}`:         "hidden_act",
		`"model_type": "siglip", "vision_config": {"vision_use_head": false}`: "vision_use_head",
	} {
		if err := models.Check([]byte("{" + config + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
}
