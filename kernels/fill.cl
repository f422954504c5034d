// Fills the start of a buffer, or a whole image, with random bits.

kernel void fill(global WORDS *data, uint count)
{
    const uint at = get_global_id(0);
    if (at < count)
        data[at] = random_words(at * WIDTH);
}

#ifdef IMAGE_WIDTH
kernel void fill_image(write_only image2d_t image)
{
    const uint at = get_global_id(0);
    write_imageui(image, (int2)(at % IMAGE_WIDTH, at / IMAGE_WIDTH), random_words(at * WIDTH));
}
#endif
