// Folds, for each result, the elements in a second nest of loops.
SHARED T shared[GROUP];
LANES;
T value = IDENTITY;
if (row < a.rows) {
	int start = 0;
	WALK(row, a.rank, a.sizes, start += at * a.from[d]);
	for (int i = lane; i < a.length; i += a.lanes) {
		int from = start;
		WALK(i, a.foldedRank, a.foldedSizes, from += at * a.foldedFrom[d]);
		const T next = LOAD(x[from]);
		value = COMBINE(value, next);
	}
}
FOLD(value, COMBINE, shared);
if (row < a.rows && lane == 0) y[row] = STORE(value / (T)a.divisor);
