// Command embedfolder embeds each text file that a pattern matches, and writes a line
// of JSON for each: {"file": ..., "vector": [...]}. It takes Beam's flags too.
//
//	go run ./examples/embedfolder --input 'notes/*.txt' --output vectors.jsonl
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/fileio"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/skiffbeam"
)

func init() {
	register.Function2x3(readText)
	register.Function2x2(format)
}

func main() {
	input := flag.String("input", "", "embed the files that match `PATTERN`")
	output := flag.String("output", "", "write the vectors to `FILE`")
	model := flag.String("model", "", "use `MODEL`: a folder or hf:ORG/NAME (default all-MiniLM-L6-v2)")
	flag.Parse()
	beam.Init()
	if *input == "" || *output == "" {
		log.Fatal("want --input and --output")
	}
	if err := beamx.Run(context.Background(), pipeline(*model, *input, *output)); err != nil {
		log.Fatal(err)
	}
}

func pipeline(model, input, output string) *beam.Pipeline {
	p, s := beam.NewPipelineWithRoot()
	matches := fileio.MatchFiles(s, input, fileio.MatchEmptyDisallow())
	// One worker lists the files, and would keep them all to itself.
	files := fileio.ReadMatches(s, beam.Reshuffle(s, matches))
	texts := beam.ParDo(s, readText, files)
	vectors := skiffbeam.Embed(s, skiffbeam.Config{Model: model}, texts)
	textio.Write(s, output, beam.ParDo(s, format, vectors))
	return p
}

// readText takes UTF-8, or UTF-16 that has a byte-order mark.
func readText(ctx context.Context, file fileio.ReadableFile) (path, text string, err error) {
	text, err = file.ReadString(ctx)
	if err == nil {
		text, _, err = transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	}
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", file.Metadata.Path, err)
	}
	return file.Metadata.Path, text, nil
}

type record struct {
	File   string    `json:"file"`
	Vector []float32 `json:"vector"`
}

func format(path string, vector []float32) (string, error) {
	line, err := json.Marshal(record{path, vector})
	return string(line), err
}
