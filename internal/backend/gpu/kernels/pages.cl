// Writes one element of a token's row into its slot of the pages.
EACH(i, a.count);
const int element = i % a.width, head = i / a.width % a.heads, token = i / a.width / a.heads;
SLOT(slot, token);
y[IN_PAGES(a.to, slot / a.to.length, head, slot % a.to.length, element)] = STORE(x[token * a.fromToken + head * a.fromHead + element]);
