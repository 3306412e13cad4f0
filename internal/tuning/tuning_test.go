package tuning

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/trainable"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestARightAnswerIsNeverANegative(t *testing.T) {
	var rows []Row
	o := &ranking{answers: map[[2]int]bool{}}
	for _, keys := range [][]int{{1, 10}, {2, 10}, {3, 11, 1}, {1, 11}} {
		rows = append(rows, Row{Keys: keys, Texts: make([]trainable.Text, len(keys))})
		o.answers[[2]int(keys)] = true
	}
	c := o.contestOf(rows[:3], nil)
	want := []float32{0, unseen, unseen, 0, 0, 0, 0, 0, 0}
	if !slices.Equal(c.documents, []int{10, 11, 1}) || !slices.Equal(c.labels, []int64{0, 0, 1}) ||
		!slices.Equal(c.bias, want) {
		t.Errorf("got %+v", c)
	}
}

func TestEqualVectorsScoreAsChance(t *testing.T) {
	c := contest{labels: []int64{0, 1}, bias: make([]float32, 2*4)}
	got := c.score(slices.Repeat([][]float32{{1, 0}}, 2+4))
	if got.Accuracy != 0.25 || math.Abs(got.Loss-math.Log(4)) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}

func TestPassesAddUpToTheirBatch(t *testing.T) {
	var rows []Row
	for i := range 6 {
		text := trainable.Text{IDs: slices.Repeat([]int64{int64(i)}, 2+3*i)}
		for at := range i + 1 {
			text.Wanted, text.Labels = append(text.Wanted, at), append(text.Labels, int64(7*at))
		}
		rows = append(rows, Row{Texts: []trainable.Text{text}})
	}
	model := decodertest.Random(t, nil)
	losses := func(parts int) []float64 {
		l := sure(Open(sure(engine.FromPath(model)), format.Tuning{Job: format.Answering}, nil))
		defer l.Close()
		r := sure(l.Start(Plan{Epochs: 3, Batch: 6, Rate: 1e-3}, rows))
		for step := range r.Steps() {
			r.cut, r.parts = step, l.passes(rows, parts, 6)
			if len(r.parts) != parts {
				t.Fatalf("got %d passes, want %d", len(r.parts), parts)
			}
			sure(r.Step(t.Context()))
		}
		return r.Losses
	}
	got, want := losses(3), losses(1)
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRanksTakeNoNegativesFromADefaultBatch(t *testing.T) {
	for _, c := range []struct{ rows, ranks, busy, steps int }{
		{6400, 1, 1, 400},
		{6400, 4, 4, 100},
		{1280, 4, 2, 40},
		{320, 4, 1, 20},
	} {
		plan := Plan{Epochs: 2, Batch: 32}.Widened(c.rows, c.ranks)
		r := Run{learner: &Learner{job: format.Embedding}, batches: batches{Plan: plan, rows: make([]Row, c.rows)}}
		var sizes []int
		for _, part := range r.partsOf(r.Batch(0)) {
			sizes = append(sizes, len(part))
		}
		if !slices.Equal(sizes, slices.Repeat([]int{32}, c.busy)) || r.Steps() != c.steps {
			t.Errorf("%+v: got %d steps, with parts of %v rows", c, r.Steps(), sizes)
		}
	}
}

func TestHoldOutKeepsLabelsAndTwinsTogether(t *testing.T) {
	rows := []Kin{{"only", "rare"}}
	for i := range 99 {
		rows = append(rows, Kin{fmt.Sprint(i % 90), []string{"a", "a", "b"}[i%3]})
	}
	for seed := range int64(20) {
		trained, held := HoldOut(rows, 30, seed)
		counts := map[string]int{}
		for _, i := range held {
			counts[rows[i].Label]++
			if slices.ContainsFunc(trained, func(j int) bool { return rows[j].Input == rows[i].Input }) {
				t.Errorf("%v is on both sides", rows[i])
			}
		}
		if len(trained) != 70 || len(held) != 30 || counts["rare"] > 0 || counts["b"] < 7 || counts["b"] > 13 {
			t.Errorf("held out %v, and left %d", counts, len(trained))
		}
	}
}

func TestAFolderKeepsOneWholeResult(t *testing.T) {
	f := Folder(testenv.Folder(t, map[string]string{".git/HEAD": "mine"}))
	write := func(contents string, names ...string) Files {
		files := Files{}
		for _, name := range names {
			files.Add(name, []byte(contents))
		}
		return files
	}
	holds := func(want map[string]string) {
		t.Helper()
		got := map[string]string{}
		err := fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
			if !entry.IsDir() && name != manifestName {
				got[name] = string(sure(os.ReadFile(f.path(name))))
			}
			return err
		})
		if want[".git/HEAD"] = "mine"; err != nil || !maps.Equal(got, want) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	}
	sure(0, f.Write(write("1", "a", "sub/b")))
	failing := write("2", "a")
	failing["c"] = func(io.Writer) error { return errors.New("no space") }
	if f.Write(failing) == nil {
		t.Error("a failure was lost")
	}
	holds(map[string]string{"a": "1", "sub/b": "1"})

	// This is what a kill leaves, once the earlier result is gone and one new file has moved.
	sure(0, Folder(f.path(workName, readyName)).Write(write("3", "a", "c")))
	sure(0, errors.Join(os.RemoveAll(f.path("sub")), os.Remove(f.path(manifestName))))
	sure(0, os.Rename(f.path(workName, readyName, "a"), f.path("a")))
	sure(0, errors.Join(f.Check(), f.prepare()))
	holds(map[string]string{"a": "3", "c": "3"})

	sure(0, f.Write(write("4", "sub/d")))
	holds(map[string]string{"sub/d": "4"})
}
