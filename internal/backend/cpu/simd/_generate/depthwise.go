package main

import "fmt"

const maxDepthwisePixels = 8

func init() { addFamily("depthwise", floatSets, depthwiseVariants) }

func depthwiseVariants(instructionSet) []variant {
	var variants []variant
	for _, width := range []int{3, 5, 7} {
		for _, stride := range []int{1, 2} {
			for pixels := maxDepthwisePixels; pixels > 0; pixels-- {
				variants = append(variants, variant{
					"Depthwise",
					fmt.Sprintf("depthwiseW%dS%dP%d", width, stride, pixels),
					fmt.Sprintf("k.Width == %d && k.Stride == %d && k.Pixels == %d", width, stride, pixels),
					func(b *builder) { b.m.flushingDenormals(func() { depthwise(b, width, stride, pixels) }) },
				})
			}
		}
	}
	return variants
}

func depthwise(b *builder, width, stride, pixels int) {
	inputs := (pixels-1)*stride + width
	all := 1<<inputs - 1
	valid := b.Keep(b.Arg32("Valid"), all)
	channels := b.Var(b.Arg("Channels"))
	xPixel := b.Var(b.Arg("XPixel"))
	xBlock := b.Pointer(At(b.Arg("X"), b.Arg("XOffset")))
	yBlock := b.Var(b.Arg("Y"))

	addRows := func(sums Vec, channel Int, checked bool) {
		row := b.Pointer(At(xBlock, channel))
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
					x := b.Load(address, oneVector)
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
			b.ApplyClamp(sums)
			y := b.Walk(b.Pointer(At(yBlock, channel)), b.Var(b.Arg("YPixel")))
			for p := range pixels {
				b.Store(y.Next(), oneVector, sums[p:])
			}
		})
		b.Advance(xBlock, b.Times(b.Var(pixels*stride), xPixel))
		b.Advance(yBlock, b.Times(b.Var(pixels), b.Arg("YPixel")))
	})
}
