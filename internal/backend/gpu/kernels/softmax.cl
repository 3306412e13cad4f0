// Turns rows into probabilities; x may be y. For attention, it first scales and
// masks the scores, whose rows are a nest of loops over the mask.
SHARED float shared[GROUP];
LANES;
const int length = row < a.rows ? a.length : 0, start = row / a.inner * a.length * a.inner + row % a.inner;
const int seen = a.queries ? a.length - a.queries + row % a.queries : a.length;
int maskAt = 0;
WALK(row, a.rank, a.sizes, maskAt += at * a.from[d]);
#define SCORE(i) (i > seen ? -INFINITY : x[start + i * a.inner] * a.scale + (a.masked ? mask[maskAt + i * a.maskStep] : 0.0f))

float top = -INFINITY, total = 0;
for (int i = lane; i < length; i += a.lanes) {
	const float score = SCORE(i);
	top = Max(top, score);
}
FOLD(top, Max, shared);
for (int i = lane; i < length; i += a.lanes) total += exp(SCORE(i) - top);
FOLD(total, Add, shared);
for (int i = lane; i < length; i += a.lanes) {
	const float shifted = SCORE(i) - top, result = a.logarithm ? shifted - log(total) : exp(shifted) / total;
	y[start + i * a.inner] = a.zeroNaN && result != result ? 0.0f : result;
}
