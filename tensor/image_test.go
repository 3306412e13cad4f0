package tensor

import (
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"math"
	"math/rand/v2"
	"testing"
)

func standardImages() []image.Image {
	random, bounds := rand.New(rand.NewPCG(1, 2)), image.Rect(-2, 0, 6, 6)
	subsampled := image.NewNYCbCrA(image.Rect(0, 0, 6, 6), image.YCbCrSubsampleRatio420)
	source := image.NewNRGBA64(bounds)
	for _, plane := range [][]byte{source.Pix, subsampled.Y, subsampled.Cb, subsampled.Cr, subsampled.A} {
		for i := range plane {
			plane[i] = byte(16 + random.IntN(240))
		}
	}
	images := []image.Image{source, subsampled, &subsampled.YCbCr}
	for _, img := range []draw.Image{
		image.NewRGBA(bounds), image.NewRGBA64(bounds), image.NewNRGBA(bounds),
		image.NewGray(bounds), image.NewGray16(bounds),
		image.NewAlpha(bounds), image.NewAlpha16(bounds),
		image.NewCMYK(bounds), image.NewPaletted(bounds, palette.Plan9),
	} {
		draw.Draw(img, bounds, source, bounds.Min, draw.Src)
		images = append(images, img)
	}
	return images
}

func TestFromImageAgreesWithTheColorModel(t *testing.T) {
	type cutter interface {
		SubImage(image.Rectangle) image.Image
	}
	for _, whole := range standardImages() {
		img := whole.(cutter).SubImage(image.Rect(1, 3, 4, 5))
		planar, packed := must(FromImage(img, Float32, NCHW, 4)), must(FromImage(img, Uint8, NHWC, 3))
		same(t, planar.Meta(), Meta{DType: Float32, Shape: ShapeOf(1, 4, 2, 3)})
		same(t, packed.Meta(), Meta{DType: Uint8, Shape: ShapeOf(1, 2, 3, 3), Layout: NHWC})
		for i := range 6 {
			c := color.NRGBA64Model.Convert(img.At(1+i%3, 3+i/3)).(color.NRGBA64)
			for channel, level := range []uint16{c.R, c.G, c.B, c.A} {
				want, got := float64(level)/0x101, float64(Data[float32](planar)[channel*6+i])*0xff
				// The model has 16 bits where YCbCr gives 8.
				if math.Abs(got-want) > 1 || channel < 3 && math.Abs(float64(packed.Bytes()[i*3+channel])-got) > 0.5 {
					t.Errorf("%T, pixel %d, channel %d: got %v and %v, want %v", img, i, channel, got, packed, want)
				}
			}
		}
	}
}

func TestTransparentPixelsKeepTheirColor(t *testing.T) {
	c, bounds := color.NRGBA{200, 100, 50, 0}, image.Rect(0, 0, 1, 1)
	direct := image.NewNRGBA(bounds)
	direct.SetNRGBA(0, 0, c)
	paletted := image.NewPaletted(bounds, color.Palette{c})
	for _, img := range []image.Image{direct, paletted, struct{ image.Image }{direct}} {
		same(t, Data[float32](must(FromImage(img, Float32, NHWC, 3))), []float32{200.0 / 255, 100.0 / 255, 50.0 / 255})
		same(t, must(FromImage(img, Uint8, NHWC, 1)).Bytes(), []byte{124}) // 0.299 R + 0.587 G + 0.114 B
	}
}

func TestImageRoundTrip(t *testing.T) {
	rgba, grey := image.NewNRGBA(image.Rect(0, 0, 32, 8)), image.NewGray(image.Rect(0, 0, 32, 8))
	for i := range rgba.Pix {
		rgba.Pix[i], grey.Pix[i/4] = byte(i*7), byte(i/4)
	}
	for _, dtype := range []DType{Float32, Uint8} {
		for _, layout := range []Layout{NCHW, NHWC} {
			same[image.Image](t, must(must(FromImage(rgba, dtype, layout, 4)).Image()), rgba)
			same[image.Image](t, must(must(FromImage(grey, dtype, layout, 1)).Image()), grey)
		}
	}
}

func TestImageClamps(t *testing.T) {
	x := Of([]float32{-1, float32(math.NaN()), 0.5, 2, 1, 0}, 2, 3)
	same(t, must(x.Image()).(*image.Gray).Pix, []byte{0, 0, 128, 255, 255, 0})
	same(t, must(x.Reshape(3, 1, 2).Image()).(*image.NRGBA).Pix, []byte{0, 128, 255, 255, 0, 255, 0, 255})
}

func TestImageErrors(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 0, 2))
	same(t, must(FromImage(img, Uint8, NCHW, 3)).Shape(), ShapeOf(1, 3, 2, 0))
	refused(t, errorOf(FromImage(img, Int8, NCHW, 3)), "float32 or uint8")
	refused(t, errorOf(FromImage(img, Uint8, NCHW, 2)), "channels, not 2")
	refused(t, errorOf(FromImage(image.Black, Float32, NCHW, 1)), "float32[1, 1, 2000000000, 2000000000]")
	refused(t, errorOf(Zeros(Uint8, 2, 3, 4, 4).Image()), "not one image")
	refused(t, errorOf(Zeros(Uint8, 8, 8, 3).Image()), "uint8[8, 8, 3] in NCHW")
}
