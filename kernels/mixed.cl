// Mixed precision, as in the inner tile of a matrix product: ROWS half values times a vector of
// half values, summed in float.
//
// The products could be hoisted if their factors stood still, so the rows flip between two values.
// All values are small integers, which keeps the sums exact.

#define START(r) half factor##r = (half)(float)(flip - 1 - r % 3); SUMS sum##r = (float)r;
#define ADD(r) factor##r = total - factor##r; sum##r += (float)factor##r * widened;
#define ADD_ROWS(unused) FOR_ROWS(ADD)
#define FOLD(r) digest += CONVERT_WORDS(sum##r);

kernel void mixed(global uint *out, uint trips, uint flip)
{
    // Lane by lane, because NVIDIA cannot convert vectors of half.
    float column[WIDTH];
    for (uint lane = 0; lane < WIDTH; lane++)
        column[lane] = (half)(float)(((uint)get_global_id(0) + lane) % CLASSES + 1);
    const SUMS widened = vload16(0, column);
    const half total = (half)(float)flip;
    FOR_ROWS(START)
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(ADD_ROWS)
    }
    WORDS digest = 0;
    FOR_ROWS(FOLD)
    out[get_global_id(0)] = LANE_SUM(digest);
}
