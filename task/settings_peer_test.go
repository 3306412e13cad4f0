package task

import (
	"bytes"
	"encoding/json"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tokenizer"
)

type peerEncoding struct {
	tokenizer.Encoding
	Text string
}

func TestSettingsMatchTheirLibraries(t *testing.T) {
	root := t.TempDir()
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/settings.py", root)
	var complaints bytes.Buffer
	peer.Stderr = &complaints
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var want struct {
		Texts     []string
		Encodings map[string][]peerEncoding
		Vectors   map[string][][]float32
		Logits    map[string][]float64
	}
	must(t, json.Unmarshal(output, &want))
	if len(want.Encodings) == 0 || len(want.Vectors) == 0 || len(want.Logits) == 0 {
		t.Fatalf("the peer left out some cases: %.200s", output)
	}

	for name, encodings := range want.Encodings {
		t.Run(name, func(t *testing.T) { compareEncodings(t, filepath.Join(root, name), want.Texts, encodings) })
	}
	for name, vectors := range want.Vectors {
		t.Run(name, func(t *testing.T) {
			got, err := open(t, filepath.Join(root, name)).Embed(t.Context(), want.Texts)
			if err != nil || !slices.EqualFunc(got, vectors, func(a, b []float32) bool { return within(a, b, 1e-4) }) {
				t.Errorf("got %v, %v; want %v", got, err, vectors)
			}
		})
	}
	for name, logits := range want.Logits {
		t.Run(name, func(t *testing.T) {
			reranker := opened(t, NewReranker, filepath.Join(root, name))
			matches, err := reranker.Rerank(t.Context(), want.Texts[0], want.Texts)
			must(t, err)
			for _, m := range matches {
				if math.Abs(m.Logit-logits[m.Index]) > 1e-4 {
					t.Errorf("got %v, want the logit %v", m, logits[m.Index])
				}
			}
		})
	}
}

// compareEncodings wants one for each text, and then one for the first and the last as a pair of 16 tokens.
func compareEncodings(t *testing.T, dir string, texts []string, want []peerEncoding) {
	site, _, err := locate.With[Option](t.Context(), dir, nil)
	must(t, err)
	loaded, err := loadTokenizer(t.Context(), site)
	must(t, err)
	for i, w := range want {
		var got tokenizer.Encoding
		if i < len(texts) {
			got, err = loaded.Encode(texts[i], tokenizer.EncodeOptions{})
		} else {
			got, err = loaded.EncodePair(texts[0], texts[len(texts)-1], tokenizer.EncodeOptions{MaxLength: 16})
		}
		must(t, err)
		text, err := loaded.Decode(got.IDs, tokenizer.DecodeOptions{})
		must(t, err)
		if !slices.Equal(got.IDs, w.IDs) || !slices.Equal(got.TypeIDs, w.TypeIDs) || text != w.Text {
			t.Errorf("text %d:\n got %v %q\nwant %v %q", i, got, text, w.Encoding, w.Text)
		}
	}
}
