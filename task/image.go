package task

import (
	"fmt"
	"image"
	"iter"

	"github.com/skiff/skiff/internal/media/picture/imagefile"
)

// DecodeImage decodes a PNG, JPEG, GIF, WebP, BMP, TIFF or PNM file of up to 2²⁷
// pixels. The result is turned as the file's EXIF or XMP data says, and is opaque:
// what was transparent is white, or black or grey if white would hide the rest.
//
// An animation gives its first frame. A TIFF file of several pages is an error:
// read it with [DecodePages].
func DecodeImage(file []byte) (image.Image, error) {
	pages, err := imagefile.Pages(file)
	if err != nil {
		return nil, err
	}
	if len(pages) > 1 {
		return nil, fmt.Errorf("the TIFF file has %d pages: read it with task.DecodePages", len(pages))
	}
	return pages[0].Decode()
}

// DecodePages is [DecodeImage] for files that may have several pages. It yields
// an image or an error for each page in turn, and decodes a page only when its turn
// comes. A file that breaks off, or has over 10,000 pages, ends with an error.
func DecodePages(file []byte) iter.Seq2[image.Image, error] {
	return func(yield func(image.Image, error) bool) {
		pages, err := imagefile.Pages(file)
		for _, page := range pages {
			if !yield(page.Decode()) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
