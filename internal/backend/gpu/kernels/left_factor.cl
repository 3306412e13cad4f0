// Writes one element of the left factor of a product that the vendor's library makes.
EACH(i, a.count);
const int row = i / a.k, column = i % a.k;
int from = row * a.xPitch + column;
if (a.unfolds) {
	const int pixel = inputOf(a.window, POINT(row, a.window.out), POINT(column / a.depth, a.window.taps));
	from = pixel < 0 ? -1 : pixel * a.xPitch + column % a.depth;
}
float value = from < 0 ? 0.0f : x[from];
if (a.saturates && fabs(value) < INFINITY) value = clip(value, -65504.0f, 65504.0f);
y[i] = STORE(value);
if (a.splits) {
	const float rounded = LOAD(y[i]);
	y[a.count + i] = STORE(fabs(rounded) < INFINITY ? value - rounded : 0.0f);
}
