// The GPU's twin of line_sums.py, which explains the arithmetic. A thread takes one voxel of a tried plane.

// Sum each group's segment around every voxel of the tried planes, and of those that the lines reach.
// The grid is (voxels of a plane's span, planes, groups).
extern "C" __global__ void segment_sums(const signed char* __restrict__ levels, const int* __restrict__ taps,
                                        const int* __restrict__ reach, const int* __restrict__ rims, long long first,
                                        long long step, int size, int count, int most_reach, int most_rim,
                                        signed char* __restrict__ segments) {
  int x = blockIdx.x * blockDim.x + threadIdx.x - most_rim, plane = (int)blockIdx.y - most_reach, group = blockIdx.z;
  if (x < -rims[group] || x >= size + rims[group] || plane < -reach[group] || plane >= count + reach[group]) return;
  const signed char* at = levels + first + plane * step + x;
  int total = 1;
#pragma unroll
  for (int tap = 0; tap < 12; tap++) total += at[taps[12 * group + tap]];
  total >>= 1;
  long long row = (long long)group * gridDim.y + blockIdx.y;
  segments[row * (size + 2 * most_rim) + most_rim + x] = total < -42 ? -42 : total > 42 ? 42 : total;
}

// Add three segments for each direction, and keep the best. The grid is (voxels of a plane, planes).
extern "C" __global__ void best_sums(const signed char* __restrict__ segments, const int* __restrict__ arms,
                                     const int* __restrict__ reach, const int* __restrict__ starts,
                                     const int* __restrict__ gains, int groups, int size, int most_reach,
                                     int most_rim, unsigned short* __restrict__ keys) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, span = size + 2 * most_rim, best = 0;
  if (x >= size) return;
  for (int group = 0; group < groups; group++) {
    long long row = (long long)group * (gridDim.y + 2 * most_reach) + blockIdx.y + most_reach;
    const signed char* at = segments + row * span + most_rim + x;
    int middle = at[0], planes = reach[group] * span, top = 0, which = starts[group];
    for (int direction = starts[group]; direction < starts[group + 1]; direction++) {
      int arm = planes + arms[direction], total = at[-arm] + middle + at[arm];
      if (total > top) {
        top = total;
        which = direction;
      }
    }
    int score = top * gains[group] >> 8, key = (score < 127 ? score : 127) * 512 + which;
    if (key > best) best = key;
  }
  keys[(long long)blockIdx.y * size + x] = (unsigned short)best;
}
