// Multiplies up to ROWS rows by COLUMNS rows of a matrix, reading each weight once. Each 32 threads
// take two columns, and each of those every 32nd unit, so that together they read whole lines of memory.
#define ROWS 8
#define COLUMNS 16
// A row's partial sums are one line for each column, and then eight for its squares.
#define LINES (COLUMNS + 8)
#define LINE 33

// This first holds a chunk of the input, with a line for each place in a unit, and at the end the partial sums.
SHARED float shared[ROWS * LINES * LINE];
const int down = (a.m + a.tileRows - 1) / a.tileRows;
const int row0 = BLOCK % down * a.tileRows, rows = min(a.m - row0, a.tileRows), column0 = BLOCK / down * COLUMNS;
const int lane = THREAD % 32, pair = THREAD / 32;
// The gap of 4 keeps a unit's places out of one bank.
const int chunk = rows > 4 ? 64 : rows > 2 ? 128 : rows > 1 ? 256 : 512, pitch = chunk + 4;

i64 expert = 0;
#ifdef CHOSEN
expert = choices[row0];
POSITION(expert, a.experts);
#endif
// A column past the last repeats it, and is not stored.
const i64 first = expert * a.n + min(column0 + 2 * pair, a.n - 1), second = expert * a.n + min(column0 + 2 * pair + 1, a.n - 1);

float sums[ROWS][2] = {{0}}, squares[ROWS] = {0};
for (int unit0 = 0; unit0 < a.units; unit0 += chunk) {
	const int units = min(a.units - unit0, chunk);
#pragma unroll
	for (int r = 0; r < ROWS; r++)
		for (int i = THREAD; r < rows && i < 8 * units; i += GROUP) {
			const int at = 8 * unit0 + i;
			float value = at < a.k ? x[(row0 + r) * a.xPitch + at] : 0.0f;
			squares[r] = fma(value, value, squares[r]);
			if (a.norms && at < a.k) value *= factor[at];
			shared[(8 * r + i % 8) * pitch + i / 8] = value;
		}
	// Each thread finds here what it has just stored.
	for (int r = 0; a.gates && r < rows; r++)
		for (int i = THREAD; i < 8 * units && 8 * unit0 + i < a.k; i += GROUP) {
			const int place = (8 * r + i % 8) * pitch + i / 8;
			const float gate = activate(a.gate, shared[place], a.gateAlpha, a.gateBeta);
			shared[place] = gate * factor[(row0 + r) * a.factorPitch + 8 * unit0 + i];
		}
	BARRIER;
	for (int unit = lane; unit < units; unit += 32) {
		float ofFirst[8], ofSecond[8];
		LOAD_UNIT(ofFirst, first, unit0 + unit);
		LOAD_UNIT(ofSecond, second, unit0 + unit);
#pragma unroll
		for (int r = 0; r < ROWS; r++)
			if (r < rows)
#pragma unroll
				for (int i = 0; i < 8; i++) {
					const float value = shared[(8 * r + i) * pitch + unit];
					sums[r][0] = fma(value, ofFirst[i], sums[r][0]);
					sums[r][1] = fma(value, ofSecond[i], sums[r][1]);
				}
	}
	BARRIER;
}

#pragma unroll
for (int r = 0; r < ROWS; r++) {
	shared[(r * LINES + 2 * pair) * LINE + lane] = sums[r][0];
	shared[(r * LINES + 2 * pair + 1) * LINE + lane] = sums[r][1];
	shared[(r * LINES + COLUMNS + pair) * LINE + lane] = squares[r];
}
BARRIER;
if (THREAD < rows * LINES) {
	float sum = 0;
	for (int i = 0; i < 32; i++) sum += shared[THREAD * LINE + i];
	shared[THREAD * LINE] = sum;
}
BARRIER;
const int r = THREAD / COLUMNS, column = column0 + THREAD % COLUMNS;
if (r < rows && column < a.n) {
	float sum = shared[(r * LINES + THREAD % COLUMNS) * LINE], square = 0;
	for (int i = COLUMNS; i < LINES; i++) square += shared[(r * LINES + i) * LINE];
	// The product is linear, so a norm may divide its result and not its input.
	if (a.norms) sum /= sqrt(square / a.k + a.epsilon);
	const int to = (row0 + r) * a.n + column;
	y[to] = EPILOGUE(sum, to, column);
}
