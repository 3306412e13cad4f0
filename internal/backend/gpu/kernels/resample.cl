// Filters one axis. An output whose first source is negative lies outside the input.
EACH(i, a.count);
const int first = i / a.inner % a.outputs * a.width, start = i / a.inner / a.outputs * a.length * a.inner + i % a.inner;
float sum = sources[first] < 0 ? a.outside : 0.0f;
for (int tap = first; sources[first] >= 0 && tap < first + a.width; tap++)
	if (weights[tap] != 0) sum += weights[tap] * x[start + sources[tap] * a.inner]; // an infinite neighbour does no harm
y[i] = sum;
