package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/internal/tuning"
	"github.com/skiff/skiff/tokenizer"
)

func (r *tuner) prepareClassifier(ctx context.Context) error {
	labels, err := labelsOf(r.Examples)
	if err != nil {
		return err
	}
	r.warnOfMisspeltLabels()
	files := r.reader(ctx)
	if own := files.classes().Names; len(own) == len(labels) {
		// A model that has these labels keeps its order, and so what it has learnt of them.
		inOrder := generic.Map(slices.Sorted(maps.Keys(own)), func(id int) string { return own[id] })
		if slices.Equal(slices.Sorted(slices.Values(inOrder)), slices.Sorted(slices.Values(labels))) {
			labels = inOrder
		}
	}
	if err := r.open(ctx, r.site, labels); err != nil {
		return err
	}
	vocabulary, err := loadTokenizer(ctx, r.site)
	if err != nil {
		return err
	}
	limit, err := r.limit(cmp.Or(textSettings{}.limit(files), vocabulary.MaxLength(), usualMaxLength), usualMaxLength)
	if err := cmp.Or(files.err, err); err != nil {
		return err
	}
	ids := map[string]int64{}
	for id, label := range labels {
		ids[label] = int64(id)
	}
	warning := fmt.Sprintf("texts were cut to %d tokens", limit)
	return r.encodeAll(ctx, warning, func(e Example) (tuning.Row, bool, error) {
		text, isCut, err := encodeWithin(vocabulary, e.Text, limit)
		text.Labels = []int64{ids[e.Label]}
		return tuning.Row{Texts: []trainable.Text{text}}, isCut, err
	})
}

// warnOfMisspeltLabels names the first row whose label differs from an earlier one only in case or by a full stop.
func (r *tuner) warnOfMisspeltLabels() {
	spellings := map[string]string{}
	for i, e := range r.Examples {
		plain := strings.ToLower(strings.TrimSuffix(e.Label, "."))
		spellings[plain] = cmp.Or(spellings[plain], e.Label)
		if other := spellings[plain]; other != e.Label {
			r.warnf("The label %.60q of %s is taken for another than %.60q.", e.Label, nameOf(r.Examples, i), other)
			return
		}
	}
}

// labelsOf returns them sorted, with whole numbers by their values, so that the label 10 has the id 10.
func labelsOf(examples []Example) ([]string, error) {
	counts := map[string]int{}
	for _, e := range examples {
		counts[e.Label]++
	}
	labels := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	})
	const few = 20
	switch {
	case len(labels) == 1:
		return nil, fmt.Errorf("every row has the label %.60q: a classifier needs at least two", labels[0])
	case len(labels) > few && 2*len(labels) > len(examples):
		const advice = "%d rows have %d different labels, such as %.60q: a classifier needs several rows of each"
		return nil, fmt.Errorf(advice, len(examples), len(labels), labels[0])
	}
	return labels, nil
}

// encodeWithin also reports whether the text was cut.
func encodeWithin(vocabulary *tokenizer.Tokenizer, text string, limit int) (_ trainable.Text, isCut bool, err error) {
	encoding, err := vocabulary.Encode(text, tokenizer.EncodeOptions{MaxLength: limit, NoTruncation: true})
	if isCut = errors.Is(err, tokenizer.ErrTooLong); isCut {
		encoding, err = vocabulary.Encode(text, tokenizer.EncodeOptions{MaxLength: limit})
	}
	if err == nil && len(encoding.IDs) == 0 {
		err = errors.New("a text has no tokens")
	}
	return trainable.Text{IDs: encoding.IDs}, isCut, err
}
