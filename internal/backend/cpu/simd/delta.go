package simd

// Delta takes one token through one head of the gated delta rule. It updates the Depth×Width matrix S,
// and gives Y. In assembly it treats denormals as zero.
type Delta struct {
	Depth, Width int
	Q, K, V      []float32
	Decay, Rate  float32
	S, Y         []float32
}

// Run computes Y. Neither size is 0.
func (k *Delta) Run() {
	reach(k.Q, 0, k.Depth)
	reach(k.K, 0, k.Depth)
	reach(k.V, 0, k.Width)
	reach(k.Y, 0, k.Width)
	reach(k.S, 0, k.Depth*k.Width)
	if !k.vector() {
		k.portable()
	}
}

func (k *Delta) portable() {
	for j := range k.Width {
		var recalled, result float32
		for i, key := range k.K[:k.Depth] {
			recalled += key * k.S[i*k.Width+j]
		}
		change := (k.V[j] - recalled*k.Decay) * k.Rate
		for i, key := range k.K[:k.Depth] {
			updated := k.S[i*k.Width+j]*k.Decay + key*change
			k.S[i*k.Width+j] = updated
			result += k.Q[i] * updated
		}
		k.Y[j] = result
	}
}
