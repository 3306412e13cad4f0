// Every other file here, but for weights.cl, is the body of one kernel. Its launch declares the
// buffers that it names, and the struct a, which has all else.

typedef struct { u64 low, high; } u128;

// EACH gives a thread its element i, of count.
#define EACH(i, count) \
	const int i = BLOCK * GROUP + THREAD; \
	if (i >= (count)) return

// WALK takes an index apart over a nest of loops, the innermost first, and does
// step with the position `at` in loop d.
#define WALK(index, rank, sizes, step) \
	for (int d = 0, rest = (index); d < (rank); d++) { \
		const int at = rest % (sizes)[d]; \
		rest /= (sizes)[d]; \
		step; \
	}

// LANES shares out rows, each to a.lanes threads, a power of two. Neighbouring
// threads take neighbouring memory: along a row, or if a.across, over the rows.
// A row past the last must still come to every barrier.
#define LANES \
	const int apart = a.across ? GROUP / a.lanes : 1; \
	const int lane = THREAD / apart % a.lanes; \
	const int row = BLOCK * (GROUP / a.lanes) + (a.across ? THREAD % apart : THREAD / a.lanes)

// FOLD combines the value of each lane of a row, and gives all of them the result.
#define FOLD(value, combine, shared) \
	shared[THREAD] = value; \
	for (int reach = a.lanes / 2; reach > 0; reach /= 2) { \
		BARRIER; \
		if (lane < reach) shared[THREAD] = combine(shared[THREAD], shared[THREAD + reach * apart]); \
	} \
	BARRIER; \
	value = shared[THREAD - lane * apart]; \
	BARRIER

// Max and Min pass NaN on.
#define Add(x, y) ((x) + (y))
#define Mul(x, y) ((x) * (y))
#define Max(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))
#define Min(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))

#define REMAINDER(x, y) (y == 0 || y < 0 && y + 1 == 0 ? 0 : x % y)
// TOWARD gives a remainder the sign of the divisor.
#define TOWARD(r, y) (r != 0 && (r < 0) != (y < 0) ? r + y : r)

// FAIL records the run's first failing step, and two numbers for its message.
#define FAIL(first, second) \
	if (CLAIM(fault, a.site)) { fault[1] = (first); fault[2] = (second); }

// POSITION makes an index count from the front, if a.wraps is 1. One out of range fails, and becomes 0.
#define POSITION(index, length) \
	if (index < -(i64)(length) * a.wraps || index >= (length)) { FAIL(index, length); index = 0; } \
	else if (index < 0) index += (length)

// TOKENS_FIT says whether a sequence's offsets can be trusted.
#define TOKENS_FIT(i) (0 <= offsets[i] && offsets[i] <= offsets[(i) + 1] && offsets[(i) + 1] <= a.tokens)

// CHECK_SEQUENCES has the first group fail unless the offsets cover the tokens, and more holds of each sequence i.
#define CHECK_SEQUENCES(i, more) \
	for (int i = THREAD; BLOCK == 0 && i < a.sequences; i += GROUP) \
		if (offsets[0] != 0 || offsets[a.sequences] != a.tokens || !TOKENS_FIT(i) || !(more)) { FAIL(i, a.sequences); }

// LAST_SEQUENCE finds by bisection the last whose START is at most a target.
#define LAST_SEQUENCE(sequence, START, target) \
	int sequence = 0; \
	for (int beyond = a.sequences; beyond - sequence > 1;) { \
		const int middle = (sequence + beyond) / 2; \
		if (START(middle) <= (target)) sequence = middle; else beyond = middle; \
	}

// Pages has the positions in each, and the strides of a KV cache.
typedef struct { int length, page, head, position, element; } Pages;
#define IN_PAGES(strides, thePage, theHead, thePosition, theElement) ((thePage) * (strides).page + \
	(theHead) * (strides).head + (thePosition) * (strides).position + (theElement) * (strides).element)

// SLOT gives a token's. If no page has that, the thread fails and ends.
#define SLOT(slot, token) \
	if (slots[token] < 0 || slots[token] >= a.room) { FAIL(slots[token], a.room); return; } \
	const int slot = slots[token]

FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
FUNCTION float clip(float x, float low, float high) { x = x < low ? low : x; return x > high ? high : x; }
FUNCTION float fromBrain(unsigned short bits) { return fromBits((unsigned)bits << 16); }
FUNCTION unsigned short toBrain(float x) {
	const unsigned bits = toBits(x);
	return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Window is a convolution's or a pool's, over three axes. Tap t of output o reads
// the input at o·stride - before + t·dilation.
typedef struct { int in[3], out[3], taps[3], stride[3], dilation[3], before[3]; } Window;

// Point is a pixel of an image, or a tap of a window.
typedef struct { int image, z, y, x; } Point;

#define POINT(index, sizes) pointOf(index, (sizes)[0], (sizes)[1], (sizes)[2])
FUNCTION Point pointOf(int index, int depth, int height, int width) {
	Point p;
	p.x = index % width, index /= width;
	p.y = index % height, index /= height;
	p.z = index % depth, p.image = index / depth;
	return p;
}

// inputOf returns the input pixel that a tap of an output reads, or -1 for padding.
FUNCTION int inputOf(Window w, Point out, Point tap) {
	const int z = out.z * w.stride[0] - w.before[0] + tap.z * w.dilation[0];
	const int y = out.y * w.stride[1] - w.before[1] + tap.y * w.dilation[1];
	const int x = out.x * w.stride[2] - w.before[2] + tap.x * w.dilation[2];
	if (z < 0 || z >= w.in[0] || y < 0 || y >= w.in[1] || x < 0 || x >= w.in[2]) return -1;
	return ((out.image * w.in[0] + z) * w.in[1] + y) * w.in[2] + x;
}

// outputOf returns the output pixel whose tap reads an input, or -1 if none does.
FUNCTION int outputOf(Window w, Point in, Point tap) {
	int z = in.z + w.before[0] - tap.z * w.dilation[0];
	int y = in.y + w.before[1] - tap.y * w.dilation[1];
	int x = in.x + w.before[2] - tap.x * w.dilation[2];
	if (z < 0 || y < 0 || x < 0 || z % w.stride[0] || y % w.stride[1] || x % w.stride[2]) return -1;
	z /= w.stride[0], y /= w.stride[1], x /= w.stride[2];
	if (z >= w.out[0] || y >= w.out[1] || x >= w.out[2]) return -1;
	return ((in.image * w.out[0] + z) * w.out[1] + y) * w.out[2] + x;
}

// countOf returns how many taps of an output fall on the input.
FUNCTION int countOf(Window w, Point out) {
	const int at[3] = {out.z, out.y, out.x};
	int count = 1;
	for (int d = 0; d < 3; d++) {
		const int start = at[d] * w.stride[d] - w.before[d], round = w.dilation[d] - 1;
		count *= max(min((w.in[d] - start + round) / w.dilation[d], w.taps[d]) - (max(-start, 0) + round) / w.dilation[d], 0);
	}
	return count;
}

// TAPS visits the taps of a window in order, and counts them in t.
#define TAPS(w, tap, t) \
	Point tap = {0, 0, 0, 0}; \
	for (int t = 0; tap.z < w.taps[0]; tap.z++) \
		for (tap.y = 0; tap.y < w.taps[1]; tap.y++) \
			for (tap.x = 0; tap.x < w.taps[2]; tap.x++, t++)

// EPILOGUE finishes the sum for element i of a product, in a column.
#define EPILOGUE(sum, i, column) \
	activate(a.function, (sum) + (a.biased ? bias[column] : 0.0f) + (a.adds ? residual[i] : 0.0f), a.alpha, a.beta) * a.gain + a.shift
