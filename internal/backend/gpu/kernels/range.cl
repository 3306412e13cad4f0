EACH(i, a.count);
y[i] = a.start + i * a.step;
