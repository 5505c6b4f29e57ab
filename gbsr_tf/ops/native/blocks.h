// Dense products in blocks that stay in the cache, for kernels that never hold a whole product.
#pragma once

#include <algorithm>

#include "Eigen/Core"
#include "simd.h"

namespace gbsr {

using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A register tile is kRows by kStrip. Both divide kBlock. Where the registers allow, that divides
// the softmax's usual 256, so that no work goes on padding.
constexpr int kStrip = std::min(2 * kLanes, 16), kRows = kStrip == kLanes ? 16 : 6;
constexpr int kBlock = kStrip == kLanes ? 64 : 48;

// out[kBlock, width] += left[kBlock, depth] · right[depth, width], all row-major, or with
// kTransposed `left` given as [depth, kBlock]. kStrip divides `width`.
template <bool kTransposed>
void BlockProduct(const float* left, const float* right, int64_t depth, int64_t width, float* out) {
  using Strip = Tile<kStrip / kLanes>;
  for (int64_t at = 0; at < width; at += kStrip) {
    for (int top = 0; top < kBlock; top += kRows) {
      Strip sums[kRows];
      for (int64_t k = 0; k < depth; ++k) {
        Strip source;
        source.Load(right + k * width + at);
#pragma GCC unroll 16
        for (int r = 0; r < kRows; ++r) {
          const float factor = left[kTransposed ? k * kBlock + top + r : (top + r) * depth + k];
          for (int t = 0; t < Strip::size; ++t) sums[r].part[t] += factor * source.part[t];
        }
      }
#pragma GCC unroll 16
      for (int r = 0; r < kRows; ++r) {
        float* target = out + (top + r) * width + at;
        for (int t = 0; t < Strip::size; ++t) {
          Strip::Write(target, t, Strip::Read(target, t) + sums[r].part[t]);
        }
      }
    }
  }
}

inline int64_t BlockCount(int64_t n) { return (n + kBlock - 1) / kBlock; }

// Copies [n, dim] floats, with zeros up to whole blocks of rows and whole strips of columns.
inline Matrix Padded(const float* rows, int64_t n, int64_t dim) {
  Matrix padded = Matrix::Zero(BlockCount(n) * kBlock, (dim + kStrip - 1) / kStrip * kStrip);
  padded.topLeftCorner(n, dim) = Matrix::Map(rows, n, dim);
  return padded;
}

}  // namespace gbsr
