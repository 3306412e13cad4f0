// Folds each window. A mean divides by the taps that fall within a.counted.
EACH(i, a.count);
const Point here = POINT(i / a.channels, a.window.out);
float value = IDENTITY;
TAPS(a.window, tap, t) {
	const int pixel = inputOf(a.window, here, tap);
	if (pixel < 0) continue;
	const float next = x[pixel * a.channels + i % a.channels];
	value = COMBINE(value, next);
}
y[i] = a.mean ? value / max(countOf(a.counted, here), 1) : value;
