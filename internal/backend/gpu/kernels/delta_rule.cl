// Takes one column of one head's matrix through the tokens of a sequence.
CHECK_SEQUENCES(j, 1);
EACH(i, a.count);
const int column = i % a.width, head = i / a.width % a.heads, sequence = i / a.width / a.heads;
if (!TOKENS_FIT(sequence)) return;
const int top = i / a.width * a.depth * a.width + column;
for (int d = 0; d < a.depth; d++) after[top + d * a.width] = before[top + d * a.width];
for (int token = offsets[sequence]; token < offsets[sequence + 1]; token++) {
	const int row = token * a.heads + head, shared = (token * a.groups + head / (a.heads / a.groups)) * a.depth;
	const float decay = decays[row];
	float recalled = 0, result = 0;
	for (int d = 0; d < a.depth; d++) recalled = fma(keys[shared + d], after[top + d * a.width] * decay, recalled);
	const float change = rates[row] * (values[row * a.width + column] - recalled);
	for (int d = 0; d < a.depth; d++) {
		const float next = fma(keys[shared + d], change, after[top + d * a.width] * decay);
		after[top + d * a.width] = next;
		result = fma(queries[shared + d], next, result);
	}
	y[row * a.width + column] = result;
}
