// Writes one element of a token's row into its slot of the pages.
EACH(i, a.count);
const int element = i % a.width, head = i / a.width % a.heads, token = i / a.width / a.heads;
const i64 slot = slots[token];
if (slot < 0 || slot >= a.room) {
	FAIL(slot, a.room);
	return;
}
const int page = (int)slot / a.pageLength, position = (int)slot % a.pageLength;
y[page * a.toPage + head * a.toHead + position * a.toPosition + element * a.toElement] =
	x[token * a.fromToken + head * a.fromHead + element];
