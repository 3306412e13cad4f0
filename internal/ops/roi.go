package ops

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Bins is the grid into which regions of interest are cut. The operators that use
// it take images [batch, height, width, channels], regions [n, 4] as x1, y1, x2
// and y2, and the int64 image of each region. They give [n, Rows, Columns, channels].
type Bins struct {
	Rows, Columns int
	Scale         float32 // from a region's units to pixels
}

func (o Bins) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needFloat(r.In[0].DType))
	needFloat(r.In[1].DType)
	needType(r.In[2], tensor.Int64)
	if !r.Ranked() {
		return
	}
	x := r.Dims(0)
	regions := r.Dims(1)
	owners := r.Dims(2)
	if len(x) != 4 || len(regions) != 2 || len(owners) != 1 || regions[1].Differs(graph.Int(4)) {
		graph.Failf("want images, regions [n, 4] and n indices, got %v, %v and %v", r.In[0], r.In[1], r.In[2])
	}
	count := agree(regions[0], owners[0], "the numbers of regions")
	r.Shape(0, []graph.Dim{count, graph.Int(o.Rows), graph.Int(o.Columns), x[3]})
}

// plane is one channels-last image.
type plane struct {
	pixels                  []float64
	height, width, channels int
}

func (p plane) at(y, x int) []float64 { return p.pixels[(y*p.width+x)*p.channels:][:p.channels] }

// maxRegionSide keeps the coordinates of regions within int32.
const maxRegionSide = 1 << 29

// each has fill compute every bin of every region, which is given in pixels.
func (o Bins) each(c *Call, fill func(bin []float64, image plane, region box, row, column int)) {
	x := load[float64](c, c.In[0])
	corners := load[float64](c, c.In[1])
	dims := c.In[0].Dims
	produce(c, c.Out[0], func(y []float64) {
		for i, owner := range load[int64](c, c.In[2]) {
			if owner < 0 || owner >= int64(dims[0]) {
				graph.Failf("region %d is in image %d, but there are %d", i, owner, dims[0])
			}
			var region box
			for j := range region {
				region[j] = float32(corners[4*i+j]) * o.Scale
				if !(math.Abs(float64(region[j])) < maxRegionSide) {
					graph.Failf("region %d has the coordinate %v", i, corners[4*i+j])
				}
			}
			image := plane{x[int(owner)*graph.Size(dims[1:]):], dims[1], dims[2], dims[3]}
			for bin := range o.Rows * o.Columns {
				graph.Check(c.Context.Err())
				pixel := y[(i*o.Rows*o.Columns+bin)*image.channels:][:image.channels]
				fill(pixel, image, region, bin/o.Columns, bin%o.Columns)
			}
		}
	})
}

// RoiPool takes the greatest of the whole pixels in each bin, or 0 if there are none.
type RoiPool struct{ Bins }

func (o RoiPool) Run(c *Call) {
	span := func(from, to float32, bin, bins, side int) (int, int) {
		start := math.Round(float64(from))
		size := float32(max(math.Round(float64(to))-start+1, 1)) / float32(bins)
		confine := func(at float64) int { return int(min(max(start+at, 0), float64(side))) }
		return confine(math.Floor(float64(float32(bin) * size))), confine(math.Ceil(float64(float32(bin+1) * size)))
	}
	o.each(c, func(bin []float64, image plane, region box, row, column int) {
		top, bottom := span(region[1], region[3], row, o.Rows, image.height)
		left, right := span(region[0], region[2], column, o.Columns, image.width)
		clear(bin)
		for y := top; y < bottom; y++ {
			for x := left; x < right; x++ {
				for i, value := range image.at(y, x) {
					bin[i] = generic.Pick(y == top && x == left, value, max(bin[i], value))
				}
			}
		}
	})
}

// RoiAlign averages bilinear samples in each bin.
type RoiAlign struct {
	Bins
	Samples int // along each side of a bin; 0 for one in each pixel
	// HalfPixel puts the centres of pixels at halves, and lets regions be under a pixel.
	HalfPixel bool
	// Greatest takes the greatest weighted pixel of any sample, as Caffe2 did.
	Greatest bool
}

// maxSamples bounds the samples along a side of a bin.
const maxSamples = 1 << 12

// weighed is a pixel's position along an axis, and its weight in a sample.
type weighed struct {
	at     int
	weight float64
}

// taps appends the two pixels of each sample of a bin along an axis.
func (o RoiAlign) taps(list []weighed, from, to float32, bin, bins, side int) []weighed {
	size := generic.Pick(o.HalfPixel, to-from, max(to-from, 1)) / float32(bins)
	start := from - generic.Pick[float32](o.HalfPixel, 0.5, 0) + float32(bin)*size
	samples := generic.Pick(o.Samples > 0, o.Samples, int(math.Ceil(float64(size))))
	if samples > maxSamples {
		graph.Failf("a bin is %d samples across, but the limit is %d", samples, maxSamples)
	}
	for i := 0; i < samples && side > 0; i++ {
		at := float64(start + (float32(i)+0.5)*size/float32(samples))
		inside := generic.Pick(at < -1 || at > float64(side), 0, 1.0)
		low, past := math.Modf(min(max(at, 0), float64(side-1)))
		list = append(list, weighed{int(low), inside * (1 - past)}, weighed{min(int(low)+1, side-1), inside * past})
	}
	return list
}

func (o RoiAlign) Run(c *Call) {
	var down, across []weighed
	o.each(c, func(bin []float64, image plane, region box, row, column int) {
		down = o.taps(down[:0], region[1], region[3], row, o.Rows, image.height)
		across = o.taps(across[:0], region[0], region[2], column, o.Columns, image.width)
		share := 4 / float64(len(down)*len(across))
		clear(bin)
		for i, y := range down {
			for j, x := range across {
				weight := y.weight * x.weight
				for channel, value := range image.at(y.at, x.at) {
					if o.Greatest {
						bin[channel] = generic.Pick(i+j == 0, weight*value, max(bin[channel], weight*value))
					} else {
						bin[channel] += share * weight * value
					}
				}
			}
		}
	})
}
