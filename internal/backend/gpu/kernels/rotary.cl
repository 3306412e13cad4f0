// Turns one point, whose coordinates are a.apart from each other.
EACH(i, a.count);
int from = 0, cosine = 0, sine = 0, to = 0;
WALK(i, a.rank, a.sizes, from += at * a.from[d]; cosine += at * a.cosine[d]; sine += at * a.sine[d]; to += at * a.to[d]);
const float first = x[from], second = x[from + a.apart];
y[to] = first * cosines[cosine] - second * sines[sine];
y[to + a.apart] = first * sines[sine] + second * cosines[cosine];
