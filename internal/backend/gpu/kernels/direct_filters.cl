// One slab of the sum for each element of the gradient of narrow filters, as
// [slabs, taps, depth, outputs].
EACH(i, a.count);
const int column = i % a.outputs, row = i / a.outputs % a.rows, first = i / a.outputs / a.rows * a.slab;
const int channel = column / a.width * a.depth + row % a.depth;
const Point tap = POINT(row / a.depth, a.window.taps);
float sum = 0;
for (int out = first; out < min(a.pixels, first + a.slab); out++) {
	const int pixel = inputOf(a.window, POINT(out, a.window.out), tap);
	if (pixel >= 0) sum = fma(x[pixel * a.xPitch + channel], w[out * a.outputs + column], sum);
}
y[i] = sum;
