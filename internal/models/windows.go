package models

import "github.com/skiff/skiff/internal/graph"

// These are the types of layer that attend.
const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
)

// slidingWindow returns how many positions a token sees in a layer that slides, or 0 if there is no window.
// Here null is not the same as leaving the setting out.
func (s settings) slidingWindow(usual int) int {
	switch {
	case s.isNull("sliding_window"):
		return 0
	case s.has("sliding_window"):
		return within("sliding_window", lookUp(s, "sliding_window", 0), 1, maxSize)
	}
	return usual
}

// layerWindows returns the window of each of a decoder's layers, which is 0 in one that sees all before it.
// Without layer_types, slides says which layers have the window.
func (s settings) layerWindows(count, window int, slides func(layer int) bool) []int {
	if !lookUp(s, "is_causal", true) {
		s.refuse("is_causal")
	}
	if s.has("attention_chunk_size") { // transformers' cache keeps to it, in any architecture
		s.refuse("attention_chunk_size")
	}
	kinds := lookUp[[]string](s, "layer_types", nil)
	if kinds != nil && len(kinds) != count {
		graph.Failf("layer_types has %d elements, want one for each of %d layers", len(kinds), count)
	}
	windows := make([]int, count)
	for i := range windows {
		switch {
		case kinds == nil && !slides(i), kinds != nil && kinds[i] == fullAttention:
		case kinds != nil && kinds[i] != slidingAttention:
			s.refuse("layer_types")
		case kinds != nil && window == 0:
			s.refusef("layer_types has %s, but the settings give no sliding_window that is in use", slidingAttention)
		default:
			windows[i] = window
		}
	}
	return windows
}

func everyLayer(int) bool { return true }
