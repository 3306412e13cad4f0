// STEP moves through the inputs, and LINKS loads them, computes and stores.
EACH(i, a.count);
int from[INPUTS] = {0};
WALK(i, a.rank, a.sizes, STEP);
LINKS
