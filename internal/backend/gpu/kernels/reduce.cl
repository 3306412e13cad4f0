// Folds the elements in a second nest of loops. A row is one slab of them, for one result.
SHARED T shared[GROUP];
LANES;
T value = IDENTITY;
if (row < a.rows) {
	const int first = row / a.results * a.length;
	int start = 0;
	WALK(row % a.results, a.rank, a.sizes, start += at * a.from[d]);
	for (int i = first + lane; i < min(first + a.length, a.total); i += a.lanes) {
		int from = start;
		WALK(i, a.foldedRank, a.foldedSizes, from += at * a.foldedFrom[d]);
		const T next = LOAD(x[from]);
		value = COMBINE(value, next);
	}
}
FOLD(value, COMBINE, shared);
if (row < a.rows && lane == 0) y[row] = STORE(value / (T)a.divisor);
