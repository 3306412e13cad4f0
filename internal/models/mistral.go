package models

func init() { addDecoder("mistral", "model", "ForCausalLM", mistral) }

// mistral is from "Mistral 7B" (Jiang et al., 2023): Llama with no biases, and a sliding window.
func mistral(s settings) llama {
	c := llamaDefaults
	c.Context = 131072
	c.Inner = 14336
	c.Groups = 8
	c = c.read(s).withoutBiases()
	c.windows = s.layerWindows(c.Layers, s.slidingWindow(4096), everyLayer)
	return c
}
