package tokenizer

import "strings"

// spacedPunctuation is what transformers' clean_up_tokenization_spaces replaces, in this order.
var spacedPunctuation = [...][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

// unfinishedPunctuation has the characters that something follows in any of those.
const unfinishedPunctuation = " 'nvr"

// cleanUp applies that setting, if the tokenizer has it.
func (t *Tokenizer) cleanUp(text string) string {
	if !t.cleansUp {
		return text
	}
	for _, rule := range spacedPunctuation {
		text = strings.ReplaceAll(text, rule[0], rule[1])
	}
	return text
}

// cleanUp returns as much of a stream's new text as later tokens cannot change, and keeps the rest.
func (s *Stream) cleanUp(text string) string {
	if !s.tokenizer.cleansUp {
		return text
	}
	text = s.uncleaned + text
	end := len(text)
	open := len(strings.TrimRight(text, unfinishedPunctuation))
	if space := strings.IndexByte(text[open:], ' '); space >= 0 {
		end = open + space
	}
	s.uncleaned = text[end:]
	return s.tokenizer.cleanUp(text[:end])
}
