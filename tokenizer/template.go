package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// maxTemplateIDs bounds the special tokens around a text.
const maxTemplateIDs = 1024

// A template lays out a model's input. Every post-processor reduces to one.
type template []slot

// A slot holds one of the texts, or else one special token.
type slot struct {
	text       int // 0, 1 or specialSlot
	id, typeID int64
}

const specialSlot = -1

func (t template) specialCount() (n int) {
	for _, s := range t {
		if s.text == specialSlot {
			n++
		}
	}
	return n
}

func (t template) apply(texts [2][]int64, special bool) Encoding {
	size := len(texts[0]) + len(texts[1]) + len(t)
	e := Encoding{IDs: make([]int64, 0, size), TypeIDs: make([]int64, 0, size)}
	for _, s := range t {
		if s.text != specialSlot {
			e.IDs = append(e.IDs, texts[s.text]...)
		} else if special {
			e.IDs = append(e.IDs, s.id)
		}
		for len(e.TypeIDs) < len(e.IDs) {
			e.TypeIDs = append(e.TypeIDs, s.typeID)
		}
	}
	return e
}

func newTemplates(root *stepSpec) (single, pair template, err error) {
	steps, err := buildStage("post_processor", root, newProcessor)
	for _, step := range steps {
		if step[0] == nil {
			continue
		}
		if single != nil {
			return nil, nil, fmt.Errorf("post_processor: more than one step that adds tokens is %w", errUnsupported)
		}
		single, pair = step[0], step[1]
	}
	if single == nil {
		single = template{{text: 0}}
		pair = template{{text: 0}, {text: 1, typeID: 1}}
	}
	return single, pair, err
}

// newTrims leaves the stage's faults to [newTemplates].
func newTrims(root *stepSpec) (trims []trim) {
	steps, _ := buildStage("post_processor", root, func(s *stepSpec) (*stepSpec, error) { return s, nil })
	for _, spec := range steps {
		if (spec.Type == "ByteLevel" || spec.Type == "RobertaProcessing") && orTrue(spec.TrimOffsets) {
			trims = append(trims, trim{addedSpace: orTrue(spec.AddPrefixSpace)})
		}
	}
	return trims
}

// newProcessor returns the templates for one text and for two.
func newProcessor(spec *stepSpec) ([2]template, error) {
	switch spec.Type {
	case "ByteLevel": // it only adjusts offsets
		return [2]template{}, nil
	case "TemplateProcessing":
		single, singleErr := readTemplate(spec, spec.Single, 1)
		pair, pairErr := readTemplate(spec, spec.Pair, 2)
		return [2]template{single, pair}, cmp.Or(singleErr, pairErr)
	case "BertProcessing", "RobertaProcessing":
		if spec.CLS == nil || spec.SEP == nil {
			return [2]template{}, errors.New(`it needs "cls" and "sep"`)
		}
		if spec.Type == "RobertaProcessing" {
			return robertaTemplates(int64(*spec.CLS), int64(*spec.SEP)), nil
		}
		return bertTemplates(int64(*spec.CLS), int64(*spec.SEP)), nil
	}
	return [2]template{}, errUnsupported
}

// bertTemplates are [CLS] A [SEP] and [CLS] A [SEP] B [SEP].
func bertTemplates(startID, endID int64) [2]template {
	start := slot{specialSlot, startID, 0}
	end := slot{specialSlot, endID, 0}
	single := template{start, {text: 0}, end}
	pair := template{start, {text: 0}, end, {text: 1, typeID: 1}, {specialSlot, endID, 1}}
	return [2]template{single, pair}
}

// robertaTemplates are <s> A </s> and <s> A </s> </s> B </s>, all of one type.
func robertaTemplates(startID, endID int64) [2]template {
	start := slot{specialSlot, startID, 0}
	end := slot{specialSlot, endID, 0}
	single := template{start, {text: 0}, end}
	pair := template{start, {text: 0}, end, end, {text: 1}, end}
	return [2]template{single, pair}
}

func (t template) clearTypes() {
	for i := range t {
		t[i].typeID = 0
	}
}

type templateItemSpec struct {
	SpecialToken, Sequence *struct {
		ID     string
		TypeID uint32 `json:"type_id"`
	}
}

func readTemplate(spec *stepSpec, items []templateItemSpec, texts int) (template, error) {
	t := template{}
	var seen [2]bool
	for _, item := range items {
		switch {
		case item.SpecialToken != nil:
			token, ok := spec.SpecialTokens[item.SpecialToken.ID]
			if !ok {
				return nil, fmt.Errorf("%q is not among its special_tokens", item.SpecialToken.ID)
			}
			if len(t)+len(token.IDs) > maxTemplateIDs {
				return nil, fmt.Errorf("it adds more than %d tokens", maxTemplateIDs)
			}
			for _, id := range token.IDs {
				t = append(t, slot{specialSlot, int64(id), int64(item.SpecialToken.TypeID)})
			}
		case item.Sequence != nil:
			text, ok := map[string]int{"A": 0, "B": 1}[item.Sequence.ID]
			if !ok || text >= texts || seen[text] {
				return nil, fmt.Errorf("sequence %q is unknown or repeated", item.Sequence.ID)
			}
			seen[text] = true
			t = append(t, slot{text: text, typeID: int64(item.Sequence.TypeID)})
		default:
			return nil, errors.New("an item is neither a SpecialToken nor a Sequence")
		}
	}
	if !seen[0] || !seen[texts-1] {
		return nil, errors.New("a template leaves out a text")
	}
	return t, nil
}

// A namedID is written as ["[CLS]", 101].
type namedID uint32

func (n *namedID) UnmarshalJSON(data []byte) error {
	var pair [2]json.RawMessage
	if err := json.Unmarshal(data, &pair); err != nil {
		return err
	}
	return json.Unmarshal(pair[1], (*uint32)(n))
}
