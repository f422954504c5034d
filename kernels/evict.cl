// Reads a buffer that is larger than the caches, which pushes all else out of them. Unlike writing, that
// leaves no dirty lines for the next kernel to write back.
kernel void evict(global uint4 *data)
{
    const uint4 words = data[get_global_id(0)];
    // No word is 0, which the compiler cannot know.
    if (words.x == 0)
        data[0] = words;
}
