package picture

import (
	"bytes"
	"encoding/binary"
)

const exifPrefix = "Exif\x00\x00"

// orientation returns a file's EXIF orientation, from 1 to 8. As in viewers, a
// damaged one counts as 1, which is upright.
func orientation(file []byte) int {
	tags := readDirectory(bytes.TrimPrefix(exifOf(file), []byte(exifPrefix)))
	if value := tags.number(tagOrientation); 1 <= value && value <= 8 {
		return int(value)
	}
	return 1
}

// exifOf returns the rest of a file from where its EXIF data starts.
func exifOf(file []byte) []byte {
	skip := func(n uint64) { file = file[min(n, uint64(len(file))):] }
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xd8")):
		const app1, startOfScan = 0xe1, 0xda
		for skip(2); len(file) >= 4 && file[0] == 0xff && file[1] != startOfScan; {
			switch {
			case file[1] == 0xff: // padding
				skip(1)
			case file[1] == app1 && bytes.HasPrefix(file[4:], []byte(exifPrefix)):
				return file[4:]
			default:
				skip(2 + uint64(binary.BigEndian.Uint16(file[2:])))
			}
		}
	case bytes.HasPrefix(file, []byte("\x89PNG")):
		for skip(8); len(file) >= 8; skip(12 + uint64(binary.BigEndian.Uint32(file))) {
			if string(file[4:8]) == "eXIf" {
				return file[8:]
			}
		}
	case bytes.HasPrefix(file, []byte("RIFF")):
		for skip(12); len(file) >= 8; skip((9 + uint64(binary.LittleEndian.Uint32(file[4:]))) &^ 1) {
			if string(file[:4]) == "EXIF" {
				return file[8:]
			}
		}
	default: // a TIFF file is its own EXIF data
		return file
	}
	return nil
}

// turned returns the upright form of an image that has an EXIF orientation.
func (m RGB) turned(orientation int) RGB {
	if orientation == 1 {
		return m
	}
	// The result's rows start at first and go by across, and follow each other by down.
	first, across, down := 0, 3, 3*m.Width
	if o := orientation; o == 2 || o == 3 || o == 7 || o == 8 {
		first, across = 3*(m.Width-1), -across
	}
	if o := orientation; o == 3 || o == 4 || o == 6 || o == 7 {
		first, down = first+down*(m.Height-1), -down
	}
	out := RGB{m.Width, m.Height, make([]byte, len(m.Pix))}
	if orientation >= 5 {
		out.Width, out.Height, across, down = m.Height, m.Width, down, across
	}
	for y := range out.Height {
		for x := range out.Width {
			*(*[3]byte)(out.Pix[3*(y*out.Width+x):]) = [3]byte(m.Pix[first+y*down+x*across:])
		}
	}
	return out
}
