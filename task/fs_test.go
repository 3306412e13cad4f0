package task

import (
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/ocrtest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// inMemory has the files of dir in the folder "in/model", so that no path of it leads anywhere on disk.
func inMemory(t *testing.T, dir string) Option {
	t.Helper()
	disk, memory := os.DirFS(dir), fstest.MapFS{}
	must(t, fs.WalkDir(disk, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(disk, name)
		memory[path.Join("in/model", name)] = &fstest.MapFile{Data: data}
		return err
	}))
	return WithFS(memory)
}

func TestAnEmbedderLoadsFromAnFS(t *testing.T) {
	dir := embedtest.Folder(t, pooledBy(`{"pooling_mode": "max"}`))
	for name, option := range map[string]Option{
		"in/model": inMemory(t, dir), "./in/model/": inMemory(t, dir), "in/model/onnx/model.onnx": inMemory(t, dir),
		".": WithFS(os.DirFS(dir)), "onnx": WithFS(os.DirFS(dir)),
	} {
		e, err := NewEmbedder(t.Context(), name, option)
		must(t, err)
		got, err := e.Embed(t.Context(), []string{"c a"})
		if err != nil || !slices.Equal(got[0], []float32{5, 1, 11}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		must(t, e.Close())
	}
}

func TestClassifiersLoadFromAnFS(t *testing.T) {
	dir := tiny.Critic().Folder(t, nil)
	texts, err := NewTextClassifier(t.Context(), "in/model", inMemory(t, dir))
	must(t, err)
	defer texts.Close()
	got, err := texts.Classify(t.Context(), []string{"good"})
	must(t, err)
	want, err := opened(t, NewTextClassifier, dir).Classify(t.Context(), []string{"good"})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v, %v", got, want, err)
	}

	reranker, err := NewReranker(t.Context(), "in/model", inMemory(t, dir))
	must(t, err)
	must(t, reranker.Close())
	images, err := NewImageClassifier(t.Context(), "in/model", inMemory(t, tiny.Painter().Folder(t, nil)))
	must(t, err)
	must(t, images.Close())
}

func TestAGeneratorLoadsFromAnFS(t *testing.T) {
	messages, sampling := []Message{{Role: "user", Content: "Hello"}}, Sampling{MaxTokens: 4}
	checkpoint := decodertest.Random(t, nil)
	want := record(openGenerator(t, checkpoint).Reply(t.Context(), messages, sampling))
	parts := testenv.Folder(t, gguftest.Decoder(t, checkpoint).Split("m", 2))
	for _, dir := range []string{checkpoint, parts} {
		got := record(openGenerator(t, "in/model", inMemory(t, dir)).Reply(t.Context(), messages, sampling))
		if got.err != nil || !slices.Equal(got.ids, want.ids) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAnEncoderDecoderLoadsFromAnFS(t *testing.T) {
	dir, sampling := decodertest.RandomT5(t, nil), Sampling{MaxTokens: 4, Beams: 2}
	want := record(openGenerator(t, dir).Generate(t.Context(), "Hello", sampling))
	got := record(openGenerator(t, "in/model", inMemory(t, dir)).Generate(t.Context(), "Hello", sampling))
	if got.err != nil || !slices.Equal(got.ids, want.ids) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTextJobsLoadFromAnFS(t *testing.T) {
	ctx := t.Context()
	finder := sure(NewEntityFinder(ctx, "in/model", inMemory(t, tiny.Tagger().Folder(t, nil))))
	defer finder.Close()
	if got := sure(finder.Find(ctx, []string{"so good"}))[0]; len(got) != 1 || got[0].Text != "good" {
		t.Errorf("the entities are %v", got)
	}
	answerer := sure(NewAnswerer(ctx, "in/model", inMemory(t, tiny.Pointer().Folder(t, nil))))
	defer answerer.Close()
	if got := sure(answerer.Answer(ctx, "a", "so good bad")); got.Text != "good bad" {
		t.Errorf("the answer is %v", got)
	}
	reasoner := inMemory(t, tiny.Reasoner().Folder(t, nil))
	must(t, sure(NewZeroShotClassifier(ctx, "in/model", reasoner)).Close())
	must(t, sure(NewPairClassifier(ctx, "in/model", reasoner)).Close())
}

func TestModulesLoadFromAnFS(t *testing.T) {
	ctx := t.Context()
	dir := embedtest.Folder(t, projecting(denseSizes+`, "activation_function": "torch.nn.ReLU"}`))
	projected := sure(NewEmbedder(ctx, "in/model", inMemory(t, dir)))
	defer projected.Close()
	if got := sure(projected.EmbedQuery(ctx, "a")); !slices.Equal(got, []float32{0, 7}) {
		t.Errorf("with a Dense module, got %v", got)
	}
	sparse := sure(NewSparseEmbedder(ctx, "in/model", inMemory(t, embedtest.SparseFolder(t, nil))))
	defer sparse.Close()
	if got := sure(sparse.EmbedQuery(ctx, "a")); !slices.Equal(got.Indices, []int32{3, 5}) {
		t.Errorf("the sparse vector is %v", got)
	}
}

func TestOCRLoadsFromAnFS(t *testing.T) {
	option := inMemory(t, ocrtest.Folder(t, files{"keys.txt": "x\ny\nz\n"}))
	models := OCRModels{Detector: "in/model/det.onnx", Recognizer: "in/model/bare", Characters: "in/model/keys.txt"}
	got := readTexts(t, openOCR(t, models, option), ocrtest.Page(0, "rgbbgr"))
	if !slices.Equal(got, []string{"xyzzyx"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnFSStandsInForTheDiskAndTheHub(t *testing.T) {
	dir := embedtest.Folder(t, nil)
	for name, want := range map[string]string{
		"": "not a path within", "hf:org/name": "not a path within", dir: "not a path within",
		"../model": "not a path within", "out": "does not exist", "in": "tokenizer.json",
	} {
		_, err := NewEmbedder(t.Context(), name, inMemory(t, dir))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", name, err, want)
		}
	}
}
