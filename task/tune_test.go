package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tuning"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

var someWords = strings.Fields("oak elm mill road river stone bridge field lamp tower gate")

// wording differs for each number, and has one to five words.
func wording(n int) (text string) {
	for i := range n % 5 {
		text += someWords[(n*7+i*3)%len(someWords)] + " "
	}
	return fmt.Sprint(text, n)
}

func labelled(count int) (examples []Example) {
	for i := range count {
		label := []string{"cat", "dog", "hen"}[i%3]
		examples = append(examples, Example{Text: wording(i) + " " + label, Label: label})
	}
	return examples
}

func paired(count int, negatives bool) (examples []Example) {
	for i := range count {
		examples = append(examples, Example{Query: wording(i), Positive: wording(3*i + 100)})
		if negatives {
			examples[i].Negative = wording(i + 500)
		}
	}
	return examples
}

func turns(texts ...string) (messages []Message) {
	for i, text := range texts {
		messages = append(messages, Message{Role: []string{"user", "assistant"}[i%2], Content: text})
	}
	return messages
}

func chats(count int) (examples []Example) {
	for i := range count {
		examples = append(examples, Example{Messages: turns(wording(i), "ok", "and", wording(i%2))[:2+2*(i%2)]})
	}
	return examples
}

func someLogits(t *testing.T, model string) []float32 {
	site, _, err := locate.With(t.Context(), model, []Option{})
	must(t, err)
	loaded := sure(site.Load(t.Context(), nil))
	defer loaded.Close()
	inputs := map[string]*tensor.Tensor{"input_ids": tensor.Of([]int64{5, 9, 200, 31, 7}, 1, 5)}
	return tensor.Data[float32](sure(loaded.Run(t.Context(), inputs))["logits"])
}

func TestTuningLearnsAndScores(t *testing.T) {
	var examples []Example
	for i := range 30 { // the labels are against the model's own, whose order they keep
		word := []string{"good", "bad"}[i%2]
		examples = append(examples, Example{Text: fmt.Sprint(word, " ", i), Label: []string{"bad", "good"}[i%2]})
	}
	critic, folder := checkpointtest.Critic().Folder(t, nil), filepath.Join(t.TempDir(), "new", "folder")
	result := sure(Tune(t.Context(), Tuning{Model: critic, Examples: examples, Folder: folder, Rate: 0.02}))
	if result.HeldOut != 6 || result.Before.Accuracy != 0 || result.After.Accuracy != 1 {
		t.Errorf("%d rows scored %v, and then %v", result.HeldOut, result.Before, result.After)
	}
	best := sure(opened(t, NewTextClassifier, folder).Classify(t.Context(), []string{"good x"}))[0][0]
	if best.Name != "bad" {
		t.Errorf("the result says %v", best)
	}
}

func TestTuningResumesOnlyTheSameRun(t *testing.T) {
	model := decodertest.Random(t, nil)
	settings := Tuning{Model: model, Examples: chats(10), Folder: t.TempDir(), Epochs: 3, LoRA: &LoRA{Dropout: 0.1}}
	want := sure(Tune(t.Context(), settings))
	weights := func() string { return string(sure(os.ReadFile(filepath.Join(settings.Folder, "model.safetensors")))) }
	wanted := weights()
	// runUntil returns the first step that is taken.
	runUntil := func(settings Tuning, last int) (first int, result *TuningResult) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		settings.Progress = func(p TuningProgress) {
			if first == 0 {
				first = p.Step
			}
			if p.Step == last {
				cancel()
			}
		}
		result, err := Tune(ctx, settings)
		if errors.Is(err, context.Canceled) != (last > 0) || weights() != wanted {
			t.Fatalf("the weights changed, or the error is wrong: %v", err)
		}
		return first, result
	}
	runUntil(settings, 3)
	rate, data := settings, settings
	rate.Rate = 2e-3
	data.Examples = append(chats(9), Example{Messages: turns("a", "b")})
	for _, other := range []Tuning{rate, data} {
		if first, _ := runUntil(other, 4); first != 1 {
			t.Errorf("another run began at step %d", first)
		}
	}
	if first, got := runUntil(settings, 0); first != 4 || !reflect.DeepEqual(got, want) {
		t.Errorf("from step %d, got %+v, want %+v", first, got, want)
	}

	runUntil(settings, len(want.Losses)) // which stops the final scoring
	if first, got := runUntil(settings, 0); first != 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the steps from %d were taken again, or got %+v, want %+v", first, got, want)
	}
}

func TestOneRunAtATimeWritesToAFolder(t *testing.T) {
	first := Tuning{Model: decodertest.Random(t, nil), Examples: chats(2), Folder: t.TempDir(), Epochs: 1}
	second := first
	var refusal error
	first.Progress = func(TuningProgress) { _, refusal = Tune(t.Context(), second) }
	sure(Tune(t.Context(), first))
	if refusal == nil || !strings.Contains(refusal.Error(), "another run is writing") {
		t.Errorf("the second run got %v", refusal)
	}
	sure(Tune(t.Context(), second))
}

func TestOnlyAnswersAndTheirEndsAreLearnt(t *testing.T) {
	const forgetful = `{% for m in messages %}{{ m.role[0] }}:{% if loop.last and m.reasoning_content %}` +
		`({{ m.reasoning_content }}){% endif %}{{ m.content }}{{ eos_token }}|{% endfor %}` +
		`{% if add_generation_prompt %}a:{% endif %}`
	thoughtful := turns("q", "A", "r", "B")
	thoughtful[1].Reasoning = "hm"
	for _, c := range []struct {
		template string
		messages []Message
		limit    int
		want     string // with what is learnt in brackets, and $ for the end token
	}{
		{decodertest.Template, turns("<turn>", "A<turn>"), 99, "user:<turn>$assistant:[A<turn>$]"},
		{forgetful, turns("q", "A", "r", "B", "s"), 99, "u:q$|a:[A$]|u:r$|a:[B$]"},
		{forgetful, thoughtful, 99, "u:q$|a:[(hm)A$] u:q$|a:A$|u:r$|a:[B$]"},
		{forgetful, turns("q", "A", "r", "B"), 18, "u:q$|a:[A$] lost"},
		{`{% for m in messages %}{{ m.content }}={% endfor %}`, turns("q", "A"), 99, "q=[A=$]"},
	} {
		g := openGenerator(t, decodertest.Random(t, nil))
		g.template = newChatTemplate(c.template, g.tokenizer.NamedTokens(), nil)
		teacher := chatTeacher{g, []int64{decodertest.Turn}, c.limit}
		row, lost, err := teacher.row(t.Context(), Example{Messages: c.messages})
		must(t, err)
		var texts []string
		for _, text := range row.Texts {
			spelt := ""
			for at, id := range append(text.IDs, text.Labels[len(text.Labels)-1]) {
				piece := sure(g.tokenizer.Decode([]int64{id}, tokenizer.DecodeOptions{}))
				if id == decodertest.Turn {
					piece = "$"
				}
				if i := slices.Index(text.Wanted, at-1); i >= 0 && text.Labels[i] == id {
					piece = "[" + piece + "]"
				}
				spelt += piece
			}
			texts = append(texts, strings.ReplaceAll(spelt, "][", ""))
		}
		if lost {
			texts = append(texts, "lost")
		}
		if got := strings.Join(texts, " "); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestTuningAGGUFFileGivesAnAdapter(t *testing.T) {
	model, folder := gguftest.Decoder(t, decodertest.Random(t, nil)).Save(t), t.TempDir()
	examples := append(chats(10), Example{Messages: turns("q", strings.Repeat("long ", 30)), Line: 17})
	settings := Tuning{Model: model, Examples: examples, Folder: folder, Epochs: 2, MaxLength: 100}
	result := sure(Tune(t.Context(), settings))
	if !strings.Contains(fmt.Sprint(result.Warnings), "line 17") || result.Trained+result.HeldOut != 10 {
		t.Errorf("got %+v", result)
	}
	if !(result.After.Loss < result.Before.Loss) || slices.Equal(someLogits(t, folder), someLogits(t, model)) {
		t.Errorf("the score went from %v to %v, or the adapter changes nothing", result.Before, result.After)
	}
	if err := Merge(t.Context(), folder, t.TempDir()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("merging: %v", err)
	}
}

func TestTuningRefuses(t *testing.T) {
	llama, own := decodertest.Random(t, nil), t.TempDir()
	sure(Tune(t.Context(), Tuning{Model: llama, Examples: chats(2), Folder: own, Epochs: 1}))
	ofTool := []Message{{Role: "tool"}, {Role: "assistant", Content: "a"}}
	used := testenv.Folder(t, map[string]string{"a/notes.txt": "x"})
	with := func(e Example) []Example { return append(chats(2), e) }
	for want, settings := range map[string]Tuning{
		"at least 2 rows":                {Examples: chats(1)},
		"example 2: it is for another":   {Examples: with(labelled(1)[0])},
		"line 9: it has no message":      {Examples: with(Example{Messages: turns("q"), Line: 9})},
		`has the role "gpt"`:             {Examples: with(Example{Messages: []Message{{Role: "gpt"}}})},
		"example 2: message 2: the chat": {Examples: with(Example{Messages: ofTool})},
		"needs at least two":             {Examples: []Example{{Text: "a", Label: "x"}, {Text: "b", Label: "x"}}},
		"no row is left":                 {Examples: chats(4), MaxLength: 5},
		"the model's own, 2048":          {Examples: chats(4), MaxLength: 3000},
		"the rate is -1":                 {Examples: chats(4), Rate: -1},
		"notes.txt, which Skiff did not": {Examples: chats(4), Folder: used},
		"config.json, which Skiff":       {Examples: chats(4), Folder: llama},
		"the model that it starts from":  {Examples: chats(4), Folder: own, Model: own},
		"is an adapter":                  {Examples: chats(4), Model: filepath.Join(own, adapterFolder)},
	} {
		if settings.Model == "" {
			settings.Model = llama
		}
		if settings.Folder == "" {
			settings.Folder = t.TempDir()
		}
		if _, err := Tune(t.Context(), settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEmbedderIsToldOfFewNegatives(t *testing.T) {
	settings := Tuning{Model: checkpointtest.Critic().Folder(t, nil), Folder: t.TempDir(), Batch: 1}
	settings.Examples = paired(4, false)
	if _, err := Tune(t.Context(), settings); !errors.Is(err, errNoNegatives) {
		t.Errorf("a batch of one row got %v", err)
	}
	var r tuner
	for _, chosen := range []int{0, 32} { // the default batch loses no negatives
		r.Batch = chosen
		for _, ranks := range []int{1, 4} {
			r.shareAmongRanks(tuning.Plan{Epochs: 2, Batch: 32}, 6400, ranks)
		}
	}
	if got := r.result.Warnings; len(got) != 1 || !strings.Contains(got[0], "about 8 rows, and not of 32") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestReadExamples(t *testing.T) {
	call := Message{Role: "assistant", ToolCalls: []ToolCall{{ID: "1", Name: "f", Arguments: `{"x":1}`}}}
	for _, c := range []struct {
		name, data string
		columns    map[string]string
		want       any // the first example, or part of an error
	}{
		{"a.csv", "id,Label,Text\n1, 3 ,\"a, b\"\n", nil, Example{Text: "a, b", Label: "3", Line: 2}},
		{"a.tsv", "anchor\tpositive\tnegative\nq\tp\t\n", nil, Example{Query: "q", Positive: "p", Line: 2}},
		{"a.jsonl", `{"prompt":"q","completion":"a"}`, nil, Example{Messages: turns("q", "a"), Line: 1}},
		{"a.csv", "q,a\nx,y\n", map[string]string{"query": "q", "positive": "a"},
			Example{Query: "x", Positive: "y", Line: 2}},
		{"a", `{"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function",` +
			`"function":{"name":"f","arguments":"{\"x\":1}"}}]}],"tools":[{"function":{"name":"f"}}]}`,
			nil, Example{Messages: []Message{call}, Tools: []Tool{{Name: "f"}}, Line: 1}},
		{"a.csv", "text,label\na,b\nc,\n", nil, "line 3: its label is blank"},
		{"a.csv", "text,stars\na,b\n", nil, `no column "label", only "text", "stars". Want`},
		{"a.csv", "question,response\na,b\n", nil, `no column "prompt", only "question", "response". Want`},
		{"a.jsonl", `{"question":"a","completion":"b"}`, nil, "as with --column prompt=NAME"},
		{"a.tsv", "text\tpositive\tnegative\na\tb\tc\n", nil, `no column "query"`},
		{"a.csv", "a,b\nc,d\n", nil, `no column "text"`},
		{"a.csv", "text,label,prompt,response\na,b,c,d\n", nil, "two jobs"},
		{"a.csv", "text,label\na,b\n", map[string]string{"txt": "text"}, "no job has"},
		{"a.jsonl", `{"text":"a","label":["x"]}`, nil, "line 1 has a list"},
		{"a.jsonl", `{"messages":[{"role":"user","weight":0}]}`, nil, `unknown field "weight"`},
		{"a.jsonl", "", nil, "no rows"},
		{"a.csv", "query,positive,negative,negative\nq,p,m,n\n", nil, `"negative" more than once`},
	} {
		got, err := ReadExamples(strings.NewReader(c.data), c.name, c.columns)
		if part, fails := c.want.(string); fails && err != nil && strings.Contains(err.Error(), part) {
			continue
		}
		if err != nil || !reflect.DeepEqual(got[0], c.want) {
			t.Errorf("%q: got %+v and %v, want %+v", c.data, got, err, c.want)
		}
	}
}

func TestAnOptionalColumnMayComeLate(t *testing.T) {
	data := strings.Repeat(`{"prompt":"q","response":"a"}`+"\n", 200) + `{"system":"s","prompt":"q","response":"a"}`
	examples := sure(ReadExamples(strings.NewReader(data), "a.jsonl", nil))
	if last := examples[200].Messages; len(examples[0].Messages) != 2 || last[0].Role != "system" {
		t.Errorf("the last row has the messages %+v", last)
	}
}

func FuzzReadExamples(f *testing.F) {
	f.Add("text,label\na,b\n")
	f.Add(`{"messages":[{"role":"user","content":"q"},{"role":"assistant","content":"a"}],"tools":[]}`)
	f.Fuzz(func(t *testing.T, data string) {
		if examples, err := ReadExamples(strings.NewReader(data), "", nil); err == nil {
			_, _ = jobOf(examples)
		}
	})
}
