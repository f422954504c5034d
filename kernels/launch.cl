// The cost of getting work to the device.

// As little as a kernel can do while it proves that every launch happened.
kernel void count(global uint *launches)
{
    *launches += 1;
}

#ifdef SALT
// SALT is new in every build, so no cache knows this program. The argument `salt` cancels it.
#define SCRAMBLE(unused) x = random_words(x ^ SALT ^ salt);

kernel void fresh(global uint *out, uint salt)
{
    uint x = get_global_id(0);
    FOR_STEPS(SCRAMBLE)
    out[get_global_id(0)] = x;
}
#endif
