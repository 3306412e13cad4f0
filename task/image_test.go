package task

import (
	"image"
	"slices"
	"strings"
	"testing"

	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
)

func TestNoPageIsLost(t *testing.T) {
	file := tiff.File(tiff.Grey(1, 1, nil, "a"), tiff.Grey(9, 9, nil, "short"), tiff.Grey(2, 1, nil, "bc"))
	widths := func(file []byte) (widths []int) {
		for m, err := range DecodePages(file) {
			if err != nil {
				m = &image.Gray{}
			}
			widths = append(widths, m.Bounds().Dx())
		}
		return widths
	}
	if got := widths(file); !slices.Equal(got, []int{1, 0, 2}) {
		t.Errorf("got the widths %v", got)
	}
	if got := widths(file[:len(file)-20]); !slices.Equal(got, []int{1, 0, 0}) {
		t.Errorf("of a file cut short, got the widths %v", got)
	}
	_, err := DecodeImage(file)
	if err == nil || !strings.Contains(err.Error(), "3 pages: read it with task.DecodePages") {
		t.Errorf("got %v", err)
	}
}
