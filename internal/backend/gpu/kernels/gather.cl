// Each element of y is found by a nest of loops, and then a tuple of indices.
EACH(i, a.count);
int from = 0, tuple = 0;
WALK(i, a.rank, a.sizes, from += at * a.data[d]; tuple += at * a.tuple[d]);
for (int j = 0; j < a.depth; j++) {
	i64 index = indices[tuple + j];
	POSITION(index, a.lengths[j]);
	if (a.lengths[j] == 0) return;
	from += index * a.strides[j];
}
y[i] = x[from];
