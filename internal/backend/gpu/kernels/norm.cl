// Normalises rows. Differences from the first element keep a large mean from
// swallowing the variance.
SHARED float shared[GROUP];
LANES;
const int length = row < a.rows ? a.length : 0, start = row * a.length;
const float origin = a.rms || length == 0 ? 0.0f : x[start];
float mean = 0, variance = 0;
for (int i = lane; !a.rms && i < length; i += a.lanes) mean += x[start + i] - origin;
FOLD(mean, Add, shared);
mean /= a.length;
for (int i = lane; i < length; i += a.lanes) {
	const float deviation = x[start + i] - origin - mean;
	variance += deviation * deviation;
}
FOLD(variance, Add, shared);
const float spread = sqrt(variance / a.length + a.epsilon);
for (int i = lane; i < length; i += a.lanes)
	y[start + i] = (x[start + i] - origin - mean) / spread * (a.scaled ? scale[i] : 1.0f) + (a.biased ? bias[i] : 0.0f);
