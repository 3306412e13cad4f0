package task

// CountTokens returns how many tokens the model would read of a text, without running it.
func (e *Embedder) CountTokens(text string) (int, error) {
	encoding, err := e.encode(text)
	return len(encoding.IDs), err
}

// CountTokens returns how many tokens the model would read of a text, without running it.
func (e *SparseEmbedder) CountTokens(text string) (int, error) {
	encoding, err := e.encode(text)
	return len(encoding.IDs), err
}
