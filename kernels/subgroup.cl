// Sub-group operations. Only odd lanes add anything, so the even ones reach the right count only
// through the exchange. That holds for every sub-group of two lanes or more.

#define START(c) uint x##c = (c + 1) * one;
#define STEP(c) x##c = EXCHANGE(x##c + odd);
#define STEP_ALL(unused) FOR_CHAINS(STEP)
#define FOLD(c) total += x##c;

kernel void exchange(global uint *out, uint trips, uint one)
{
    const uint odd = LANE & one;
    FOR_CHAINS(START)
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(STEP_ALL)
    }
    uint total = 0;
    FOR_CHAINS(FOLD)
    out[get_global_id(0)] = total;
}
