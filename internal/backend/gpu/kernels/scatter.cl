// Updates that may meet belong to one thread, which takes them in order. So the
// result is the CPU's, and the same on every run.
EACH(i, a.count);
int start = 0, tuple = a.first * a.nextTuple, from = a.first * a.nextUpdate;
WALK(i, a.rank, a.sizes, start += at * a.data[d]; tuple += at * a.tuple[d]; from += at * a.update[d]);
for (int turn = 0; turn < a.turns; turn++, tuple += a.nextTuple, from += a.nextUpdate) {
	int to = start;
	for (int j = 0; j < a.depth; j++) {
		i64 index = indices[tuple + j];
		POSITION(index, a.lengths[j]);
		if (a.lengths[j] == 0) return;
		to += index * a.strides[j];
	}
	y[to] = STORE(COMBINE(LOAD(y[to]), LOAD(x[from])));
}
