// One thread sums each line, in order, with Kahan's correction while the sum is finite.
EACH(line, a.count);
T sum = 0, excess = 0;
for (int i = 0; i < a.length; i++) {
	const int at = (line / a.inner * a.length + (a.reverse ? a.length - 1 - i : i)) * a.inner + line % a.inner;
	const T term = LOAD(x[at]) - excess, next = sum + term;
	y[at] = STORE(a.exclusive ? sum : next);
	excess = next - next == 0 ? next - sum - term : 0;
	sum = next;
}
