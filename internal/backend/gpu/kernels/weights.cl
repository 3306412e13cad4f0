// This is no kernel, but comes before those that read a matrix. matrix.go describes the layout.

// loadUnit gives the eight weights of a unit, which counts on through the rows.
FUNCTION void loadUnit(float *weights, GLOBAL const unsigned char *w, i64 high, i64 terms, i64 factors, i64 unit) {
#if FLOAT_BITS == 32
	const float4 first = ((GLOBAL const float4 *)w)[2 * unit], second = ((GLOBAL const float4 *)w)[2 * unit + 1];
	weights[0] = first.x, weights[1] = first.y, weights[2] = first.z, weights[3] = first.w;
	weights[4] = second.x, weights[5] = second.y, weights[6] = second.z, weights[7] = second.w;
#elif FLOAT_BITS == 16
	const uint4 all = ((GLOBAL const uint4 *)w)[unit];
	const unsigned pairs[4] = {all.x, all.y, all.z, all.w};
#pragma unroll
	for (int i = 0; i < 8; i++) weights[i] = WIDEN((unsigned short)(pairs[i / 2] >> i % 2 * 16));
#else
#define FIELD(bytes, start, index) ( \
	(bytes) == 4 ? ((GLOBAL const unsigned *)(w + (start)))[index] : \
	(bytes) == 2 ? ((GLOBAL const unsigned short *)(w + (start)))[index] : \
	(bytes) == 1 ? (w + (start))[index] : 0u)
	const unsigned lows = FIELD(LOW_BITS, 0, unit), highs = FIELD(HIGH_BITS, high, unit);
	const i64 block = (u64)unit / BLOCK_UNITS;
#if TERM_BYTES == 8
	float scale = fromBits(FIELD(4, terms, 2 * block)), least = fromBits(FIELD(4, terms, 2 * block + 1));
#else
	const unsigned both = FIELD(TERM_BYTES, terms, block);
	float scale = fromHalf((unsigned short)both), least = TERM_BYTES == 4 ? fromHalf((unsigned short)(both >> 16)) : 0.0f;
#endif
#if FACTOR_BYTES > 0
	const unsigned pair = FIELD(FACTOR_BYTES, factors, (u64)unit / GROUP_UNITS);
	scale *= (signed char)pair, least *= (signed char)(pair >> 8);
#endif
#pragma unroll
	for (int i = 0; i < 8; i++) {
		const unsigned low = lows >> i * LOW_BITS & (1 << LOW_BITS) - 1;
		const unsigned code = low | (highs >> i * HIGH_BITS & (1 << HIGH_BITS) - 1) << LOW_BITS;
		weights[i] = fma(scale, (float)LEVEL(code), least);
	}
#endif
}

#define LOAD_UNIT(weights, row, unit) loadUnit(weights, w, a.high, a.terms, a.factors, (i64)(row) * a.units + (unit))
