// Atomic throughput. Every operation raises its cell by one in the end, so the cell counts them.
// `one` is an argument, which keeps the addition from becoming an increment. It also hides that
// the address stands still: Intel's CPU compiler would merge a whole trip's adds into one.
//
// No work-item waits for another: a failed compare-and-swap means that some other one succeeded.

#if defined(COMPARE_AND_SWAP)
// Counts attempts. The failed ones are added in one go at the end.
#define OPERATE(unused) \
    seen = atomic_cmpxchg(cell, guess, guess + one); \
    failures += seen != guess; \
    guess = seen == guess ? seen + one : seen;
#define FINISH atomic_add(cell, failures);
#elif defined(FLOAT_BY_SWAPPING)
// Counts successes.
#define OPERATE(unused) \
    do { \
        seen = guess; \
        guess = atomic_cmpxchg(cell, seen, as_uint(as_float(seen) + (float)one)); \
    } while (guess != seen); \
    guess = as_uint(as_float(seen) + (float)one);
#define FINISH
#else
#define OPERATE(unused) ADD(cell, (CELL)one); cell += one - 1;
#define FINISH
#endif

void operate(volatile SPACE CELL *cell, uint trips, uint one)
{
    uint seen, guess = 0, failures = 0;
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(OPERATE)
    }
    FINISH
}

#if IN_LOCAL_MEMORY
kernel void atomics(global CELL *out, uint trips, uint one, uint addresses)
{
    local CELL cells[GROUP];
    const uint lane = get_local_id(0);
    cells[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    operate(cells + lane % addresses, trips, one);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < addresses)
        out[get_group_id(0) * addresses + lane] = cells[lane];
}
#else
kernel void atomics(global CELL *cells, uint trips, uint one, uint addresses)
{
    operate(cells + (uint)get_global_id(0) % addresses, trips, one);
}
#endif
