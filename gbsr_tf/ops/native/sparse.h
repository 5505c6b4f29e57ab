// One row of each sparse kernel. A row is never split, so threads cannot change a sum's order.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.h"

namespace gbsr {

// The entries of one matrix row: `size` columns, each with a value.
struct Row {
  const int32_t* columns;
  const float* values;
  int size;
  int readable;  // Columns from here to the end of the matrix.
};

// Returns x[column e], and asks for a tile of a later one: waiting for memory is the main cost.
template <typename T>
inline const float* Fetch(const T& tile, const float* x, int64_t dim, const Row& row, int e) {
  constexpr int kAhead = 20, kCacheLine = 64;
  if (e + kAhead < row.readable) {
    const char* later = reinterpret_cast<const char*>(x + row.columns[e + kAhead] * dim);
    for (size_t at = 0; at < sizeof tile; at += kCacheLine) __builtin_prefetch(later + at);
  }
  return x + row.columns[e] * dim;
}

// out = start + Σ value · x[column], over all of `rows`. `start` may be null.
inline void ProductRow(const std::vector<Row>& rows, const float* x, const float* start,
                       int64_t dim, float* out) {
  ForTiles(dim, [&](auto sum, int64_t at) {
    if (start) sum.Load(start + at);
    for (const Row row : rows) {
      for (int e = 0; e < row.size; ++e) {
        const float* source = Fetch(sum, x + at, dim, row, e);
        for (int t = 0; t < sum.size; ++t) sum.part[t] += row.values[e] * sum.Read(source, t);
      }
    }
    sum.Store(out + at);
  });
}

// Copies the entries whose column has a slot (not -1), with the slot for the column.
inline Row KeepSlotted(Row row, const int32_t* slots, int32_t* columns, float* values) {
  int kept = 0;
  for (int e = 0; e < row.size; ++e) {
    const int32_t slot = slots[row.columns[e]];
    columns[kept] = slot;
    values[kept] = row.values[e];
    kept += slot >= 0;  // A branch here would be mispredicted half of the time.
  }
  return {columns, values, kept, kept};
}

// out[e] += ⟨left, right[column e]⟩.
inline void DotRow(Row row, const float* left, const float* right, int64_t dim, float* out) {
  ForTiles(dim, [&](auto own, int64_t at) {
    own.Load(left + at);
    for (int e = 0; e < row.size; ++e) {
      const float* other = Fetch(own, right + at, dim, row, e);
      auto sum = own.part[0] * own.Read(other, 0);
      for (int t = 1; t < own.size; ++t) sum += own.part[t] * own.Read(other, t);
      out[e] += Sum(sum);
    }
  });
}

// out[e] += ⟨weights, relu(left + right[column e])⟩.
inline void MlpRow(Row row, const float* left, const float* right, const float* weights,
                   int64_t dim, float* out) {
  ForTiles(dim, [&](auto own, int64_t at) {
    const auto zero = own.part[0];
    own.Load(left + at);
    for (int e = 0; e < row.size; ++e) {
      const float* other = Fetch(own, right + at, dim, row, e);
      auto sum = zero;
      for (int t = 0; t < own.size; ++t) {
        const auto hidden = own.part[t] + own.Read(other, t);
        sum += own.Read(weights + at, t) * (hidden > zero ? hidden : zero);
      }
      out[e] += Sum(sum);
    }
  });
}

// out = Σ value · relu′(left + right[column]).
inline void MlpGradientRow(Row row, const float* left, const float* right, int64_t dim,
                           float* out) {
  ForTiles(dim, [&](auto sum, int64_t at) {
    const auto zero = sum.part[0];
    auto floor = sum;
    for (int t = 0; t < sum.size; ++t) floor.part[t] = -sum.Read(left + at, t);
    for (int e = 0; e < row.size; ++e) {
      const float* other = Fetch(sum, right + at, dim, row, e);
      const auto value = zero + row.values[e];
      for (int t = 0; t < sum.size; ++t) {
        sum.part[t] += sum.Read(other, t) > floor.part[t] ? value : zero;
      }
    }
    sum.Store(out + at);
  });
}

}  // namespace gbsr
