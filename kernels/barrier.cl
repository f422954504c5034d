// The cost of a barrier: the work-items of one group pass tokens round a ring. Two rings take
// turns, so one barrier per step is enough, and none can be removed.

#define PASS(step) \
    rings[step % 2][lane] = token + 1; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    token = rings[step % 2][(lane + 1) % GROUP];

kernel void barriers(global uint *out, uint trips)
{
    local uint rings[2][GROUP];
    const uint lane = get_local_id(0);
    uint token = lane;
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(PASS)
    }
    out[lane] = token;
}
