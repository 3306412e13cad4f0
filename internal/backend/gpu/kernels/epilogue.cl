// Finishes a product that the vendor's library made.
EACH(i, a.count);
const int column = i % a.n, at = i / a.n * a.yPitch + column;
y[at] = EPILOGUE(y[at], at, column);
