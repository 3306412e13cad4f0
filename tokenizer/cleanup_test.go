package tokenizer

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// cleaningTokenizer returns a tokenizer that cleans up, and whose ids are the characters of ASCII.
func cleaningTokenizer(t *testing.T) *Tokenizer {
	tokenizer, err := stating("bert", `"clean_up_tokenization_spaces": true`).Parse([]byte(casedBert))
	if err != nil {
		t.Fatal(err)
	}
	tokenizer.added.tokens = nil
	tokenizer.tokenOf = func(id int32) (string, bool) { return string(id), true }
	tokenizer.decoders = []decoder{}
	return tokenizer
}

func idsOfASCII(text string) (ids []int64) {
	for _, r := range text {
		ids = append(ids, int64(r))
	}
	return ids
}

func TestDecodeCleansUpSpaces(t *testing.T) {
	got, err := cleaningTokenizer(t).Decode(idsOfASCII("I do n't know , it 's l ' eau . We do not !"), DecodeOptions{})
	if want := "I don't know, it's l'eau. We do not!"; got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestAStreamCleansUpAsDecodeDoes(t *testing.T) {
	tokenizer := cleaningTokenizer(t)
	pieces := []string{" ", "'", " '", " n", "t", "ve", "re", "m", "s", ".", "x"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var ids []int64
		for range 8 {
			ids = append(ids, idsOfASCII(pieces[random.IntN(len(pieces))])...)
		}
		stream := tokenizer.NewStream(nil, DecodeOptions{})
		var got strings.Builder
		for _, id := range ids {
			piece, _ := stream.Add(id)
			got.WriteString(piece)
		}
		rest, _ := stream.Flush()
		if want, _ := tokenizer.Decode(ids, DecodeOptions{}); got.String()+rest != want {
			t.Fatalf("got %q and %q, want %q", got.String(), rest, want)
		}
	}
}
