// Writes one unit of some rows of a matrix as floats.
EACH(i, a.count);
const int to = i / a.units, unit = i % a.units;
i64 row = a.first + to;
#ifdef BY_IDS
row = ids[to];
POSITION(row, a.outputs);
#endif
float weights[8];
LOAD_UNIT(weights, row, unit);
#pragma unroll
for (int j = 0; j < 8; j++)
	if (8 * unit + j < a.k) y[to * a.k + 8 * unit + j] = STORE(weights[j]);
