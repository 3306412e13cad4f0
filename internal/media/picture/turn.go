package picture

// turned returns the upright form of an image that has an EXIF orientation. As
// in viewers, one that is not from 1 to 8 changes nothing.
func (m RGB) turned(orientation int) RGB {
	if orientation < 2 || orientation > 8 {
		return m
	}
	// The result's rows start at first and go by across, and follow each other by down.
	first, across, down := 0, 3, 3*m.Width
	if o := orientation; o == 2 || o == 3 || o == 7 || o == 8 {
		first = 3 * (m.Width - 1)
		across = -across
	}
	if o := orientation; o == 3 || o == 4 || o == 6 || o == 7 {
		first += down * (m.Height - 1)
		down = -down
	}
	out := RGB{m.Width, m.Height, make([]byte, len(m.Pix))}
	if orientation >= 5 {
		out.Width, out.Height = m.Height, m.Width
		across, down = down, across
	}
	for y := range out.Height {
		for x := range out.Width {
			*(*[3]byte)(out.Pix[3*(y*out.Width+x):]) = [3]byte(m.Pix[first+y*down+x*across:])
		}
	}
	return out
}
