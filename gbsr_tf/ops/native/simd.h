// Register tiles, written with the vector extension that GCC and Clang share.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "Eigen/Core"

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

// Eigen knows each CPU's shortest way to add up the lanes.
inline float Sum(Vec x) {
  Eigen::Array<float, kLanes, 1> lanes;
  std::memcpy(lanes.data(), &x, sizeof x);
  return lanes.sum();
}

// Unrolled early, or GCC keeps a tile on the stack and not in registers.
#define GBSR_EACH_PART(count) _Pragma("GCC unroll 8") for (int t = 0; t < (count); ++t)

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
    GBSR_EACH_PART(size) part[t] = Read(row, t);
  }
  void Store(float* row) const {
    GBSR_EACH_PART(size) Write(row, t, part[t]);
  }
  static void Prefetch(const void* row) {
    constexpr int kCacheLine = 64;
    for (size_t at = 0; at < sizeof part; at += kCacheLine) {
      __builtin_prefetch(static_cast<const char*>(row) + at);
    }
  }
  void Add(float factor, const Tile& other) {
    GBSR_EACH_PART(size) part[t] += factor * other.part[t];
  }
  float Dot(const Tile& other) const {
    Part sum = part[0] * other.part[0];
    GBSR_EACH_PART(size - 1) sum += part[t + 1] * other.part[t + 1];
    return Sum(sum);
  }
};

// Covers `dim` columns with calls of body(zeroed tile, its first column), widest tiles first.
template <typename Body>
__attribute__((flatten)) inline void ForTiles(int64_t dim, Body body) {
  int64_t at = 0;
  for (; at + 8 * kLanes <= dim; at += 8 * kLanes) body(Tile<8>(), at);
  for (; at + 4 * kLanes <= dim; at += 4 * kLanes) body(Tile<4>(), at);
  for (; at + kLanes <= dim; at += kLanes) body(Tile<1>(), at);
  for (; at < dim; ++at) body(Tile<0>(), at);
}

}  // namespace gbsr
