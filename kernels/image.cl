// Image bandwidth. Each group slides a tile, TILE_WIDTH pixels wide, to the right, and so every
// pixel is read exactly once.

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

#define READ(k) sum += read_imageui(image, nearest, (int2)(x + k * TILE_WIDTH, y));

kernel void image_read(read_only image2d_t image, global uint *out, uint groups_per_row)
{
    const uint group = get_group_id(0), lane = get_local_id(0);
    const int y = group / groups_per_row * TILE_HEIGHT + lane / TILE_WIDTH;
    int x = group % groups_per_row * (TILE_WIDTH * ACCESSES * ROUNDS) + lane % TILE_WIDTH;
    uint4 sum = 0;
    for (uint round = 0; round < ROUNDS; round++, x += TILE_WIDTH * ACCESSES) {
        FOR_ACCESSES(READ)
    }
    out[get_global_id(0)] = LANE_SUM(sum);
}
