// One thread sums each line, in order.
EACH(line, a.count);
T sum = 0;
for (int i = 0; i < a.length; i++) {
	const int at = (line / a.inner * a.length + (a.reverse ? a.length - 1 - i : i)) * a.inner + line % a.inner;
	const T next = sum + LOAD(x[at]);
	y[at] = STORE(a.exclusive ? sum : next);
	sum = next;
}
