// Ask indexes the .md and .txt files in a folder, and answers questions about them:
//
//	go run -C examples/ask . notes "Who keeps the key to the boathouse?"
//
// With no question, it reads one from each line of standard input. The models are downloaded on first use.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/philippgille/chromem-go"

	"github.com/skiff/skiff/task"
)

// passages is how many chunks the language model reads for a question.
const passages = 3

func main() {
	log.SetFlags(0)
	embedder := flag.String("embedder", "", "the `MODEL` that finds passages (default all-MiniLM-L6-v2)")
	generator := flag.String("generator", "", "the `MODEL` that answers (default SmolLM2-135M-Instruct)")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: ask [-embedder MODEL] [-generator MODEL] FOLDER [QUESTION...]")
	}
	var questions io.Reader = os.Stdin
	if flag.NArg() > 1 {
		questions = strings.NewReader(strings.Join(flag.Args()[1:], "\n"))
	}
	err := run(context.Background(), *embedder, *generator, flag.Arg(0), questions, os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, embedderName, generatorName, folder string, questions io.Reader, w io.Writer) error {
	embedder, err := task.NewEmbedder(ctx, embedderName)
	if err != nil {
		return err
	}
	defer embedder.Close()
	chunks, err := readChunks(os.DirFS(folder), embedder)
	if err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	index, err := newIndex(ctx, embedder, chunks)
	if err != nil {
		return err
	}
	generator, err := task.NewGenerator(ctx, generatorName)
	if err != nil {
		return err
	}
	defer generator.Close()

	lines := bufio.NewScanner(questions)
	for lines.Scan() {
		question := strings.TrimSpace(lines.Text())
		if question == "" {
			continue
		}
		found, err := index.Query(ctx, question, min(passages, index.Count()), nil, nil)
		if err != nil {
			return err
		}
		if err := answer(ctx, w, generator, question, found); err != nil {
			return err
		}
	}
	return lines.Err()
}

// answer prints the reply as it is written, and then where its passages came from.
func answer(
	ctx context.Context, w io.Writer, generator *task.Generator, question string, found []chromem.Result,
) error {
	var notes, sources []string
	for _, passage := range found {
		notes = append(notes, passage.Content)
		sources = append(sources, passage.ID)
	}
	messages := []task.Message{
		{Role: "system", Content: "Answer the question in one sentence, from the notes alone."},
		{Role: "user", Content: "Notes:\n" + strings.Join(notes, "\n\n") + "\n\nQuestion: " + question},
	}
	for token, err := range generator.Reply(ctx, messages, task.Sampling{MaxTokens: 80}) {
		if err != nil {
			return err
		}
		fmt.Fprint(w, token.Text)
	}
	_, err := fmt.Fprintf(w, "\n  from %s\n", strings.Join(sources, ", "))
	return err
}
