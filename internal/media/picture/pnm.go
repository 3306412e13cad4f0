package picture

import (
	"bufio"
	"errors"
	"fmt"
	"image"
	"io"
	"strings"
)

// pnm reads Netpbm's formats P1 to P6. After an error it reads zeros.
type pnm struct {
	in                   *bufio.Reader
	err                  error
	kind                 byte
	width, height, white int
	bits                 byte // the eight pixels of P4 that were read last
}

func (p *pnm) byte() byte {
	if p.err != nil {
		return 0
	}
	b, err := p.in.ReadByte()
	if err != nil {
		p.err = io.ErrUnexpectedEOF
	}
	return b
}

// digit returns the first digit after white space and comments.
func (p *pnm) digit() int {
	for comment := false; p.err == nil; {
		switch b := p.byte(); {
		case comment || b == '#':
			comment = b != '\n' && b != '\r'
		case '0' <= b && b <= '9':
			return int(b - '0')
		case p.err == nil && !strings.ContainsRune(" \t\n\v\f\r", rune(b)):
			p.err = fmt.Errorf("found %q, want a number", b)
		}
	}
	return 0
}

// number also takes the one byte after the digits.
func (p *pnm) number() int {
	n := p.digit()
	for p.err == nil {
		b, err := p.in.ReadByte()
		if err != nil || b < '0' || b > '9' {
			break
		}
		n = n*10 + int(b-'0')
		if n > MaxPixels {
			p.err = errors.New("a number is too large")
		}
	}
	return n
}

// sample returns the next one, from 0 to 255. Only P4, which packs its rows, needs the column x.
func (p *pnm) sample(x int) byte {
	var level int
	switch {
	case p.kind == 1:
		level = 1 - p.digit()&1
	case p.kind <= 3:
		level = p.number()
	case p.kind == 4:
		if x%8 == 0 {
			p.bits = p.byte()
		}
		level = int(^p.bits >> (7 - x%8) & 1)
	case p.white > 255:
		level = int(p.byte())<<8 | int(p.byte())
	default:
		level = int(p.byte())
	}
	return byte((min(level, p.white)*255 + p.white/2) / p.white)
}

func openPNM(r io.Reader) *pnm {
	p := &pnm{in: bufio.NewReader(r), white: 1}
	p.byte()
	p.kind = p.byte() - '0'
	if p.kind < 1 || p.kind > 6 {
		p.err = errors.New("it is none of P1 to P6")
	}
	p.width, p.height = p.number(), p.number()
	if p.kind%3 != 1 {
		p.white = p.number()
	}
	if p.err == nil && (p.white < 1 || p.white > 65535 || p.width == 0 || p.height == 0) {
		p.err = fmt.Errorf("it has %d×%d pixels of up to %d", p.width, p.height, p.white)
	}
	return p
}

func pnmConfig(r io.Reader) (image.Config, error) {
	p := openPNM(r)
	return image.Config{Width: p.width, Height: p.height}, p.err
}

func decodePNM(r io.Reader) (image.Image, error) {
	p := openPNM(r)
	m := &image.NRGBA{Rect: image.Rect(0, 0, p.width, p.height), Stride: 4 * p.width}
	for i := 0; i < p.width*p.height && p.err == nil; i++ {
		red := p.sample(i % p.width)
		green, blue := red, red
		if p.kind%3 == 0 {
			green, blue = p.sample(0), p.sample(0)
		}
		m.Pix = append(m.Pix, red, green, blue, 255)
	}
	return m, p.err
}
