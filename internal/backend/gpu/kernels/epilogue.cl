// Finishes a product that the vendor's library made.
EACH(i, a.count);
y[i] = EPILOGUE(y[i], i, i % a.n);
