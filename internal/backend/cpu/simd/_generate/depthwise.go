package main

import "fmt"

const maxDepthwisePixels = 8

func init() {
	addFamily("depthwise", floatSets, func(instructionSet) []variant {
		return depthwiseVariants("Depthwise", "depthwise", []int{3, 5, 7}, newFloatPixels)
	})
	addFamily("bytedepthwise", floatSets, func(instructionSet) []variant {
		return depthwiseVariants("ByteDepthwise", "byteDepthwise", []int{3, 5}, newBytePixels)
	})
}

// pixelSteps is how a depthwise kernel reads and writes its pixels.
type pixelSteps interface {
	// input returns where a channel is within an input pixel.
	input(channel Int) Int
	load(a Addr) Vec
	// store writes a vector of channels, for each pixel from the first given on.
	store(sums Vec, pixel, channel Int)
}

func depthwiseVariants(args, name string, widths []int, newSteps func(*builder) pixelSteps) (variants []variant) {
	for _, width := range widths {
		for _, stride := range []int{1, 2} {
			for pixels := maxDepthwisePixels; pixels > 0; pixels-- {
				body := func(b *builder) {
					b.m.flushingDenormals(func() { depthwise(b, newSteps(b), width, stride, pixels) })
				}
				variants = append(variants, variant{
					args,
					fmt.Sprintf("%sW%dS%dP%d", name, width, stride, pixels),
					fmt.Sprintf("k.Width == %d && k.Stride == %d && k.Pixels == %d", width, stride, pixels),
					body,
				})
			}
		}
	}
	return variants
}

func depthwise(b *builder, steps pixelSteps, width, stride, pixels int) {
	x := b.Arg("X")
	b = b.embedded("DepthwiseRow")
	inputs := (pixels-1)*stride + width
	all := 1<<inputs - 1
	valid := b.Keep(b.Arg32("Valid"), all)
	channels := b.Var(b.Arg("Channels"))
	xPixel := b.Var(b.Arg("XPixel"))
	xBlock := b.Pointer(At(x, b.Arg("XOffset")))
	pixel := b.Slot(0)

	addRows := func(sums Vec, channel Int, checked bool) {
		row := b.Pointer(At(xBlock, steps.input(channel)))
		filter := b.Walk(b.Pointer(At(b.Arg("W"), channel)), channels)
		b.EachRow(b.Arg("Rows"), []matrix{{row, b.Arg("XRow")}}, func() {
			taps := make([]Vec, width)
			for c := range taps {
				taps[c] = b.Load(filter.Next(), oneVector)
			}
			filter.Settle()
			input := b.Walk(b.Var(row), xPixel)
			for j := range inputs {
				address := input.Next()
				use := func() {
					x := steps.load(address)
					for p := range pixels {
						if c := j - p*stride; 0 <= c && c < width {
							b.AddProduct(sums[p:p+1], x, taps[c])
						}
					}
				}
				if checked {
					b.If(HasBits(valid, 1<<j), use)
				} else {
					use()
				}
			}
		})
	}

	b.CountDown(b.Slot(b.Arg("Blocks")), func() {
		b.Overlapping(channels, b.lanes, func(channel Int) {
			sums := b.Copies(pixels, b.Load(At(b.Arg("Bias"), channel), oneVector))
			b.IfElse(Equal(valid, all),
				func() { addRows(sums, channel, false) },
				func() { addRows(sums, channel, true) })
			steps.store(sums, pixel, channel)
		})
		b.Advance(xBlock, b.Times(b.Var(pixels*stride), xPixel))
		b.Inc(pixel, pixels)
	})
}

// floatPixels are those of Depthwise.
type floatPixels struct{ *builder }

func newFloatPixels(b *builder) pixelSteps { return floatPixels{b.embedded("DepthwiseRow")} }

func (floatPixels) input(channel Int) Int { return channel }

func (b floatPixels) load(a Addr) Vec { return b.Load(a, oneVector) }

func (b floatPixels) store(sums Vec, pixel, channel Int) {
	b.ApplyClamp(sums)
	stride := b.Var(b.Arg("YPixel"))
	first := b.Inc(b.Times(b.Var(pixel), stride), channel)
	y := b.Walk(b.Pointer(At(b.Arg("Y"), first)), stride)
	for p := range sums {
		b.Store(y.Next(), oneVector, sums[p:])
	}
}

// bytePixels are those of ByteDepthwise.
type bytePixels struct {
	*builder
	bits   Ints
	origin Vec
}

func newBytePixels(b *builder) pixelSteps {
	return bytePixels{b, b.IntArg("Centring Centring.bits"), b.FloatArg("Centring Centring.origin")}
}

func (b bytePixels) input(channel Int) Int { return b.Divide(b.Var(channel), 4) }

func (b bytePixels) load(a Addr) Vec { return b.loadCodes(a, nil, b.bits, b.origin) }

func (b bytePixels) store(sums Vec, pixel, channel Int) {
	perChannel := func(field string) Vec { return b.Load(At(b.Arg(field), channel), oneVector) }
	b.Update(opAdd, sums, perChannel("Offsets"))
	b.Update(opMul, sums, perChannel("Scales"))
	b.Update(opAdd, sums, perChannel("Shifts"))
	r := b.nested("Output", "Requantization")
	rowsOf := func(data, stride string) byteRows {
		first := b.Inc(b.Inc(b.Times(b.Var(pixel), r.Arg(stride)), channel), r.Arg(data))
		return byteRows{first, r.Arg(stride)}
	}
	rows := make([]Vec, len(sums))
	for p := range rows {
		rows[p] = sums[p : p+1]
	}
	b.IfElse(NotNil(r.Arg("Codes")),
		func() { r.requantize(rows, oneVector, rowsOf, false) },
		func() { newFloatPixels(b.builder).store(sums, pixel, channel) })
}
