package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

// predictInputs are texts and pairs of them.
type predictInputs struct {
	sequences [][]string
	isBatch   bool
}

type prediction struct {
	Score float32 `json:"score"`
	Label string  `json:"label"`
}

// predict has the form that text-embeddings-inference gave it.
func (x *exchange) predict() error {
	var model, direction string
	var inputs predictInputs
	var raw bool
	truncate := true
	err := x.decode(fields{
		"model": &model, "inputs": inputs.reader(x.config.MaxTexts), "raw_scores": &raw,
		"truncate": &truncate, "truncation_direction": oneOf(&direction, "right", "left", "Right", "Left"),
	})
	if err != nil {
		return err
	}
	m, err := x.model(model, classifies)
	if err != nil {
		return err
	}
	if err := checkDocuments("inputs", slices.Concat(inputs.sequences...)); err != nil {
		return err
	}
	cut := tokenizer.EncodeOptions{
		MaxLength:    m.Classifier.MaxLength(),
		NoTruncation: !truncate,
		TruncateLeft: strings.EqualFold(direction, "left"),
	}
	labels, err := x.classify(m, inputs.sequences, cut, raw)
	if err != nil {
		return err
	}
	return x.write(http.StatusOK, "application/json", func(w io.Writer) error {
		if !inputs.isBatch {
			return writeJSON(w, "", predictions(labels[0]))
		}
		for i, row := range labels {
			if err := writeJSON(w, generic.Pick(i == 0, "[", ","), predictions(row)); err != nil {
				return err
			}
		}
		_, err := io.WriteString(w, "]")
		return err
	})
}

// reader takes a text, a pair of texts, or a list of lists that each hold a text or a pair.
func (in *predictInputs) reader(most int) member {
	const forms = `want "text", ["first", "second"], or a batch such as [["text"], ["first", "second"]]`
	sequence := func(path string, value json.RawMessage) error {
		var texts []string
		err := stringList(&texts, 2, "texts")(path, value)
		if err != nil || len(texts) == 0 || in.isBatch && value[0] != '[' {
			return badRequest("%s: %s, got %.60s", path, forms, value)
		}
		in.sequences = append(in.sequences, texts)
		return nil
	}
	return func(path string, value json.RawMessage) error {
		*in = predictInputs{}
		in.isBatch = value[0] == '[' && bytes.TrimSpace(value[1:])[0] == '['
		if in.isBatch {
			return list(most, "texts", sequence)(path, value)
		}
		return sequence(path, value)
	}
}

// classify queues again for each few inputs, so that a short request waits for no long one.
func (x *exchange) classify(
	m *served, sequences [][]string, cut tokenizer.EncodeOptions, raw bool,
) ([][]task.Label, error) {
	const labelBytes = 24
	if err := x.account.Take(tokenizingCost * longest(slices.Concat(sequences...))); err != nil {
		return nil, err
	}
	score := generic.Pick(raw, m.Classifier.Logits, m.Classifier.ClassifyEncoded)
	var labels [][]task.Label
	for len(labels) < len(sequences) {
		err := x.run(m, func() error {
			turn, err := encodeTurn(m.Classifier.Tokenizer(), sequences, len(labels), cut)
			if err != nil {
				return err
			}
			some, err := score(x.ctx, turn)
			if err != nil {
				return err
			}
			labels = append(labels, some...)
			return x.account.Take(labelBytes * len(some) * len(some[0]))
		})
		if err != nil {
			return nil, err
		}
	}
	return labels, nil
}

// encodeTurn returns a turn's worth of inputs, from first on.
func encodeTurn(
	t *tokenizer.Tokenizer, sequences [][]string, first int, cut tokenizer.EncodeOptions,
) (turn []tokenizer.Encoding, err error) {
	for i, tokens := first, 0; i < len(sequences) && tokens < turnTokens; i++ {
		var input tokenizer.Encoding
		switch texts := sequences[i]; {
		case !slices.ContainsFunc(texts, func(text string) bool { return text != "" }):
			err = errors.New("it is empty")
		case len(texts) == 2:
			input, err = t.EncodePair(texts[0], texts[1], cut)
		default:
			input, err = t.Encode(texts[0], cut)
		}
		if err != nil {
			tooLong := errors.Is(err, tokenizer.ErrTooLong)
			status := generic.Pick(tooLong, http.StatusRequestEntityTooLarge, http.StatusBadRequest)
			return nil, refusal(status, "inputs: input %d: %w", i, err)
		}
		turn = append(turn, input)
		tokens += len(input.IDs)
	}
	return turn, nil
}

func predictions(labels []task.Label) []prediction {
	return generic.Map(labels, func(l task.Label) prediction { return prediction{float32(l.Score), l.Name} })
}
