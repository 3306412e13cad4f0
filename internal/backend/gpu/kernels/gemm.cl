// One tile of a batch of products, of which each thread has SHARE×SHARE results.
// FORM says how the factors are read:
//   PLAIN      both are matrices
//   FORWARD    the left is the windows of a convolution, and is never stored
//   TRANSPOSED the same for a transposed convolution
//   FILTERS    the left is the transposed windows, and a batch is slabs of the sum
#define SIDE 16
#define SHARE 4
#define TILE (SIDE * SHARE)

// The tile of results first holds strips of the factors. The gap keeps stores down a
// column from falling in one bank.
SHARED float results[TILE][TILE + 4];
#define left results
#define right (results + SIDE)

const int across = (a.n + TILE - 1) / TILE, down = (a.m + TILE - 1) / TILE;
const int column0 = BLOCK % across * TILE, row0 = BLOCK / across % down * TILE, batch = BLOCK / across / down;
int xAt = 0, wAt = 0, yAt = 0;
WALK(batch, a.rank, a.sizes, xAt += at * a.xNext[d]; wAt += at * a.wNext[d]; yAt += at * a.yNext[d]);
const int minor = THREAD % SIDE, major = THREAD / SIDE;

int first = 0, end = a.k;
#if FORM == FILTERS
first = batch % a.slabs * a.slab, end = min(a.k, first + a.slab);
#elif FORM != PLAIN
Point pixels[SHARE];
for (int i = 0; i < SHARE; i++) {
	const int row = row0 + major + i * SIDE;
	pixels[i] = FORM == FORWARD ? POINT(row, a.window.out) : POINT(row, a.window.in);
}
#endif

float sums[SHARE][SHARE] = {{0}};
for (int k0 = first; k0 < end; k0 += SIDE) {
#if FORM == FORWARD || FORM == TRANSPOSED
	const Point tap = POINT((k0 + minor) / a.depth, a.window.taps);
	const int channel = (k0 + minor) % a.depth;
#endif
	UNROLL for (int i = 0; i < SHARE; i++) {
		// Neighbouring threads load along whichever axis is dense.
		const int denseK = THREAD / TILE + i * (GROUP / TILE), denseSide = THREAD % TILE;
		int k = FORM == FILTERS ? denseK : minor, side = FORM == FILTERS ? denseSide : major + i * SIDE, from = -1;
		if (row0 + side < a.m && k0 + k < end) {
#if FORM == PLAIN
			from = (row0 + side) * a.xPitch + k0 + k;
#elif FORM == FILTERS
			const int pixel = inputOf(a.window, POINT(k0 + k, a.window.out), POINT((row0 + side) / a.depth, a.window.taps));
			from = pixel < 0 ? -1 : pixel * a.xPitch + (row0 + side) % a.depth;
#else
			const int pixel = FORM == FORWARD ? inputOf(a.window, pixels[i], tap) : outputOf(a.window, pixels[i], tap);
			from = pixel < 0 ? -1 : pixel * a.xPitch + channel;
#endif
		}
		left[k][side] = from < 0 ? 0.0f : x[xAt + from];

		k = a.transposed ? minor : denseK, side = a.transposed ? major + i * SIDE : denseSide;
		from = a.transposed ? (column0 + side) * a.wPitch + k0 + k : (k0 + k) * a.wPitch + column0 + side;
		right[k][side] = column0 + side < a.n && k0 + k < end ? WEIGHT(w[wAt + from]) : 0.0f;
	}
	BARRIER;
	UNROLL for (int k = 0; k < SIDE; k++)
#pragma unroll
		for (int i = 0; i < SHARE; i++)
#pragma unroll
			for (int j = 0; j < SHARE; j++)
				sums[i][j] = fma(left[k][major * SHARE + i], right[k][minor * SHARE + j], sums[i][j]);
	BARRIER;
}

// Going through shared memory leaves one copy of the epilogue, and makes its loads and stores dense.
#pragma unroll
for (int i = 0; i < SHARE; i++)
#pragma unroll
	for (int j = 0; j < SHARE; j++) results[major * SHARE + i][minor * SHARE + j] = sums[i][j];
BARRIER;
const int column = column0 + THREAD % TILE;
for (int row = row0 + THREAD / TILE; row < min(row0 + TILE, a.m) && column < a.n; row += GROUP / TILE) {
	// The groups of a convolution are batches that lie side by side.
	const int to = yAt + row * a.yPitch + column;
	y[to] = EPILOGUE(results[row - row0][column - column0], to, FORM == PLAIN ? column : yAt + column);
}
