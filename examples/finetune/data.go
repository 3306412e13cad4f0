package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

const (
	maxTokens = 128
	testEvery = 5
)

// set is texts padded to one length, as ids and a mask, and their labels.
type set struct{ ids, mask, labels *tensor.Tensor }

type dataset struct {
	train, test set
	classes     []string // in the order of their first lines
}

type sample struct {
	ids   []int64
	label int64
}

func readData(ctx context.Context, client *hub.Client, path string) (d dataset, err error) {
	contents, err := os.ReadFile(path)
	if err != nil {
		return d, err
	}
	vocabulary, err := client.File(ctx, repository, "tokenizer.json")
	if err != nil {
		return d, err
	}
	words, err := tokenizer.Load(vocabulary)
	if err != nil {
		return d, err
	}
	var train, test []sample
	lines := strings.Split(strings.TrimPrefix(string(contents), "\ufeff"), "\n")
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		label, text, found := strings.Cut(line, "\t")
		if !found {
			return d, fmt.Errorf("%s:%d: want a label, a tab and a text", path, i+1)
		}
		encoding, err := words.Encode(text, tokenizer.EncodeOptions{MaxLength: maxTokens})
		if err != nil {
			return d, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		if !slices.Contains(d.classes, label) {
			d.classes = append(d.classes, label)
		}
		s := sample{encoding.IDs, int64(slices.Index(d.classes, label))}
		if (len(train)+len(test)+1)%testEvery == 0 {
			test = append(test, s)
		} else {
			train = append(train, s)
		}
	}
	if test == nil || len(d.classes) < 2 {
		return d, fmt.Errorf("%s: want at least %d lines and two labels", path, testEvery)
	}
	d.train, d.test = pad(train), pad(test)
	return d, nil
}

func pad(samples []sample) set {
	length := 0
	for _, s := range samples {
		length = max(length, len(s.ids))
	}
	ids := make([]int64, len(samples)*length)
	mask := make([]int64, len(samples)*length)
	labels := make([]int64, len(samples))
	for row, s := range samples {
		for i, id := range s.ids {
			ids[row*length+i] = id
			mask[row*length+i] = 1
		}
		labels[row] = s.label
	}
	return set{tensor.Of(ids, -1, length), tensor.Of(mask, -1, length), tensor.Of(labels, -1)}
}
