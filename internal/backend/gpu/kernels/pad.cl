// Along each axis, a.kept elements of x start at a.before in y.
EACH(i, a.count);
int from = 0;
bool outside = false;
WALK(i, a.rank, a.sizes, {
	const int n = a.kept[d];
	int source = at - a.before[d];
	if (source < 0 || source >= n) {
		const int period = a.mode == REFLECT ? 2 * (n - 1) : n;
		outside = true;
		source = a.mode == CONSTANT || a.mode == EDGE || n == 1 ? max(min(source, n - 1), 0) : (source % period + period) % period;
		source = source < n ? source : period - source;
	}
	from += (source + a.cropped[d]) * a.from[d];
});
y[i] = outside && a.mode == CONSTANT ? fill[0] : x[from];
