package modeltest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

var edges = []int64{0, 0, 1, 1, 2, 3, 4, 5, 7, 16, 33, 70, 1000, -1, -1, -2, -5, 1 << 16, 1 << 20, 1 << 30,
	math.MaxInt32, math.MinInt32, 1 << 32, 1 << 40, 1 << 62, math.MaxInt64, math.MinInt64}

func wild(r *rand.Rand) int64 { return edges[r.IntN(len(edges))] }

// Twist changes a few numbers in a file, and keeps it well-formed. A fuzzer that
// changes bytes seldom does, where a longer number moves all that follows.
func Twist(r *rand.Rand, file []byte) []byte {
	for range 1 + r.IntN(3)/2 + r.IntN(3)/2 {
		file = twistOnce(r, file)
	}
	return file
}

func twistOnce(r *rand.Rand, file []byte) []byte {
	if len(file) < 4 {
		return file
	}
	if file[0] == '{' {
		return twistJSON(r, file)
	}
	if count := countVarints(file); count > 0 {
		return twistVarint(r, file, r.IntN(count))
	}
	file = slices.Clone(file)
	word := file[r.IntN(len(file)/4)*4:]
	binary.LittleEndian.PutUint32(word, uint32(wild(r)))
	return file
}

// countVarints returns 0 for what is not a protobuf message.
func countVarints(message []byte) (count int) {
	mapVarints(message, 0, func(n uint64) uint64 {
		count++
		return n
	})
	return count
}

func twistVarint(r *rand.Rand, message []byte, position int) []byte {
	return mapVarints(message, 0, func(n uint64) uint64 {
		if position == 0 {
			n = uint64(wild(r))
		}
		position--
		return n
	})
}

var number = regexp.MustCompile(`[\[:, ](-?\d+)`)

func twistJSON(r *rand.Rand, text []byte) []byte {
	all := number.FindAllSubmatchIndex(text, -1)
	if all == nil {
		return text
	}
	at := all[r.IntN(len(all))]
	return slices.Concat(text[:at[2]], strconv.AppendInt(nil, wild(r), 10), text[at[3]:])
}

// mapVarints returns a protobuf message with its integers changed, or nil if it is not one.
func mapVarints(message []byte, depth int, change func(uint64) uint64) (changed []byte) {
	for rest := message; len(rest) > 0; {
		_, kind, size := protowire.ConsumeField(rest)
		if size < 0 || kind == protowire.StartGroupType || depth > 16 {
			return nil
		}
		rest = rest[size:]
	}
	for len(message) > 0 {
		_, kind, size := protowire.ConsumeField(message)
		_, _, tag := protowire.ConsumeTag(message)
		changed = append(changed, message[:tag]...)
		body := message[tag:size]
		switch kind {
		case protowire.VarintType:
			n, _ := protowire.ConsumeVarint(body)
			changed = protowire.AppendVarint(changed, change(n))
		case protowire.BytesType:
			inner, _ := protowire.ConsumeBytes(body)
			changed = protowire.AppendBytes(changed, mapBytes(inner, depth+1, change))
		default:
			changed = append(changed, body...)
		}
		message = message[size:]
	}
	return changed
}

// mapBytes takes a field for a message if it can be one, and a few words for int64s.
func mapBytes(field []byte, depth int, change func(uint64) uint64) (changed []byte) {
	changed = mapVarints(field, depth, change)
	if changed != nil {
		return changed
	}
	if len(field)%8 != 0 || len(field) > 64 || !slices.Contains(field, 0) {
		return field
	}
	for word := range slices.Chunk(field, 8) {
		changed = binary.LittleEndian.AppendUint64(changed, change(binary.LittleEndian.Uint64(word)))
	}
	return changed
}
