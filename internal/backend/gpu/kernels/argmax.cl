// Finds the best element of each row. NaN wins.
#define BEATS(i, j) (j < 0 || i >= 0 && (better(VALUE(i), VALUE(j), a.least) || !better(VALUE(j), VALUE(i), a.least) && (i > j) == a.last))
#define better(u, v, least) ((least ? u < v : u > v) || u != u && v == v)
#define VALUE(i) LOAD(x[start + (i) * a.inner])
#define BEST(i, j) (BEATS(i, j) ? i : j)
SHARED int shared[GROUP];
LANES;
const int start = row / a.inner * a.length * a.inner + row % a.inner;
int best = -1;
for (int i = lane; row < a.rows && i < a.length; i += a.lanes) best = BEST(i, best);
FOLD(best, BEST, shared);
if (row < a.rows && lane == 0) y[row] = best;
