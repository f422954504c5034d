// Tensor cores: every warp adds the product of the same two tiles to CHAINS sums, again and again.
// The instruction is volatile, so no product is shared. Small integers keep the sums exact.

#define START(c) SUM s##c##0 = c, s##c##1 = c, s##c##2 = c, s##c##3 = c;
#define MULTIPLY(c) \
    asm volatile(INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : SUM_REGISTER(s##c##0), SUM_REGISTER(s##c##1), SUM_REGISTER(s##c##2), SUM_REGISTER(s##c##3) \
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#define MULTIPLY_ALL(unused) FOR_CHAINS(MULTIPLY)
#define FOLD(c) total += (int)s##c##0 + 3u * (int)s##c##1 + 5u * (int)s##c##2 + 7u * (int)s##c##3;

kernel void matrix(global const uint *fragments, global uint *out, uint trips)
{
    global const uint *mine = fragments + (uint)get_local_id(0) % WARP * REGISTERS;
    const uint a0 = mine[0], a1 = mine[1], a2 = mine[2], a3 = mine[3], b0 = mine[4], b1 = mine[5];
    FOR_CHAINS(START)
    for (uint trip = trips; trip != 0; trip--) {
        FOR_STEPS(MULTIPLY_ALL)
    }
    uint total = 0;
    FOR_CHAINS(FOLD)
    out[get_global_id(0)] = total;
}
