package task

import "strings"

// stopper passes text on up to the first stop string, and holds back what could
// be the start of one.
type stopper struct {
	stops   []string
	held    string
	stopped bool
}

// add returns the text that is now sure to be wanted, and whether a stop string follows it.
func (s *stopper) add(piece string) (text string, stopped bool) {
	text = s.held + piece
	end := len(text)
	for _, stop := range s.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end = min(end, at)
			stopped = true
		}
	}
	if stopped {
		s.held, s.stopped = "", true
		return text[:end], true
	}
	for at := range text {
		for _, stop := range s.stops {
			if strings.HasPrefix(stop, text[at:]) {
				s.held = text[at:]
				return text[:at], false
			}
		}
	}
	s.held = ""
	return text, false
}
