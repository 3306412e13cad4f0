// Command masks times Skiff's side of bench/grammar. It takes a tokenizer's file, reads the cases
// as JSON from its input, and prints the tokens and the times as JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/skiff/skiff/internal/generate/grammar"
	"github.com/skiff/skiff/tokenizer"
)

type testCase struct{ Schema, Answer string }

type report struct {
	Tokens     [][]byte      `json:"tokens"`
	Vocabulary time.Duration `json:"vocabulary"`
	Cases      []caseReport  `json:"cases"`
}

type caseReport struct {
	IDs []int64 `json:"ids"`
	// First is on a new vocabulary, and Second on the same again. Each compiles the schema afresh.
	First  timing `json:"first"`
	Second timing `json:"second"`
}

type timing struct {
	Ready  time.Duration   `json:"ready"`
	Tokens []time.Duration `json:"tokens"`
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: masks TOKENIZER <CASES")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	var cases []testCase
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		return err
	}
	t, err := tokenizer.Load(path)
	if err != nil {
		return err
	}
	var r report
	r.Tokens, err = t.TokenBytes()
	if err != nil {
		return err
	}
	for _, c := range cases {
		encoding, err := t.Encode(c.Answer, tokenizer.EncodeOptions{NoSpecialTokens: true})
		if err != nil {
			return err
		}
		start := time.Now()
		vocabulary := grammar.NewVocabulary(r.Tokens)
		r.Vocabulary = time.Since(start)
		runtime.GC()

		result := caseReport{IDs: encoding.IDs}
		for _, use := range []*timing{&result.First, &result.Second} {
			*use, err = follow(c.Schema, encoding.IDs, r.Tokens, vocabulary)
			if err != nil {
				return err
			}
		}
		r.Cases = append(r.Cases, result)
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func follow(schema string, ids []int64, tokens [][]byte, vocabulary *grammar.Vocabulary) (timing, error) {
	start := time.Now()
	g, err := grammar.FromSchema([]byte(schema))
	if err != nil {
		return timing{}, err
	}
	m := g.Start(vocabulary)
	times := timing{Ready: time.Since(start)}
	for _, id := range ids {
		start = time.Now()
		mask, err := m.Mask()
		if err != nil {
			return timing{}, err
		}
		isAccepted := m.Accept(tokens[id])
		times.Tokens = append(times.Tokens, time.Since(start))
		if !isAccepted || mask[id/64]&(1<<(id%64)) == 0 {
			return timing{}, fmt.Errorf("the token %q is masked out", tokens[id])
		}
	}
	return times, nil
}
