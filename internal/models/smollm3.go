package models

import "github.com/skiff/skiff/internal/graph"

func init() { addDecoder("smollm3", "model", "ForCausalLM", smolLM3) }

// smolLM3 is Llama with no positions in some layers, by default every fourth. Those may have a sliding window.
func smolLM3(s settings) llama {
	c := llamaDefaults
	c.Vocabulary = 128256
	c.Context = 32768
	c.Width = 2048
	c.Layers = 36
	c.Heads = 16
	c.Groups = 4
	c.Theta = 2e6
	c.Tied = true
	c = c.read(s)
	c.unrotated = unrotatedLayers(s, c.Layers)
	usesWindow := lookUp(s, "use_sliding_window", false)
	c.windows = s.layerWindows(c.Layers, s.slidingWindow(0), func(i int) bool { return usesWindow && c.unrotated[i] })
	return c
}

func unrotatedLayers(s settings, count int) []bool {
	interval := within("no_rope_layer_interval", lookUp(s, "no_rope_layer_interval", 4), 1, maxSize)
	rotates := lookUp[[]int](s, "no_rope_layers", nil) // despite its name, 1 is a layer that has positions
	if rotates != nil && len(rotates) < count {
		graph.Failf("no_rope_layers has %d elements, want one for each of %d layers", len(rotates), count)
	}
	unrotated := make([]bool, count)
	for i := range unrotated {
		if rotates != nil {
			unrotated[i] = rotates[i] == 0
		} else {
			unrotated[i] = (i+1)%interval == 0
		}
	}
	return unrotated
}
