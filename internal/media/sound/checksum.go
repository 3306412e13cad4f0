package sound

// checksum is a CRC that takes the highest bit first and starts from zero, as those of Ogg and FLAC do.
// The standard library has only the opposite order.
type checksum struct {
	table [256]uint32
	bits  int
	state uint32 // in its highest bits
}

func newChecksum(bits int, polynomial uint32) *checksum {
	c := &checksum{bits: bits}
	for i := range c.table {
		remainder := uint32(i) << 24
		for range 8 {
			carry := remainder >> 31
			remainder = remainder<<1 ^ carry*(polynomial<<(32-bits))
		}
		c.table[i] = remainder
	}
	return c
}

func (c *checksum) Write(data []byte) (int, error) {
	for _, b := range data {
		c.state = c.state<<8 ^ c.table[byte(c.state>>24)^b]
	}
	return len(data), nil
}

func (c *checksum) sum() uint32 { return c.state >> (32 - c.bits) }

// of starts again with some data.
func (c *checksum) of(data []byte) uint32 {
	c.state = 0
	_, _ = c.Write(data)
	return c.sum()
}
