// Copies a region.
EACH(i, a.count);
int from = 0, to = 0;
WALK(i, a.rank, a.sizes, from += at * a.from[d]; to += at * a.to[d]);
y[to] = x[from];
