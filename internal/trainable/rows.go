package trainable

import "slices"

// sharedRows are the inputs that lay packed texts out in rows for attention.
type sharedRows struct {
	// tokens and texts have an element for each place of each row. Padding is the first token, and the text -1.
	tokens, texts []int64
	// places has each token's.
	places []int64
}

// shareRows takes the longest texts first, and puts each in the first row that has room for it.
func shareRows(texts []Text, width int) (s sharedRows) {
	order, starts := make([]int, len(texts)), make([]int, len(texts)+1)
	for i, text := range texts {
		order[i], starts[i+1] = i, starts[i]+len(text.IDs)
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(texts[b].IDs) - len(texts[a].IDs) })
	s.places = make([]int64, starts[len(texts)])
	var filled []int // of each row
	for _, i := range order {
		length := len(texts[i].IDs)
		row := slices.IndexFunc(filled, func(used int) bool { return used+length <= width })
		if row < 0 {
			row, filled = len(filled), append(filled, 0)
			s.tokens = append(s.tokens, make([]int64, width)...)
			s.texts = append(s.texts, slices.Repeat([]int64{-1}, width)...)
		}
		for position := range length {
			token, place := starts[i]+position, row*width+filled[row]+position
			s.tokens[place], s.texts[place], s.places[token] = int64(token), int64(i), int64(place)
		}
		filled[row] += length
	}
	return s
}
