// Gathers the gradient of each input of a pool from the windows that read it.
EACH(i, a.count);
const int channel = i % a.channels;
const Point here = POINT(i / a.channels, a.window.in);
float sum = 0;
TAPS(a.window, tap, t) {
	const int out = outputOf(a.window, here, tap), at = out * a.channels + channel;
	if (out < 0 || a.maximum && x[i] != pooled[at]) continue;
	const Point there = POINT(out, a.window.out);
	bool first = true; // of equal maxima
	for (int earlier = 0; a.maximum && earlier < t; earlier++) {
		const int pixel = inputOf(a.window, there, POINT(earlier, a.window.taps));
		first = first && (pixel < 0 || x[pixel * a.channels + channel] != x[i]);
	}
	if (first) sum += a.mean ? g[at] / countOf(a.counted, there) : g[at];
}
y[i] = sum;
