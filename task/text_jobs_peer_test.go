package task

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/testing/testenv"
)

var defaultTextJobs = flag.Bool("default-text-jobs", false,
	"compare the text jobs on their default models (2.3 GB), and not on seeded ones")

type textJobsRequest struct {
	Tagger, BySpaces, Pointer, Reasoner string
	Texts, Questions, Labels            []string
	Second                              string
}

type textJobsResults struct {
	Entities, BySpaces     [][]Entity
	Answers                []Answer
	Together, Apart, Pairs [][]Label
}

func askTransformers(t *testing.T, request textJobsRequest) (want textJobsResults) {
	input, _ := json.Marshal(request)
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/text_jobs.py")
	var complaints bytes.Buffer
	peer.Stdin = bytes.NewReader(bytes.ReplaceAll(input, []byte(`"hf:`), []byte(`"`)))
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	must(t, json.Unmarshal(output, &want))
	return want
}

// compareScored wants results that are equal but for their scores, and those within 1e-4.
func compareScored[T comparable](t *testing.T, what string, got, want [][]T, score func(*T) *float64) {
	t.Helper()
	count, worst := 0, 0.0
	same := func(a, b T) bool {
		count++
		worst = max(worst, math.Abs(*score(&a)-*score(&b)))
		*score(&a) = *score(&b)
		return a == b && worst <= 1e-4
	}
	if !slices.EqualFunc(got, want, func(a, b []T) bool { return slices.EqualFunc(a, b, same) }) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
	t.Logf("%s: %d scores differ by at most %.1e", what, count, worst)
}

func TestTextJobsMatchTransformers(t *testing.T) {
	testenv.Network(t)
	// Its words are one token each, since transformers would label half of one at the edge of a window.
	filler := strings.Repeat("It rained all day, and the river rose over the old road. ", 45)
	r := textJobsRequest{
		Tagger: t.TempDir(), BySpaces: t.TempDir(), Pointer: t.TempDir(), Reasoner: t.TempDir(),
		Texts: []string{
			"Wolfgang Schmidhuber left Siemens AG for Hugging Face, and lives in New York.",
			"The striker scored twice as Real Madrid beat Liverpool's reserves 3-1 on Tuesday.",
			"Zoë Saldaña 😀 flew from São Paulo to 北京 with Médecins Sans Frontières in 2019.",
			"Mary Smith lives in Paris. " + filler + "The key is under the red stone, said John Brown of London.",
		},
		Questions: []string{"Where does he live?", "Who won?", "When did she fly?", "Where is the key?"},
		Labels:    []string{"sports", "business", "travel"},
		Second:    "Someone played football.",
	}
	if *defaultTextJobs {
		r.Tagger, r.Pointer, r.Reasoner = defaultEntityFinder, defaultAnswerer, defaultInferenceModel
	}
	want := askTransformers(t, r)

	entityScore := func(e *Entity) *float64 { return &e.Score }
	entities, err := opened(t, NewEntityFinder, r.Tagger).Find(t.Context(), r.Texts)
	must(t, err)
	compareScored(t, "entities", entities, want.Entities, entityScore)
	entities, err = opened(t, NewEntityFinder, r.BySpaces).Find(t.Context(), r.Texts[:2])
	must(t, err)
	compareScored(t, "entities by spaces", entities, want.BySpaces, entityScore)

	answerer := opened(t, NewAnswerer, r.Pointer)
	answers := make([]Answer, len(r.Texts))
	for i, text := range r.Texts {
		answers[i], err = answerer.Answer(t.Context(), r.Questions[i], text)
		must(t, err)
	}
	answerScore := func(a *Answer) *float64 { return &a.Score }
	compareScored(t, "answers", [][]Answer{answers}, [][]Answer{want.Answers}, answerScore)

	labelScore := func(l *Label) *float64 { return &l.Score }
	zeroShot := opened(t, NewZeroShotClassifier, r.Reasoner)
	for apart, want := range map[bool][][]Label{false: want.Together, true: want.Apart} {
		labels, err := zeroShot.Classify(t.Context(), r.Texts[:3], r.Labels, ZeroShotOptions{MultiLabel: apart})
		must(t, err)
		compareScored(t, "zero-shot", labels, want, labelScore)
	}
	must(t, zeroShot.Close())
	pairs := generic.Map(r.Texts[:3], func(text string) Pair { return Pair{text, r.Second} })
	labels, err := opened(t, NewPairClassifier, r.Reasoner).Classify(t.Context(), pairs)
	must(t, err)
	compareScored(t, "pairs", labels, want.Pairs, labelScore)
}
