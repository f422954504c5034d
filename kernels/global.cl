// Global memory bandwidth. Sources and destinations are disjoint parts of one buffer; each round
// loads everything before it stores, so that possible aliasing does not serialise the loads.

#define STORE(value, k) data[to + AT(k)] = (value);
#if STREAMING && defined(__has_builtin)
#if __has_builtin(__builtin_nontemporal_store)
// An ordinary store makes a processor read the cache line first.
#undef STORE
#define STORE(value, k) __builtin_nontemporal_store((value), data + to + AT(k));
#endif
#endif

#define LOAD(k) const WORDS value##k = data[AT(k)];
#define LOAD_TWO(k) const WORDS value##k = data[AT(k)] + factor * data[second + AT(k)];
#define ADD(k) sum += value##k;
#define STORE_VALUE(k) STORE(value##k, k)
#define STORE_RANDOM(k) STORE(random_words((uint)AT(k) * WIDTH), k)

// Each pass takes a group `hop` slices on. Stores would cost bandwidth, so only every KEPT-th
// work-item, counted from the last, keeps its sum. The others cannot skip their loads, because
// the compiler does not know that `zero` is zero.
kernel void global_read(global const WORDS *data, global uint *out, uint passes, uint slices, uint hop,
                        uint zero, WALK)
{
    WORDS sum = 0;
    uint slice = get_group_id(0);
    if (slice >= slices)
        slice %= slices;
    for (uint pass = 0; pass < passes; pass++) {
        size_t at = WALK_START(slice);
        EACH_ROUND { FOR_ACCESSES(LOAD) FOR_ACCESSES(ADD) }
        slice = slice + hop == slices ? 0 : slice + hop;
    }
    sum = CONVERT_WORDS(sum); // see chains.cl
    const uint total = LANE_SUM(sum), from_last = get_global_size(0) - 1 - get_global_id(0);
    if (from_last % KEPT == (total & zero))
        out[from_last / KEPT] = total;
}

kernel void global_write(global WORDS *data, uint to, WALK)
{
    size_t at = WALK_START(get_group_id(0));
    EACH_ROUND { FOR_ACCESSES(STORE_RANDOM) }
}

kernel void global_copy(global WORDS *data, uint to, WALK)
{
    size_t at = WALK_START(get_group_id(0));
    EACH_ROUND { FOR_ACCESSES(LOAD) FOR_ACCESSES(STORE_VALUE) }
}

// In integers, because random bits are not all valid floats.
kernel void global_triad(global WORDS *data, uint to, uint second, uint factor, WALK)
{
    size_t at = WALK_START(get_group_id(0));
    EACH_ROUND { FOR_ACCESSES(LOAD_TWO) FOR_ACCESSES(STORE_VALUE) }
}
