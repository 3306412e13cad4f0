package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/task"
)

const repository = "Xenova/all-MiniLM-L6-v2"

// workload is some texts of 8 to 64 tokens, and the library's vectors for them.
type workload struct {
	folder   string
	embedder *task.Embedder
	texts    []string
	vectors  [][]float32
}

func newWorkload(ctx context.Context) (w *workload, err error) {
	w = &workload{}
	w.folder, err = download(ctx)
	if err != nil {
		return nil, err
	}
	words := strings.Fields("the a cat river bank law sleeps runs under over " +
		"old green city money music and of train letter winter")
	r := rand.New(rand.NewPCG(1, 1))
	for range 512 {
		text := make([]string, 6+r.IntN(57))
		for i := range text {
			text[i] = words[r.IntN(len(words))]
		}
		w.texts = append(w.texts, strings.Join(text, " "))
	}
	w.embedder, err = task.NewEmbedder(ctx, w.folder)
	if err != nil {
		return nil, err
	}
	w.vectors, err = w.embedder.Embed(ctx, w.texts)
	return w, err
}

func (w *workload) library(length time.Duration) float64 {
	done := 0
	begun := time.Now()
	for ; time.Since(begun) < length; done += len(w.texts) {
		_, err := w.embedder.Embed(context.Background(), w.texts)
		must(err)
	}
	return float64(done) / time.Since(begun).Seconds()
}

var errBusy = errors.New("429")

// ask has a server embed one text, and checks the vector's direction, since the peer normalises it.
func (w *workload) ask(s *server, n int) error {
	n %= len(w.texts)
	body := fmt.Appendf(nil, `{"input": [%q], "encoding_format": "base64"}`, w.texts[n])
	response, err := s.client.Post("http://"+s.address+"/v1/embeddings", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return errBusy
	}
	var answer struct{ Data []struct{ Embedding []byte } }
	if json.Unmarshal(body, &answer) != nil || len(answer.Data) != 1 {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	got := unit(memory.Cast[float32](answer.Data[0].Embedding))
	want := unit(w.vectors[n])
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-5 }) {
		return fmt.Errorf("the vector of text %d is wrong", n)
	}
	return nil
}

func unit(vector []float32) []float64 {
	squares := 0.0
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	scaled := make([]float64, len(vector))
	for i, x := range vector {
		scaled[i] = float64(x) / math.Sqrt(squares)
	}
	return scaled
}

func download(ctx context.Context) (folder string, err error) {
	client, err := hub.New()
	if err != nil {
		return "", err
	}
	if _, err := client.File(ctx, repository, "onnx/model.onnx"); err != nil {
		return "", err
	}
	tokenizer, err := client.File(ctx, repository, "tokenizer.json")
	return filepath.Dir(tokenizer), err
}
