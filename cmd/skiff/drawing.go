package main

import (
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/atomicfile"
)

// drawing is the flag --draw: where to write an image with a command's results on it.
type drawing struct{ path string }

func (d *drawing) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(parsed[string]{&d.path, pngPath}, "draw",
		"write the image with its boxes to `FILE`, a .png; several pages go to NAME-1.png and so on")
}

func pngPath(path string) (string, error) {
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return "", errors.New("want a name that ends in .png")
	}
	return path, nil
}

func (d *drawing) checkImages(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("want an IMAGE")
	case d.path == "":
		return nil
	case len(args) > 1:
		return fmt.Errorf("--draw takes one IMAGE, got %d", len(args))
	}
	return checkOverwrite(args[0], d.path)
}

func checkOverwrite(name, drawing string) error {
	input, _ := os.Stat(name)
	if output, err := os.Stat(drawing); err == nil && os.SameFile(input, output) {
		return errors.New("--draw would overwrite the IMAGE: give it another name")
	}
	return nil
}

// write marks a copy of an image, if the flag was given. Several pages go to out-1.png, out-2.png and so on.
func (d *drawing) write(at page, m image.Image, mark func(*image.RGBA) error) error {
	path := d.path
	if path == "" {
		return nil
	}
	if at.several {
		extension := filepath.Ext(path)
		path = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), at.number, extension)
	}
	if err := checkOverwrite(at.file, path); err != nil {
		return err
	}
	out := image.NewRGBA(m.Bounds())
	draw.Draw(out, out.Rect, m, out.Rect.Min, draw.Src)
	if err := mark(out); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, out) })
}
