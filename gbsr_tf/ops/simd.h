// Register tiles, written with the vector extension that GCC and Clang share.
#pragma once

#include <cstdint>

namespace gbsr {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

// Claims only a float's alignment, so that it can be loaded from a row of any width.
typedef float Vec __attribute__((vector_size(4 * kLanes), aligned(4)));

inline float Sum(float x) { return x; }

inline float Sum(Vec x) {
  typedef float Quad __attribute__((vector_size(16)));
  Quad quad = {};
  for (int i = 0; i < kLanes; i += 4) quad += Quad{x[i], x[i + 1], x[i + 2], x[i + 3]};
  return (quad[0] + quad[2]) + (quad[1] + quad[3]);
}

// Consecutive columns of one row: kCount vectors, or with kCount = 0 a lone float.
template <int kCount>
struct Tile {
  static constexpr int size = kCount;
  Vec part[kCount] = {};
  static const Vec* At(const float* row) { return reinterpret_cast<const Vec*>(row); }
  static Vec* At(float* row) { return reinterpret_cast<Vec*>(row); }
};

template <>
struct Tile<0> {
  static constexpr int size = 1;
  float part[1] = {};
  static const float* At(const float* row) { return row; }
  static float* At(float* row) { return row; }
};

// Covers `dim` columns with calls of body(zeroed tile, its first column), widest tiles first.
template <typename Body>
inline void ForTiles(int64_t dim, Body body) {
  int64_t at = 0;
  for (; at + 8 * kLanes <= dim; at += 8 * kLanes) body(Tile<8>(), at);
  for (; at + 4 * kLanes <= dim; at += 4 * kLanes) body(Tile<4>(), at);
  for (; at + kLanes <= dim; at += kLanes) body(Tile<1>(), at);
  for (; at < dim; ++at) body(Tile<0>(), at);
}

}  // namespace gbsr
