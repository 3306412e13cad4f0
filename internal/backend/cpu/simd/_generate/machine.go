package main

// An Int is an integer or a pointer: a Go int, or a machine's handle to a
// register, a stack slot or a field of the arguments.
type Int any

// A vector is a machine's handle to a vector register or a constant.
type vector any

// A tailMask is a machine's handle to a choice of the first few lanes.
type tailMask any

// A condition is a machine's handle to the result of a comparison.
type condition = vector

// An Addr is base + index·scale + offset, counted in 4-byte elements.
type Addr struct {
	base, index   Int // index may be nil
	scale, offset int // scale is 1 or 2
}

type intOp int

const (
	intSet   intOp = iota
	intSet32       // from a 32-bit field, unsigned
	intAdd
	intSub
	intMul
	intDiv // unsigned
	intAnd
)

// A Cond compares two Ints, of which only the second may be a Go int.
type Cond struct {
	relation relation
	a, b     Int
}

// Relations come in pairs, each beside its negation.
type relation int

const (
	less relation = iota
	notLess
	greater
	notGreater
	equal
	notEqual
	anyBits // a&b ≠ 0, for a constant b
	noBits
)

type vectorOp int

const (
	opAdd vectorOp = iota
	opSub
	opMul
	opDiv
	opMax     // NaN propagates, and +0 > −0
	opMin     // likewise
	opGreater // a > b ? a : b
	opLesser  // a < b ? a : b
	opAnd
	opOr
	opXor
	opIntAdd
	opIntSub
	opMaxUint8 // of each byte
	opMaxInt8
	opSqrt
	opFloor
	opCeil
	opRound
	opIntToFloat
	opFloatToInt // to nearest, with ties to even
	opTruncateToInt
)

// A comparison is of floats, and is false of NaN.
type comparison int

const (
	isLess comparison = iota
	isAtMost
	isEqual
)

// A narrowKind is an element that takes a whole lane in a register, and less in memory.
type narrowKind int

const (
	unsignedBytes narrowKind = iota
	signedBytes
	unsignedShorts
	halfFloats // float32 in a register
)

func (k narrowKind) bytes() int { return 1 + int(k)/2 }

// A machine emits one assembly file for one instruction set. Its registers are
// virtual, but are never spilled: a kernel that needs too many fails to build.
type machine interface {
	typedMachine

	function(name string, body func())
	assembly() ([]byte, error)
	flushingDenormals(body func())

	// field is an argument, at an offset spelled with the macros of go_asm.h.
	field(offset string) Int
	newInt() Int
	newSlot() Int
	scratch(vectors int) Int // a pointer to aligned stack memory
	integer(op intOp, dst, src Int)
	address(dst Int, a Addr)
	loadInt32(dst Int, a Addr)
	label(name string)
	jump(label string)
	jumpIf(c Cond, label string)
	prefetch(a Addr, cacheLevel int)

	newVector() vector
	constant(bits uint32) vector
	inRegister(v vector) vector
	move(dst, src vector)
	tail(count Int) tailMask        // of count%lanes lanes
	load(a Addr, t tailMask) vector // t may be nil; lanes outside it are 0
	view(a Addr) vector             // read-only, and may be loaded again at each use
	store(a Addr, t tailMask, v vector)
	storeFirst(a Addr, lanes int, v vector)
	loadNarrow(a Addr, kind narrowKind) vector
	storeHalves(a Addr, v vector)
	storeBytes(a Addr, v []vector) // the low byte of each lane, of up to 4 vectors
	fill(t tailMask, v, outside vector) vector
	broadcast(a Addr) vector
	broadcastField(field Int) vector
	broadcastCount(n Int) vector // n as a float

	unary(op vectorOp, a vector) vector
	binary(op vectorOp, dst, a, b vector)
	mulAdd(dst, a, b, c vector) // dst = a·b + c; cheapest if dst is a or c
	// byteProducts readies an operation that adds to each lane the products of a's
	// four bytes and b's four int8. The set says whether a's are signed.
	byteProducts() dotProduct
	compare(r comparison, a, b vector) condition
	choose(c condition, yes, no vector) vector
	shift(v vector, left int) vector        // of 32-bit integers; right shifts keep the sign
	exchange(v vector, distance int) vector // lane i swaps with lane i^distance
}

// A dotProduct adds to each lane of sum the products of the elements in that lane of a and of b.
type dotProduct func(sum, a, b vector)

// A pairMultiplier is a machine with a dotProduct of two bfloat16 in each lane.
type pairMultiplier interface {
	pairProducts() dotProduct
}

// A matrixMultiplier is a machine with four lanes, whose sums can be two rows by two columns.
// Each half of a is then two steps of one row, and each half of b two steps of one column.
type matrixMultiplier interface {
	byteMatrixProducts() dotProduct
	pairMatrixProducts() dotProduct
	// loadHalves reads two lanes from each address.
	loadHalves(low, high Addr) vector
	// swapHalves exchanges the high half of x with the low half of y.
	swapHalves(x, y vector)
}

// A byteMasker is a machine that can load and store the bytes of a ragged vector.
type byteMasker interface {
	loadSomeBytes(a Addr, t tailMask) vector
	storeSomeBytes(a Addr, t tailMask, v vector)
}

// A transposer is a machine that has its own family of transposes.
type transposer interface {
	// transpose returns the first columns of up to lanes rows.
	transpose(rows []vector, columns int) []vector
}
