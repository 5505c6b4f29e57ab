// Register tiles, written with the vector extension that GCC and Clang share.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace gbsr {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

typedef float Vec __attribute__((vector_size(4 * kLanes)));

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
  using Part = std::conditional_t<kCount == 0, float, Vec>;
  static constexpr int size = kCount == 0 ? 1 : kCount;
  Part part[size] = {};

  // A row can start at any float. A pointer to Vec would claim more, and crash on odd widths.
  static Part Read(const float* row, int t) {
    Part value;
    std::memcpy(&value, row + t * kLanes, sizeof value);
    return value;
  }
  static void Write(float* row, int t, Part value) {
    std::memcpy(row + t * kLanes, &value, sizeof value);
  }
  void Load(const float* row) {
    for (int t = 0; t < size; ++t) part[t] = Read(row, t);
  }
  void Store(float* row) const {
    for (int t = 0; t < size; ++t) Write(row, t, part[t]);
  }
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
