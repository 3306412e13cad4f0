// Turns one point of a token's queries or keys, or takes one element of its values. Keys and values go to the pages.
EACH(i, a.count);
const int turned = (a.heads + a.groups) * a.points, perToken = turned + a.groups * a.width;
const int token = i / perToken, within = i % perToken;
SLOT(slot, token);
const int page = slot / a.key.length, position = slot % a.key.length;
if (within >= turned) {
	const int head = (within - turned) / a.width, element = (within - turned) % a.width;
	valuePages[IN_PAGES(a.value, page, head, position, element)] = STORE(values[token * a.valueToken + head * a.valueHead + element]);
	return;
}
const int point = within % a.points, isQuery = within / a.points < a.heads, head = within / a.points - (isQuery ? 0 : a.heads);
GLOBAL const float *const x = isQuery ? queries + token * a.queryToken + head * a.queryHead : keys + token * a.keyToken + head * a.keyHead;
const float cosine = cosines[token * a.points + point], sine = sines[token * a.points + point];
const float first = x[point] * cosine - x[point + a.points] * sine, second = x[point] * sine + x[point + a.points] * cosine;
if (isQuery) {
	const int to = (token * a.heads + head) * 2 * a.points + point;
	y[to] = first, y[to + a.points] = second;
} else {
	keyPages[IN_PAGES(a.key, page, head, position, point)] = STORE(first);
	keyPages[IN_PAGES(a.key, page, head, position, point + a.points)] = STORE(second);
}
