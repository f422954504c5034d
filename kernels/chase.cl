// Latency: one work-item follows a ring of nodes in random order, and each load needs the last.
//
// A node holds the byte offset of the next one and its own rank in the ring. Two ranks tell how
// many steps were taken between them, wherever the walk began.

#define FIELD(nodes, offset, field) ((SPACE uint *)((SPACE uchar *)(nodes) + (offset)))[field]
#define NEXT(nodes, offset) FIELD(nodes, offset, 0)
#define RANK(nodes, offset) FIELD(nodes, offset, 1)
#define STEP(unused) at = NEXT(nodes, at);

// A bijection on [0, count): an invertible mix of the low bits, repeated until it lands in range.
uint place(uint rank, uint count)
{
    const uint bits = 32 - clz(count), mask = (1u << bits) - 1;
    do {
        rank = (rank * SCRAMBLE_1 + 1) & mask;
        rank ^= rank >> (bits + 1) / 2;
        rank = rank * SCRAMBLE_2 & mask;
    } while (rank >= count);
    return rank * NODE_BYTES;
}

void link_node(SPACE uint *nodes, uint rank, uint count)
{
    const uint at = place(rank, count);
    NEXT(nodes, at) = place((rank + 1) % count, count);
    RANK(nodes, at) = rank;
}

// Stores the steps taken, modulo `count`, plus one. Returns where it stopped.
uint chase(SPACE uint *nodes, uint count, uint at, uint trips, global uint *out)
{
    const uint first = RANK(nodes, at);
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(STEP)
    }
    *out = (RANK(nodes, at) + count - first) % count + 1;
    return at;
}

#if IN_LOCAL_MEMORY
kernel void chase_local(global uint *out, uint trips)
{
    local uint nodes[NODES * NODE_BYTES / 4];
    for (uint rank = 0; rank < NODES; rank++)
        link_node(nodes, rank, NODES);
    chase(nodes, NODES, 0, trips, out);
}
#else
// The ring starts `skipped` words into the buffer.
#define RING global uint *buffer, uint skipped, global uint *state, uint count

// `state` holds the result, the place where the last launch stopped, and a sink for the sweep.
kernel void link_ring(RING)
{
    global uint *nodes = buffer + skipped;
    if (get_global_id(0) == 0)
        state[1] = place(0, count);
    if (get_global_id(0) < count)
        link_node(nodes, get_global_id(0), count);
}

// One group touches the nodes in ring order, which leaves the caches as a whole lap would.
kernel void lap(RING)
{
    global uint *nodes = buffer + skipped;
    uint ranks = 0;
    for (uint rank = get_local_id(0); rank < count; rank += get_local_size(0))
        ranks |= RANK(nodes, place(rank, count));
    if (ranks == UINT_MAX)
        state[2] = ranks;
}

// Each launch goes on where the last stopped: the same few nodes again would come from the cache.
// A small ring is swept first, because the nearest caches do not outlive a launch.
kernel void chase_global(RING, uint swept, uint trips)
{
    global uint *nodes = buffer + skipped;
    uint ranks = 0;
    for (uint node = get_local_id(0); node < swept; node += get_local_size(0))
        ranks |= RANK(nodes, node * NODE_BYTES);
    if (ranks == UINT_MAX)
        state[2] = ranks;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        state[1] = chase(nodes, count, state[1], trips, state);
}
#endif
