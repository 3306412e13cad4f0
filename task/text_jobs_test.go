package task

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/tokenizer"
)

func TestEntitiesAreWholeWords(t *testing.T) {
	finder := opened(t, NewEntityFinder, tiny.Tagger().Folder(t, nil))
	cases := map[string][]string{
		"":                               nil,
		"é Góods  bads, good good\n":     {"Góods  bads", "good", "good"},
		"so so so so so goodsss so bads": {"goodsss", "bads"}, // a window ends inside a word
	}
	for at := range 20 { // wherever the windows are cut, an entity within their overlap is whole
		cases[strings.Repeat("so ", at)+"good bad"+strings.Repeat(" so", 20-at)] = []string{"good bad"}
	}
	for text, want := range cases {
		found, err := finder.Find(t.Context(), []string{"bad", text})
		must(t, err)
		same := func(e Entity, words string) bool {
			located := e.Text == words && text[e.Start:e.End] == words
			return located && e.Label == "PER" && math.Abs(e.Score-tiny.TaggerScore) < 1e-5
		}
		if !slices.EqualFunc(found[1], want, same) {
			t.Errorf("%q: got %v, want %q", text, found[1], want)
		}
	}
}

func TestTagsOfEverySchemeGroup(t *testing.T) {
	const text = "a b c d"
	p := &passage{}
	for at := 0; at < len(text); at += 2 {
		p.Offsets = append(p.Offsets, tokenizer.Span{Start: at, End: at + 1})
	}
	for labels, want := range map[string]string{
		"B-X I-X I-Y O": "X:a b,Y:c,", "B-X E-X S-X U-X": "X:a b,X:c,X:d,", "X X O B-X-Y": "X:a b,X-Y:d,",
	} {
		var words []labelledWord
		for i, name := range strings.Fields(labels) {
			words = append(words, labelledWord{Label{name, 1}, i, i})
		}
		var got strings.Builder
		for _, e := range groupWords(text, p, words) {
			fmt.Fprintf(&got, "%s:%s,", e.Label, e.Text)
		}
		if got.String() != want {
			t.Errorf("%s: got %s, want %s", labels, &got, want)
		}
	}
}

func TestAnswersAreFoundAnywhere(t *testing.T) {
	for _, padded := range []bool{false, true} {
		answerer := opened(t, NewAnswerer, tiny.Pointer().Folder(t, nil))
		if padded { // as an export is run
			answerer.scorer.encoder.packed = nil
		}
		for at := range 12 {
			text := strings.Repeat("é ", at) + "Good bads" + strings.Repeat(" so", 11-at)
			got, err := answerer.Answer(t.Context(), "good", text)
			if err != nil || got.Text != "Good bads" || got.Start != 3*at || got.End != 3*at+9 || got.Score < 0.99 {
				t.Errorf("%q: got %v, %v", text, got, err)
			}
		}
		if _, err := answerer.Answer(t.Context(), "a b c d", "good bad"); !errors.Is(err, tokenizer.ErrTooLong) {
			t.Errorf("a long question gives %v", err)
		}
		if _, err := answerer.Answer(t.Context(), "a", " "); !errors.Is(err, errNoWords) {
			t.Errorf("a blank text gives %v", err)
		}
	}
}

func TestZeroShotScores(t *testing.T) {
	classifier := opened(t, NewZeroShotClassifier, tiny.Reasoner().Folder(t, nil))
	texts := []string{"good", strings.Repeat("so ", 20) + "good"}
	for _, apart := range []bool{false, true} {
		options := ZeroShotOptions{Hypothesis: "{}", MultiLabel: apart}
		got, err := classifier.Classify(t.Context(), texts, []string{"bad", "good"}, options)
		must(t, err)
		// The last window of the long text has three of its tokens.
		for i, tokens := range []float64{5, 7} {
			p := logistic(tiny.Praise(2, tokens))
			want := []Label{{"good", p}, {"bad", 1 - p}}
			if apart {
				want[1].Score = 0.5
			}
			if !sameLabels(got[i], want) {
				t.Errorf("text %d with %+v: got %v, want %v", i, options, got[i], want)
			}
		}
	}
	for want, labels := range map[string][]string{
		"at least one": nil, "repeated": {"a", "a"}, "too many tokens": {"a"}, // with the default hypothesis
	} {
		_, err := classifier.Classify(t.Context(), texts, labels, ZeroShotOptions{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", labels, err, want)
		}
	}
}

func TestPairsTakeTheTellingWindow(t *testing.T) {
	classifier := opened(t, NewPairClassifier, tiny.Reasoner().Folder(t, nil))
	long := strings.Repeat("so ", 20) + "good"
	got, err := classifier.Classify(t.Context(), []Pair{{"good", "good"}, {long, "good"}, {"good", long}})
	must(t, err)
	for i, tokens := range []float64{5, 7, 7} {
		p := logistic(tiny.Praise(2, tokens))
		if want := []Label{{"entailment", p}, {"not_entailment", 1 - p}}; !sameLabels(got[i], want) {
			t.Errorf("pair %d: got %v, want %v", i, got[i], want)
		}
	}
	if _, err := classifier.Classify(t.Context(), []Pair{{long, long}}); !errors.Is(err, tokenizer.ErrTooLong) {
		t.Errorf("two long texts give %v", err)
	}
}

func TestTextJobsRefuseOtherModels(t *testing.T) {
	critic := tiny.Critic().Folder(t, nil)
	_, entitiesErr := NewEntityFinder(t.Context(), critic)
	_, answerErr := NewAnswerer(t.Context(), critic)
	_, zeroShotErr := NewZeroShotClassifier(t.Context(), critic)
	for want, err := range map[string]error{
		"does not label tokens": entitiesErr, "does not find answers": answerErr, "want entailment": zeroShotErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAModelThatAnswersIsNoEmbedder(t *testing.T) {
	_, err := NewEmbedder(t.Context(), tiny.Pointer().Folder(t, nil))
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "start_logits") {
		t.Errorf("got %v", err)
	}
}
