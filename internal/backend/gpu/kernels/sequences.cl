// Attends with a tile of ROWS queries to KEYS keys at a time, and keeps the softmax running. The rows
// are the heads that share some keys, for one query after another of one sequence. Each thread has
// SHARE rows: for the scores with one key, and then with two columns of the values.
// Tiles of keys start at fixed positions, so a query has the same bits in any batch.
#define ROWS 16
#define KEYS 64
#define DEPTHS 32
#define SHARE (ROWS * KEYS / GROUP)

SHARED float queryTile[ROWS][DEPTHS], keyTile[DEPTHS][KEYS + 1], scores[ROWS][KEYS + 1], tops[ROWS];
SHARED int keyStarts[KEYS], valueStarts[KEYS]; // or -1 past the last key

const int slabs = (a.width + 2 * KEYS - 1) / (2 * KEYS), sharing = a.heads / a.groups;
const int group = BLOCK / slabs % a.groups, tile = BLOCK / slabs / a.groups;
const int own = THREAD % KEYS, row0 = THREAD / KEYS * SHARE, column = BLOCK % slabs * 2 * KEYS + own;

#define KEYS_FIT(i) (0 <= keyOffsets[i] && keyOffsets[i] <= keyOffsets[(i) + 1] && (a.key.length > 0 \
	? keyOffsets[(i) + 1] - keyOffsets[i] <= (i64)a.most * a.key.length : keyOffsets[(i) + 1] <= a.room))
CHECK_SEQUENCES(i, KEYS_FIT(i));

// Each sequence has one tile more than it may need, so that its first is known from its offset alone.
#define FIRST_TILE(i) (offsets[i] * sharing / ROWS + (i))
LAST_SEQUENCE(sequence, FIRST_TILE, tile);
const int isSound = TOKENS_FIT(sequence) && KEYS_FIT(sequence) && FIRST_TILE(sequence) <= tile;
const int start = isSound ? offsets[sequence] : 0, count = isSound ? offsets[sequence + 1] - start : 0;
const int length = isSound ? keyOffsets[sequence + 1] - keyOffsets[sequence] : 0;
const int pair0 = isSound ? (tile - FIRST_TILE(sequence)) * ROWS : 0, rows = min(count * sharing - pair0, ROWS);
#define TOKEN(row) (start + (pair0 + (row)) / sharing)
#define HEAD(row) (group * sharing + (pair0 + (row)) % sharing)
#define PLACE(row) (length - count + (pair0 + (row)) / sharing)
#define FIRST_SEEN(row) max(PLACE(row) - a.window + 1, 0)
#define END_SEEN(row) min(a.causal ? PLACE(row) + 1 : PLACE(row) + a.window, length)

float top[SHARE], total[SHARE] = {0}, sums[SHARE][2] = {{0}};
#pragma unroll
for (int r = 0; r < SHARE; r++) top[r] = -3.402823466e+38f;
const int end = rows > 0 ? END_SEEN(rows - 1) : 0;
for (int key0 = FIRST_SEEN(0) / KEYS * KEYS; key0 < end; key0 += KEYS) {
	const int key = key0 + own;
	if (THREAD < KEYS) {
		i64 page = 0;
		int position = keyOffsets[sequence] + key;
		if (a.key.length > 0 && key < end) {
			page = pages[sequence * a.most + key / a.key.length], position = key % a.key.length;
			if (page < 0 || page >= a.room) { FAIL(sequence, a.sequences); page = -1; }
		}
		const int isThere = key < end && page >= 0;
		keyStarts[own] = isThere ? IN_PAGES(a.key, (int)page, group, position, 0) : -1;
		valueStarts[own] = isThere ? IN_PAGES(a.value, (int)page, group, position, 0) : -1;
	}
	BARRIER;

	float products[SHARE] = {0};
	for (int depth0 = 0; depth0 < a.depth; depth0 += DEPTHS) {
		for (int i = THREAD; i < ROWS * DEPTHS; i += GROUP) {
			const int row = i / DEPTHS, d = depth0 + i % DEPTHS;
			queryTile[row][i % DEPTHS] = row < rows && d < a.depth ? queries[TOKEN(row) * a.queryToken + HEAD(row) * a.queryHead + d] : 0.0f;
		}
		for (int i = THREAD; i < DEPTHS * KEYS; i += GROUP) {
			// Neighbouring threads load along whichever axis is dense.
			const int j = a.key.element == 1 ? i / DEPTHS : i % KEYS, d = a.key.element == 1 ? i % DEPTHS : i / KEYS;
			keyTile[d][j] = keyStarts[j] >= 0 && depth0 + d < a.depth ? LOAD(keys[keyStarts[j] + (depth0 + d) * a.key.element]) : 0.0f;
		}
		BARRIER;
		for (int d = 0; d < DEPTHS; d++)
#pragma unroll
			for (int r = 0; r < SHARE; r++) products[r] = fma(queryTile[row0 + r][d], keyTile[d][own], products[r]);
		BARRIER;
	}

#pragma unroll
	for (int r = 0; r < SHARE; r++) scores[row0 + r][own] = products[r] * a.scale;
	for (int row = row0; row < row0 + SHARE; row++) {
		float score = -INFINITY;
		if (row < rows && FIRST_SEEN(row) <= key && key < END_SEEN(row)) {
			score = scores[row][own];
			if (a.softCap > 0) score = a.softCap * tanh(score / a.softCap);
			if (a.biased) score += bias[HEAD(row) * a.span + min(max(a.span / 2 + key - PLACE(row), 0), a.span - 1)];
		}
		scores[row][own] = score;
	}
	BARRIER;
	if (THREAD < ROWS) {
		float most = -INFINITY;
		for (int j = 0; j < KEYS; j++) most = Max(scores[THREAD][j], most);
		tops[THREAD] = most;
	}
	BARRIER;
#pragma unroll
	for (int r = 0; r < SHARE; r++) {
		const float raised = Max(tops[row0 + r], top[r]), rescale = exp(top[r] - raised);
		top[r] = raised, total[r] *= rescale, sums[r][0] *= rescale, sums[r][1] *= rescale;
		scores[row0 + r][own] = exp(scores[row0 + r][own] - raised);
	}
	BARRIER;
	for (int j = 0; row0 < rows && j < min(end - key0, KEYS); j++) {
		const int at = valueStarts[j];
		const float near = at >= 0 && column < a.width ? LOAD(values[at + column]) : 0.0f;
		const float far = at >= 0 && column + KEYS < a.width ? LOAD(values[at + column + KEYS]) : 0.0f;
#pragma unroll
		for (int r = 0; r < SHARE; r++) {
			const float weight = scores[row0 + r][j];
			// A value that is hidden must not count, even if it is not finite.
			if (weight != 0) total[r] += weight, sums[r][0] = fma(weight, near, sums[r][0]), sums[r][1] = fma(weight, far, sums[r][1]);
		}
	}
	BARRIER;
}

#pragma unroll
for (int r = 0; r < SHARE; r++)
#pragma unroll
	for (int i = 0; i < 2; i++)
		if (row0 + r < rows && column + i * KEYS < a.width)
			y[(TOKEN(row0 + r) * a.heads + HEAD(row0 + r)) * a.width + column + i * KEYS] = total[r] == 0 ? 0.0f : sums[r][i] / total[r];
