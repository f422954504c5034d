// Random bits that the host can compute for any index. Regular data would let memory compression
// multiply the bandwidth.

WORDS random_words(uint first)
{
    WORDS x = (first + LANE_NUMBERS + 1u) * SCRAMBLE_1;
    x = (x ^ x >> 15) * SCRAMBLE_2;
    return x ^ x >> 13;
}
