// Makes one element of the results, or after those of the states. A sequence's tokens count from the first of those before.
CHECK_SEQUENCES(j, 1);
EACH(i, a.count);
const int channel = i % a.channels, row = i / a.channels;
#define START(j) offsets[j]
LAST_SEQUENCE(ofToken, START, row);
const int sequence = row < a.tokens ? ofToken : (row - a.tokens) / a.earlier;
if (!TOKENS_FIT(sequence)) return;
const int start = offsets[sequence], length = offsets[sequence + 1] - start;
#define AT(token) ((token) < a.earlier ? before[(sequence * a.earlier + (token)) * a.channels + channel] \
	: x[(start + (token) - a.earlier) * a.channels + channel])
if (row >= a.tokens) {
	after[i - a.tokens * a.channels] = AT(length + (row - a.tokens) % a.earlier);
} else if (row >= start) {
	float sum = 0;
	for (int tap = 0; tap <= a.earlier; tap++) sum = fma(w[tap * a.channels + channel], AT(row - start + tap), sum);
	y[i] = sum;
}
