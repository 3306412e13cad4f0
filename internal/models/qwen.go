package models

func init() {
	addDecoder("qwen2", "model", "ForCausalLM", qwen2)
	addDecoder("qwen3", "model", "ForCausalLM", qwen3)
}

// qwen2 is Llama with biases on its queries, keys and values, and no others.
func qwen2(s settings) llama {
	c := readQwen(s, 0)
	c.InputBias = true
	c.OutputBias = false
	return c
}

// qwen3 is Llama with a norm on each head of the queries and the keys.
func qwen3(s settings) llama {
	c := readQwen(s, 128)
	c.normsHeads = true
	return c
}

func readQwen(s settings, depth int) llama {
	c := llamaDefaults
	c.Vocabulary = 151936
	c.Context = 32768
	c.Inner = 22016
	c.Depth = depth
	c = c.read(s)
	c.MLPBias = false
	fullLayers := lookUp(s, "max_window_layers", 28)
	c.windows = s.layerWindows(c.Layers, qwenWindow(s), func(i int) bool { return i >= fullLayers })
	return c
}

// qwenWindow returns the sliding_window, which counts only with use_sliding_window.
func qwenWindow(s settings) int {
	if !lookUp(s, "use_sliding_window", false) {
		return 0
	}
	return s.slidingWindow(4096)
}
