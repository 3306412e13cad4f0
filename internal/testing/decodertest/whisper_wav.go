package decodertest

import "encoding/binary"

// WAV returns a file of one channel of floats, at the rate of [Babble].
func WAV(samples []float32) []byte {
	const format = "WAVEfmt \x10\x00\x00\x00\x03\x00\x01\x00\x80\x3e\x00\x00\x00\xfa\x00\x00\x04\x00\x20\x00data"
	size := uint32(4 * len(samples))
	file := binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(len(format))+4+size)
	file = binary.LittleEndian.AppendUint32(append(file, format...), size)
	file, _ = binary.Append(file, binary.LittleEndian, samples)
	return file
}
