// Sorts one slab of a line's candidates with a bitonic network, and keeps the best. A candidate
// has its rank above its index, both so that more is better. None is 0, which fills a slab up.
SHARED u64 slab[1024];
const int line = BLOCK / a.slabs, first = BLOCK % a.slabs * 1024;
const int start = line / a.inner * a.length * a.inner + line % a.inner;
for (int i = THREAD; i < a.sorted; i += GROUP) {
	u64 candidate = 0;
	if (first + i < a.count && a.merges) {
		candidate = candidates[line * a.count + first + i];
	} else if (first + i < a.count) {
		const float value = x[start + (first + i) * a.inner];
		const unsigned bits = value == 0 ? 0 : toBits(value);
		const unsigned rank = value != value ? 0xffffffffu : bits >> 31 ? ~bits : bits | 0x80000000u;
		candidate = (u64)(a.least ? ~rank : rank) << 32 | ~(unsigned)(first + i);
	}
	slab[i] = candidate;
}
BARRIER;
for (int size = 2; size <= a.sorted; size *= 2)
	for (int reach = size / 2; reach > 0; reach /= 2) {
		for (int i = THREAD; i < a.sorted / 2; i += GROUP) {
			const int low = 2 * i - (i & reach - 1), high = low + reach;
			const u64 p = slab[low], q = slab[high];
			if ((p < q) == ((low & size) == 0)) slab[low] = q, slab[high] = p;
		}
		BARRIER;
	}
for (int i = THREAD; i < a.k; i += GROUP) {
	kept[BLOCK * a.k + i] = slab[i];
	if (a.slabs == 1) {
		const int index = ~(unsigned)slab[i], to = (line / a.inner * a.k + i) * a.inner + line % a.inner;
		values[to] = x[start + index * a.inner];
		indices[to] = index;
	}
}
