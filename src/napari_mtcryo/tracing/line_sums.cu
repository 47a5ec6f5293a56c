// The GPU's twin of line_sums.py, which explains the arguments. One thread takes one voxel of a tried plane.
extern "C" __global__ void best_sums(const signed char* __restrict__ levels, const int* __restrict__ offsets,
                                     const int* __restrict__ starts, const int* __restrict__ gains, int groups,
                                     long long first, long long step, int size, unsigned short* __restrict__ keys) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x >= size) return;
  const signed char* at = levels + first + blockIdx.y * step + x;
  int best = 0;
  for (int group = 0; group < groups; group++) {
    int top = 0, which = starts[group];
    for (int direction = starts[group]; direction < starts[group + 1]; direction++) {
      int total = 0;
#pragma unroll
      for (int tap = 0; tap < 12; tap++) total += at[offsets[12 * direction + tap]];
      if (total > top) {
        top = total;
        which = direction;
      }
    }
    int score = top * gains[group] >> 8;
    int key = (score < 127 ? score : 127) * 512 + which;
    if (key > best) best = key;
  }
  keys[(long long)blockIdx.y * size + x] = (unsigned short)best;
}
