// How the streaming kernels walk through memory. A work-item makes `rounds` rounds of ACCESSES
// independent accesses; the three gaps, in vectors, are the access pattern.

#define WALK uint rounds, uint group_gap, uint round_gap, uint access_gap
#define WALK_START(group) ((size_t)(group) * group_gap + get_local_id(0) * STRIDE)
#define EACH_ROUND for (uint round = 0; round < rounds; round++, at += round_gap)
#define AT(k) (at + (size_t)k * access_gap)
