package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tokenizer"
)

const defaultAnswerer = "hf:distilbert/distilbert-base-cased-distilled-squad"

// These are the settings of transformers' question-answering pipeline.
const (
	answerWindow     = 384 // tokens, as in training on SQuAD
	longestAnswer    = 15  // tokens
	answerCandidates = 12  // in each window
)

// Answerer finds the words of a text that answer a question. It is safe for any number of goroutines.
type Answerer struct{ scorer *scorer }

// Answer is one or more whole words of a text.
type Answer struct {
	// Text is the bytes of the text from Start up to End.
	Text       string
	Start, End int
	// Score is the probability of these words, among those of their window.
	Score float64
}

// NewAnswerer loads a model for extractive question answering, or for "" DistilBERT
// trained on SQuAD from the hub, which reads English.
func NewAnswerer(ctx context.Context, model string, options ...Option) (*Answerer, error) {
	s := &scorer{findOutput: (*encoder).findSpanLogits}
	s, err := s.load(ctx, cmp.Or(model, defaultAnswerer), options, readPipeline)
	if err != nil {
		return nil, err
	}
	return &Answerer{s}, nil
}

func (e *encoder) findSpanLogits() error {
	e.output, e.secondOutput = "start_logits", "end_logits"
	e.width = 2
	ports := e.model.Outputs()
	for _, name := range []string{e.output, e.secondOutput} {
		fits := func(p skiff.Port) bool {
			return p.Name == name && p.DType.IsFloat() && (p.AnyRank || p.Shape.Rank() == 2)
		}
		if !slices.ContainsFunc(ports, fits) {
			return fmt.Errorf("it does not find answers: want the outputs start_logits and end_logits, got %v", ports)
		}
	}
	return nil
}

// Answer returns the best answer in a text, which is read through overlapping windows if it is long. There
// always is one, so a low score is the only sign that the text does not say. For a question that
// leaves the text too little of a window, the error matches [tokenizer.ErrTooLong].
func (a *Answerer) Answer(ctx context.Context, question, text string) (Answer, error) {
	s := a.scorer
	passages, err := s.readPassages(ctx, 1, func(int) (*passage, error) { return a.prepare(question, text) })
	if err != nil {
		return Answer{}, err
	}
	p := passages[0]
	best := Answer{Score: -1}
	for _, w := range p.windows {
		for _, answer := range answersIn(text, p, w) {
			if answer.Score > best.Score {
				best = answer
			}
		}
	}
	if best.Text == "" {
		return Answer{}, errNoWords
	}
	return best, nil
}

var errNoWords = errors.New("the text has no words to answer with")

func (a *Answerer) prepare(question, text string) (*passage, error) {
	if strings.TrimSpace(question) == "" {
		return nil, errors.New("the question is blank")
	}
	input, err := a.scorer.tokenizer.EncodePair(question, text, withOffsets)
	if err != nil {
		return nil, err
	}
	if tokensOf(input, 1) == 0 {
		return nil, errNoWords
	}
	limit := min(a.scorer.cut.MaxLength, answerWindow)
	p, err := newPassage(input, 1, limit, usualOverlap)
	if errors.Is(err, tokenizer.ErrTooLong) {
		err = fmt.Errorf("the question: %w", err)
	}
	return p, err
}

// A tokenRun is a candidate for the answer, among a passage's tokens.
type tokenRun struct {
	first, last int
	score       float64
}

// answersIn widens a window's candidates to whole words, and adds up the scores of those that then read the same.
func answersIn(text string, p *passage, w window) (answers []Answer) {
	for _, c := range bestCandidates(p, w) {
		for c.first > p.first && p.Words[c.first-1] == p.Words[c.first] {
			c.first--
		}
		for c.last+1 < p.end && p.Words[c.last+1] == p.Words[c.last] {
			c.last++
		}
		span := p.span(text, c.first, c.last)
		words := text[span.Start:span.End]
		same := slices.IndexFunc(answers, func(a Answer) bool { return strings.EqualFold(a.Text, words) })
		switch {
		case same >= 0:
			answers[same].Score += c.score
		case words != "":
			answers = append(answers, Answer{words, span.Start, span.End, c.score})
		}
	}
	return answers
}

func bestCandidates(p *passage, w window) []tokenRun {
	starts, ends := boundScores(p, w, 0), boundScores(p, w, 1)
	var all []tokenRun
	for i, start := range starts {
		for j := i; j < min(i+longestAnswer, len(ends)); j++ {
			all = append(all, tokenRun{w.first + i, w.first + j, start * ends[j]})
		}
	}
	slices.SortStableFunc(all, func(a, b tokenRun) int { return cmp.Compare(b.score, a.score) })
	return all[:min(len(all), answerCandidates)]
}

// boundScores returns the probability that each of a window's tokens is the answer's start (0) or
// end (1). A special token that opens the input stands for no answer, and so takes its share.
func boundScores(p *passage, w window, bound int) []float64 {
	var logits []float32
	for token := w.first; token < w.end; token++ {
		logits = append(logits, w.outputs[2*p.position(w, token)+bound])
	}
	if p.Sequences[0] < 0 {
		logits = append(logits, w.outputs[bound])
	}
	return softmax(logits)[:w.end-w.first]
}

// Close releases the model.
func (a *Answerer) Close() error { return a.scorer.encoder.model.Close() }
