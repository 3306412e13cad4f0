package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	// A PNM file holds its pixels as they are, after the width and the height.
	primaries := u8([]byte("P6 3 1 255\n\xff\x00\x00\x00\xff\x00\x00\x00\xff")...)
	grays := u8([]byte("P5 1 2 255\n\x07\xc8")...)
	return []testCase{
		gives(ops.DecodeImage{}, in{primaries}, u8(255, 0, 0, 0, 255, 0, 0, 0, 255).as(1, 3, 3)),
		gives(ops.DecodeImage{}, in{grays}, u8(7, 7, 7, 200, 200, 200).as(2, 1, 3)),
		// BT.601 weighs red, green and blue by 0.299, 0.587 and 0.114.
		gives(ops.DecodeImage{Gray: true}, in{primaries}, u8(76, 150, 29).as(1, 3, 1)),
		gives(ops.DecodeImage{Gray: true}, in{grays}, u8(7, 200).as(2, 1, 1)),
		refuses(ops.DecodeImage{}, in{u8(1, 2, 3)}, "not a PNG, JPEG"),
		refuses(ops.DecodeImage{}, in{u8([]byte("P6 3 1 255\n\xff")...)}, "bad PNM image"),
		refuses(ops.DecodeImage{}, in{i8(1)}, "want elements of uint8"),
	}
})
