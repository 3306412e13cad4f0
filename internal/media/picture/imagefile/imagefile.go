// Package imagefile reads the pages of an image file as a person would see them.
// It is apart from package picture so that the engine does not link its TIFF library.
package imagefile

import (
	"image"

	"github.com/hhrutter/tiff"

	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/media/picture/tiffpage"
)

// Page is an image that has yet to be decoded.
type Page struct {
	// Number counts a TIFF file's pages from 1. It is 0 in the formats that have no pages.
	Number int
	view   func() (picture.RGB, error)
}

// Pages returns a TIFF file's pages, or any other file as one. If the file breaks
// off, the error comes with the pages before the break. Otherwise there is at least one.
func Pages(file []byte) ([]Page, error) {
	if !tiffpage.Is(file) {
		return []Page{{view: func() (picture.RGB, error) { return picture.View(file) }}}, nil
	}
	stored, err := tiffpage.List(file)
	pages := make([]Page, len(stored))
	for i, page := range stored {
		pages[i] = Page{i + 1, func() (picture.RGB, error) { return picture.ViewPage(page, tiff.Decode) }}
	}
	return pages, err
}

// Decode returns the page upright and opaque.
func (p Page) Decode() (image.Image, error) {
	m, err := p.view()
	if err != nil {
		return nil, err
	}
	return m, nil
}
