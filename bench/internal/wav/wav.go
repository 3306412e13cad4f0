// Package wav cuts recordings of any length from one of speech, such as bench/speech/run synthesises.
package wav

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
)

// The files have one channel of 16-bit samples at 16 kHz, after the plain header.
const (
	bytesPerSecond = 2 * 16000
	headerSize     = 44
	// These are the offsets of the header's fields.
	fileSizeAt, byteRateAt, dataTagAt, dataSizeAt = 4, 28, 36, 40
)

// Recording is a whole file.
type Recording []byte

// Read returns the recording in a file.
func Read(path string) (Recording, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	isPlain := len(file) > headerSize && bytes.HasPrefix(file[dataTagAt:], []byte("data"))
	if !isPlain || binary.LittleEndian.Uint32(file[byteRateAt:]) != bytesPerSecond {
		return nil, fmt.Errorf("%s: want a WAV file with no tags, and one channel of 16 bits at 16 kHz", path)
	}
	return file, nil
}

// Clip returns a file of some seconds from a given second on. It repeats a recording that is too short.
func (r Recording) Clip(from, seconds int) []byte {
	samples := r[headerSize:]
	start, size := from*bytesPerSecond, seconds*bytesPerSecond
	repeated := bytes.Repeat(samples, (start+size)/len(samples)+1)
	clip := append(bytes.Clone(r[:headerSize]), repeated[start:][:size]...)
	binary.LittleEndian.PutUint32(clip[fileSizeAt:], uint32(len(clip)-8))
	binary.LittleEndian.PutUint32(clip[dataSizeAt:], uint32(size))
	return clip
}
