package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/tokenizer"
)

// isTwoTowers reports whether a model_type is CLIP's or SigLIP's, with both its towers.
func isTwoTowers(modelType string) bool { return modelType == "clip" || modelType == "siglip" }

// isTextTower reports whether a model_type is one of those, or its text tower alone.
func isTextTower(modelType string) bool {
	return isTwoTowers(strings.TrimSuffix(modelType, "_text_model"))
}

// textTower is how the text half of CLIP or SigLIP differs from other embedders.
type textTower struct {
	// length, unless it is 0, is the number of tokens that every text is filled to. SigLIP was trained
	// so, with no mask, and gives poor vectors otherwise.
	length  int
	padding int64
}

// readTower adjusts the embedder if the model is such a tower, or has one.
func (e *Embedder) readTower(files *settingsReader) error {
	modelType := files.modelType()
	if !isTextTower(modelType) {
		return nil
	}
	type sizes struct {
		Positions float64 `json:"max_position_embeddings"`
	}
	var config struct {
		sizes
		Text sizes `json:"text_config"`
	}
	files.read("config.json", &config, true)
	positions := limit(cmp.Or(config.Text.Positions, config.Positions))
	e.tower = &textTower{}
	e.recipe.normalize = true
	if strings.HasPrefix(modelType, "clip") {
		e.recipe.maxTokens = cmp.Or(positions, 77)
		return files.err
	}
	e.recipe.maxTokens = cmp.Or(positions, 64)
	padding, known := e.tokenizer.ID(e.tokenizer.NamedTokens()["pad_token"])
	if !known {
		files.failf("tokenizer_config.json: SigLIP needs a pad_token")
	}
	e.tower = &textTower{length: e.recipe.maxTokens, padding: padding}
	return files.err
}

// pad changes nothing for a nil tower.
func (t *textTower) pad(text tokenizer.Encoding) tokenizer.Encoding {
	if t == nil || len(text.IDs) >= t.length {
		return text
	}
	filler := slices.Repeat([]int64{t.padding}, t.length-len(text.IDs))
	return tokenizer.Encoding{IDs: slices.Concat(text.IDs, filler), TypeIDs: make([]int64, t.length)}
}

// findTowerOutput takes the tower's own vector, since no pooling of its states would be in the images' space.
func (e *encoder) findTowerOutput(ctx context.Context) error {
	err := e.findOutput(ctx, "text_embeds", "pooler_output")
	if err == nil && !e.pooled {
		return fmt.Errorf("want the output text_embeds or pooler_output, got %v", e.model.Outputs())
	}
	return err
}
