// A convolution, or if a.transposed its adjoint, with groups too narrow for a
// tile: depthwise, mostly. The filters are [taps, depth, outputs].
EACH(i, a.count);
const int column = i % a.outputs, channel0 = column / a.width * a.depth;
const Point here = a.transposed ? POINT(i / a.outputs, a.window.in) : POINT(i / a.outputs, a.window.out);
float sum = 0;
TAPS(a.window, tap, t) {
	const int pixel = a.transposed ? outputOf(a.window, here, tap) : inputOf(a.window, here, tap);
	for (int c = 0; pixel >= 0 && c < a.depth; c++)
		sum = fma(x[pixel * a.xPitch + channel0 + c], WEIGHT(w[(t * a.depth + c) * a.outputs + column]), sum);
}
y[i] = EPILOGUE(sum, i, column);
