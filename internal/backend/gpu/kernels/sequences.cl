// Attends with one head of one query, to a tile of GROUP keys at a time. Each thread scores
// one key, and then sums some elements of the values. The softmax is kept running.
SHARED float weights[GROUP];
SHARED int starts[GROUP]; // of the tile's values
const int token = BLOCK / a.heads, head = BLOCK % a.heads, group = head / (a.heads / a.groups);
const int position = plan[4 * token], first = plan[4 * token + 1], end = plan[4 * token + 2], start = plan[4 * token + 3];
const int query = token * a.tokenStride + head * a.headStride, result = BLOCK * a.width;

float top = -3.402823466e+38f, total = 0;
for (int i = THREAD; i < a.width; i += GROUP) y[result + i] = 0;
for (int tile = first; tile < end; tile += GROUP) {
	const int key = tile + THREAD, count = min(end - tile, GROUP);
	float score = -INFINITY;
	if (key < end) {
		int from = ((start + key) * a.groups + group) * a.depth, step = 1;
		starts[THREAD] = ((start + key) * a.groups + group) * a.width;
		if (a.pageLength > 0) {
			const int matrix = plan[start + key / a.pageLength] * a.groups + group, within = key % a.pageLength;
			from = matrix * a.depth * a.pageLength + within, step = a.pageLength;
			starts[THREAD] = (matrix * a.pageLength + within) * a.width;
		}
		score = 0;
		for (int i = 0; i < a.depth; i++) score += queries[query + i] * keys[from + i * step];
		score *= a.scale;
		if (a.softCap > 0) score = a.softCap * tanh(score / a.softCap);
		if (a.biased) score += bias[head * a.span + min(max(a.span / 2 + key - position, 0), a.span - 1)];
	}
	weights[THREAD] = score;
	BARRIER;
	const float before = top;
	for (int j = 0; j < count; j++) top = Max(weights[j], top);
	BARRIER;
	weights[THREAD] = exp(score - top);
	BARRIER;
	const float rescale = exp(before - top);
	total *= rescale;
	for (int j = 0; j < count; j++) total += weights[j];
	for (int i = THREAD; i < a.width; i += GROUP) {
		float sum = y[result + i] * rescale;
		for (int j = 0; j < count; j++) sum += weights[j] * values[starts[j] + i];
		y[result + i] = sum;
	}
	BARRIER;
}
for (int i = THREAD; i < a.width && total != 0; i += GROUP) y[result + i] /= total;
