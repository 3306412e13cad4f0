package task

import (
	"slices"
	"strings"
	"unicode"

	"github.com/skiff/skiff/internal/generate/grammar"
	"github.com/skiff/skiff/tokenizer"
)

// Models that reason do so between these, before they answer.
const thinkOpening, thinkClosing = "<think>", "</think>"

// A part is one of a reply's. They come in this order.
type part int

const (
	// beginning is before it is known whether the model reasons.
	beginning part = iota
	reasoning
	answer
	calls
)

// reply turns tokens into the parts of a reply, and knows which tokens may come next.
type reply struct {
	part   part
	stream *tokenizer.Stream
	// held may be the start of a marker.
	held string
	// isFresh says that the part has had nothing but white space, which after reasoning is dropped.
	isFresh, hasReasoned bool
	stops                stopper

	// form is the grammar of all that follows the reasoning, and ofCalls that of calls. Either may be nil.
	form, ofCalls *grammar.Grammar
	spellings     *spellings // set if either is, or if markers are special tokens
	guide         *guide     // once a grammar is in force
	parser        callParser
	// openings begin calls anywhere, and bare only at the start of the answer.
	openings, bare []string
	// markers are the ids of those that the stream would hide, and think is that of thinkOpening if it has one.
	markers map[int64]string
	think   []int64
}

// begin starts it in a part.
func (r *reply) begin(first part) {
	r.part, r.isFresh = first, true
	if r.form != nil && first != reasoning {
		r.guide = newGuide(r.form, r.spellings, r.spellings.prefixSpace)
	}
}

// mayReason reports whether reasoning may begin with the next token.
func (r *reply) mayReason() bool { return r.part == beginning }

// restrict rules out the tokens that may not come next.
func (r *reply) restrict(logits []float32, ends []int64) error {
	switch {
	case r.guide != nil && r.mayReason():
		return r.guide.restrict(logits, ends, r.think)
	case r.guide != nil:
		return r.guide.restrict(logits, ends, nil)
	case r.form != nil: // the answer is yet to come
		ruleOut(logits, ends...)
	}
	return nil
}

// isWhole reports whether nothing more may come.
func (r *reply) isWhole() bool { return r.guide != nil && r.guide.matcher.MustEnd() }

// add gives a token its parts, and reports whether a stop string has ended the answer.
func (r *reply) add(t *Token) (stopped bool, err error) {
	var text string
	switch marker, isMarker := r.markers[t.ID]; {
	case r.mayReason() && slices.Contains(r.think, t.ID):
		r.part, r.guide, r.held = reasoning, nil, ""
	case r.guide != nil:
		r.part = max(r.part, answer)
		text, err = r.guide.add(t.ID)
	case isMarker:
		text, err = r.stream.Flush()
		text += marker
	default:
		text, err = r.stream.Add(t.ID)
	}
	return r.route(t, text, false), err
}

// finish gives the last token what was held back.
func (r *reply) finish(t *Token) (stopped bool, err error) {
	if r.stops.stopped {
		return true, nil
	}
	var rest string
	if r.guide == nil {
		rest, err = r.stream.Flush()
	}
	stopped = r.route(t, rest, true)
	t.Text += r.stops.held
	return stopped, err
}

// route hands text to the parts that it is of.
func (r *reply) route(t *Token, text string, isLast bool) (stopped bool) {
	text, r.held = r.held+text, ""
	if r.part == beginning {
		text = r.routeBeginning(text, isLast)
	}
	if r.part == reasoning {
		text = r.routeReasoning(t, text, isLast)
	}
	if r.part == answer {
		var said string
		said, text = r.routeAnswer(text, isLast)
		said, stopped = r.stops.add(said)
		t.Text += said
	}
	if r.part == calls && text != "" && !stopped {
		t.ToolCall = r.parser.add(text)
	}
	return stopped
}

func trimLeft(text string) string { return strings.TrimLeftFunc(text, unicode.IsSpace) }

func (r *reply) routeBeginning(text string, isLast bool) (rest string) {
	if rest, opens := strings.CutPrefix(trimLeft(text), thinkOpening); opens {
		r.part = reasoning
		return rest
	}
	if strings.HasPrefix(thinkOpening, trimLeft(text)) && !isLast {
		r.held = text
		return ""
	}
	r.part = answer
	return text
}

func (r *reply) routeReasoning(t *Token, text string, isLast bool) (rest string) {
	if r.isFresh {
		text = trimLeft(text)
		r.isFresh = text == ""
	}
	thought, rest, closes := strings.Cut(text, thinkClosing)
	if !closes && !isLast {
		thought = text[:undecided(text, thinkClosing)]
	}
	thought = strings.TrimRightFunc(thought, unicode.IsSpace)
	t.Reasoning += thought
	if !closes {
		r.held = text[len(thought):]
		return ""
	}
	r.part, r.isFresh, r.hasReasoned = answer, true, true
	if r.form != nil {
		r.guide = newGuide(r.form, r.spellings, " \n")
		return ""
	}
	return rest
}

// routeAnswer returns the text that is the answer's, and that which is of calls.
func (r *reply) routeAnswer(text string, isLast bool) (said, rest string) {
	if r.isFresh && r.hasReasoned && r.form == nil { // a guide drops only what its form can spare
		text = trimLeft(text)
	}
	start, openings := len(text)-len(trimLeft(text)), r.openings
	if r.isFresh {
		openings = slices.Concat(openings, r.bare)
	}
	end := len(text)
	for _, opening := range openings {
		// Within a constrained answer, an opening is only text.
		onlyFirst := r.form != nil || slices.Contains(r.bare, opening)
		if onlyFirst && !r.isFresh {
			continue
		}
		at := strings.Index(text, opening)
		if at >= 0 && (at == start || !onlyFirst) && r.beginCalls(text[at:]) {
			return strings.TrimRightFunc(text[:at], unicode.IsSpace), text[at:]
		}
		if at = undecided(text, opening); !isLast && (at == start || !onlyFirst) {
			end = min(end, len(strings.TrimRightFunc(text[:at], unicode.IsSpace)))
		}
	}
	r.held = text[end:]
	r.isFresh = r.isFresh && trimLeft(text[:end]) == ""
	return text[:end], ""
}

// beginCalls reports whether some text, which starts with an opening, can begin them.
func (r *reply) beginCalls(text string) bool {
	g := newGuide(r.ofCalls, r.spellings, "")
	if r.guide != nil { // whose form may allow more than calls
		g.unfinished, g.last = r.guide.unfinished, r.guide.last
	}
	if !g.matcher.Accept(append([]byte(text), g.unfinished...)) {
		return false
	}
	r.guide, r.part = g, calls
	return true
}

// undecided returns where the end of a text starts to spell a marker, or its length if it does not.
func undecided(text, marker string) int {
	for at := max(len(text)-len(marker)+1, 0); at < len(text); at++ {
		if strings.HasPrefix(marker, text[at:]) {
			return at
		}
	}
	return len(text)
}
