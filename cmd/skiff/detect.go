package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

type detectCommand struct {
	engine  engineFlags
	model   string
	options task.DetectOptions
	draw    drawing
	json    bool

	printed bool // whether any image's objects have been
}

func newDetect() *cobra.Command {
	c := &detectCommand{}
	cmd := &cobra.Command{
		Use:   "detect IMAGE...",
		Short: "Find the objects in images",
		Long: `Find the objects in images, and print each one's score, label and box, the surest first.
A box is its left, top, right and bottom, in pixels. An IMAGE is a PNG, JPEG, GIF, WebP,
BMP, TIFF or PNM file, or - for standard input. The MODEL is a DETR or RT-DETR checkpoint,
or a YOLO model's ONNX export. The default, DETR with ResNet-50, knows COCO's 80 kinds of
object, and is downloaded on first use.`,
		Example: `  skiff detect street.jpg
  skiff detect street.jpg --threshold 0.9 --draw boxes.png
  skiff detect --model yolo11n.onnx --json photos/*.jpg`,
		Args: c.checkArgs,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL` (default hf:facebook/detr-resnet-50)")
	flags.Var(optional[float64]{&c.options.Threshold}, "threshold",
		"keep the objects that score over `P` (default 0.5, or 0.25 for YOLO)")
	flags.Var(optional[float64]{&c.options.IoU}, "iou",
		"drop a YOLO box that overlaps a surer one of its class by over `SHARE` (default 0.7, or 0.45 for YOLOv5)")
	flags.BoolVar(&c.json, "json", false, "print a line of JSON for each image or page")
	c.draw.addTo(cmd)
	c.engine.addTo(cmd)
	return cmd
}

func (c *detectCommand) checkArgs(cmd *cobra.Command, args []string) error {
	isShare := func(x *float64) bool { return x == nil || *x >= 0 && *x <= 1 }
	switch {
	case !isShare(c.options.Threshold):
		return fmt.Errorf("--threshold is %v, want 0 to 1", *c.options.Threshold)
	case !isShare(c.options.IoU):
		return fmt.Errorf("--iou is %v, want 0 to 1", *c.options.IoU)
	}
	return c.draw.checkImages(cmd, args)
}

func (c *detectCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkFolderOf(c.draw.path); err != nil {
		return err
	}
	load := func() (*task.Detector, error) {
		detector, err := loadTask(cmd, &c.engine, c.model, task.NewDetector)
		if err != nil {
			return nil, err
		}
		tuned, err := detector.With(c.options)
		if err != nil {
			return nil, errors.Join(err, detector.Close())
		}
		return tuned, nil
	}
	show := func(at page, m image.Image, objects []task.Object) (err error) {
		if c.json {
			err = printObjectsAsJSON(cmd.OutOrStdout(), at, m.Bounds().Size(), objects)
		} else {
			err = c.printObjects(cmd, at, objects, len(args) > 1 || at.several)
		}
		if err != nil {
			return err
		}
		return c.draw.write(at, m, func(out *image.RGBA) error { return drawObjects(out, objects) })
	}
	return eachImage(cmd, args, load, (*task.Detector).Detect, show)
}

// printObjects heads each of several images as head(1) does.
func (c *detectCommand) printObjects(cmd *cobra.Command, at page, objects []task.Object, several bool) error {
	w, name := cmd.OutOrStdout(), describe.Printable(at.String())
	if c.printed {
		fmt.Fprintln(w)
	}
	c.printed = true
	if several {
		fmt.Fprintf(w, "==> %s <==\n", name)
	}
	if len(objects) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "skiff: %s: no object scores over the --threshold\n", name)
	}
	t := newTable(w)
	for _, object := range objects {
		box := object.Box.Rectangle()
		t.row(fmt.Sprintf("%.4f", object.Score), object.Label, box.Min.X, box.Min.Y, box.Max.X, box.Max.Y)
	}
	return t.Flush()
}

func printObjectsAsJSON(w io.Writer, at page, size image.Point, objects []task.Object) error {
	type object struct {
		Label string     `json:"label"`
		Score float64    `json:"score"`
		Box   [4]float64 `json:"box"`
	}
	result := struct {
		Input   string   `json:"input"`
		Page    int      `json:"page,omitempty"`
		Width   int      `json:"width"`
		Height  int      `json:"height"`
		Objects []object `json:"objects"`
	}{at.file, at.number, size.X, size.Y, make([]object, len(objects))}
	for i, o := range objects {
		result.Objects[i] = object{Label: o.Label, Score: math.Round(o.Score*1e4) / 1e4}
		for j, edge := range []float64{o.Box.Left, o.Box.Top, o.Box.Right, o.Box.Bottom} {
			result.Objects[i].Box[j] = math.Round(edge*100) / 100
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
