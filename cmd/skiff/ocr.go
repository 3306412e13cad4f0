package main

import (
	"encoding/json"
	"fmt"
	"image"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

type ocrCommand struct {
	engine engineFlags
	models task.OCRModels
	draw   drawing
	json   bool

	printed bool // whether any image's lines have been
}

func newOCR() *cobra.Command {
	c := &ocrCommand{}
	cmd := &cobra.Command{
		Use:   "ocr IMAGE...",
		Short: "Read the text in images",
		Long: `Read the text in images, whichever way up, and print its lines in reading order.
An IMAGE is a PNG, JPEG, GIF, WebP, BMP, TIFF or PNM file of up to 134 million pixels,
or - for standard input. Every page of a TIFF is read. The default models, PP-OCRv5's
mobile pair for Chinese, English and Japanese, are downloaded on first use.`,
		Example: `  skiff ocr receipt.jpg
  skiff ocr page.png --json --draw boxes.png
  skiff ocr scans/*.tif --det det.onnx --rec rec.mnn --characters keys.txt`,
		Args: c.draw.checkImages,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.models.Detector, "det", "", "find lines with `MODEL`")
	flags.StringVar(&c.models.Classifier, "cls", "",
		"tell which lines are upside down with `MODEL`, and not by reading them")
	flags.StringVar(&c.models.Recognizer, "rec", "", "read lines with `MODEL`")
	flags.StringVar(&c.models.Characters, "characters", "",
		"take --rec's characters from `FILE`: one on each line, or an inference.yml")
	flags.BoolVar(&c.json, "json", false, "print an object for each image or page, with boxes and scores")
	c.draw.addTo(cmd)
	c.engine.addTo(cmd)
	return cmd
}

func (c *ocrCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkFolderOf(c.draw.path); err != nil {
		return err
	}
	load := func() (*task.OCR, error) { return loadTask(cmd, &c.engine, c.models, task.NewOCR) }
	show := func(at page, m image.Image, lines []task.Line) (err error) {
		if c.json {
			err = printLinesAsJSON(cmd.OutOrStdout(), at, m.Bounds().Size(), lines)
		} else {
			err = c.printLines(cmd.OutOrStdout(), at, lines, len(args) > 1 || at.several)
		}
		if err != nil {
			return err
		}
		return c.draw.write(at, m, func(out *image.RGBA) error {
			outlineLines(out, lines)
			return nil
		})
	}
	return eachImage(cmd, args, load, (*task.OCR).Read, show)
}

// printLines heads each of several images as head(1) does.
func (c *ocrCommand) printLines(w io.Writer, at page, lines []task.Line, several bool) error {
	var text strings.Builder
	if c.printed {
		text.WriteByte('\n')
	}
	c.printed = true
	if several {
		fmt.Fprintf(&text, "==> %s <==\n", describe.Printable(at.String()))
	}
	for _, line := range lines {
		fmt.Fprintln(&text, describe.Printable(line.Text))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func printLinesAsJSON(w io.Writer, at page, size image.Point, lines []task.Line) error {
	type line struct {
		Text  string    `json:"text"`
		Score float64   `json:"score"`
		Box   [4][2]int `json:"box"`
	}
	result := struct {
		Input  string `json:"input"`
		Page   int    `json:"page,omitempty"`
		Width  int    `json:"width"`
		Height int    `json:"height"`
		Lines  []line `json:"lines"`
	}{at.file, at.number, size.X, size.Y, make([]line, len(lines))}
	for i, l := range lines {
		result.Lines[i] = line{Text: l.Text, Score: math.Round(l.Score*1e4) / 1e4}
		for j, p := range l.Box {
			result.Lines[i].Box[j] = [2]int{p.X, p.Y}
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
