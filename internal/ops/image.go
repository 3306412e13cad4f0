package ops

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

// DecodeImage turns the bytes of a file into uint8 [height, width, channels].
type DecodeImage struct {
	Gray bool // instead of red, green and blue
}

func (DecodeImage) sizing() {}

func (o DecodeImage) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needType(r.In[0], tensor.Uint8))
	r.Shape(0, append(graph.Unknowns(2), graph.Int(generic.Pick(o.Gray, 1, 3))))
}

func (o DecodeImage) Run(c *Call) {
	m, err := picture.Decode(c.In[0].Bytes)
	graph.Check(err)
	y := c.Allocate(0, m.Height, m.Width, generic.Pick(o.Gray, 1, 3)).Bytes
	if !o.Gray {
		copy(y, m.Pix)
		return
	}
	for i := range y {
		y[i] = picture.Gray(m.Pix[3*i], m.Pix[3*i+1], m.Pix[3*i+2])
	}
}
