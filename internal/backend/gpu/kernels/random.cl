// The uniform numbers of ops.Random, bit for bit.
#define MIX(x) x = (x ^ x >> 30) * (u64)0xbf58476d1ce4e5b9; x = (x ^ x >> 27) * (u64)0x94d049bb133111eb; x ^= x >> 31
EACH(i, a.count);
u64 bits = seed[0];
MIX(bits);
bits += 2 * (u64)i * (u64)0x9e3779b97f4a7c15;
MIX(bits);
y[i] = (float)(bits >> 40) / (1 << 24);
