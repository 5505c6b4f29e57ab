// The sparse kernels, each on a chunk of rows. A row is never split, so threads cannot
// change a sum's order.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "simd.h"

namespace gbsr {

struct Dense {
  const float* operator[](int64_t row) const { return data + row * dim; }
  const float* data;
  int64_t rows, dim;
};

struct Csr {
  int64_t rows, size;
  const int32_t *starts, *columns;
  const float* values;
  const float* twins;  // A second value for each entry, or null.
  float* results;      // A place for each entry, which the kernel adds to, or null.
};

constexpr int kEntriesAhead = 384;

// Columns are checked as they are read, since a pass of its own would wait on memory again.
inline uint32_t Checked(uint32_t index, int64_t end) {
  if (index >= end) throw std::out_of_range("an index is out of range");
  return index;
}

// Calls body(e, the tile at column `at` of x[e's column]) for each entry e of `row`. Waiting for
// memory is the main cost, so it asks early for what later entries will need.
template <typename T, typename Body>
inline void ForEntries(const Csr matrix, int64_t row, const Dense x, int64_t at, Body body) {
  constexpr int kTilesAhead = sizeof(T) > 256 ? 20 : 40;
  for (int64_t e = matrix.starts[row], end = matrix.starts[row + 1]; e < end; ++e) {
    T::Prefetch(x[matrix.columns[std::min(e + kTilesAhead, matrix.size - 1)]] + at);
    __builtin_prefetch(matrix.columns + e + kEntriesAhead);
    if (matrix.values) __builtin_prefetch(matrix.values + e + kEntriesAhead);
    T tile;
    tile.Load(x[Checked(matrix.columns[e], x.rows)] + at);
    body(e, tile);
  }
}

inline void ClearResults(const Csr& matrix, int64_t begin, int64_t end) {
  if (!matrix.results) return;
  std::fill(matrix.results + matrix.starts[begin], matrix.results + matrix.starts[end], 0.f);
}

// out[r] = addend(r) + Σ value · x[column], over row rows[r] of every part, for r below `count`.
// addend(r) may be null. A part that takes results gets ⟨partner[r], x[column]⟩, since x[column]
// is at hand. For the same reason `twin_out`, if not null, gets the product with twins for values.
template <typename Addend>
void Product(const std::vector<Csr>& parts, const int32_t* rows, int count, Dense x, Addend addend,
             const float* partner, float* out, float* twin_out) {
  ForTiles(x.dim, [&](auto zero, int64_t at) {
    using T = decltype(zero);
    for (int r = 0; r < count; ++r) {
      const int64_t row = rows[r], here = r * x.dim + at, soon = here + 4 * x.dim;
      T sum, own, to_twin;
      T::Prefetch(out + soon);
      if (twin_out) T::Prefetch(twin_out + soon);
      if (const float* start = addend(r)) sum.Load(start + at);
      for (const Csr& part : parts) {
        if (part.starts[row] == part.starts[row + 1]) continue;
        const auto add = [&, values = part.values](int64_t e, const T& tile) {
          sum.Add(values[e], tile);
        };
        if (float* results = part.results) {
          own.Load(partner + here);
          T::Prefetch(partner + soon);
          ForEntries<T>(part, row, x, at, [&](int64_t e, const T& tile) {
            add(e, tile);
            results[e] += own.Dot(tile);
          });
        } else if (const float* twins = part.twins) {
          ForEntries<T>(part, row, x, at, [&, values = part.values](int64_t e, const T& tile) {
            __builtin_prefetch(twins + e + kEntriesAhead);
            add(e, tile);
            to_twin.Add(twins[e] - values[e], tile);
          });
        } else {
          ForEntries<T>(part, row, x, at, add);
        }
      }
      sum.Store(out + here);
      if (twin_out) sum.Add(1, to_twin), sum.Store(twin_out + here);
    }
  });
}

// Rows [begin, end) of a matrix, numbered from 0, with only the entries whose column has a slot
// (not -1), and that slot for their column.
class Kept {
 public:
  Kept(const Csr& whole, int64_t begin, int64_t end, const int32_t* slots, int64_t slot_count)
      : whole_(whole), starts_(end - begin + 1) {
    // Bit masks first: a branch on each entry would often be mispredicted.
    const int32_t first = whole.starts[begin], size = whole.starts[end] - first;
    std::vector<uint64_t> masks(size / 64 + 1);
    std::vector<int32_t> before(masks.size() + 1);
    for (size_t word = 0; word < masks.size(); ++word) {
      const int32_t* columns = whole.columns + first + 64 * word;
      Tile<64 / kLanes>::Prefetch(columns + kEntriesAhead);
      Tile<64 / kLanes>::Prefetch(whole.values + first + 64 * word);
      uint64_t mask = 0;
      for (int bit = std::min<int64_t>(64, size - 64 * word); bit--;) {
        mask = 2 * mask + (slots[Checked(columns[bit], slot_count)] >= 0);
      }
      before[word + 1] = before[word] + __builtin_popcountll(masks[word] = mask);
    }
    for (size_t r = 0; r < starts_.size(); ++r) {
      const uint32_t e = whole.starts[begin + r] - first;
      starts_[r] = before[e / 64] + __builtin_popcountll(masks[e / 64] & ~(~0ull << e % 64));
    }
    places_.resize(before.back()), columns_.resize(before.back()), values_.resize(before.back());
    for (size_t word = 0, k = 0; word < masks.size(); ++word) {
      for (uint64_t mask = masks[word]; mask; mask &= mask - 1, ++k) {
        const int32_t e = places_[k] = first + 64 * word + __builtin_ctzll(mask);
        columns_[k] = slots[whole.columns[e]], values_[k] = whole.values[e];
      }
    }
    if (whole.results) results_.resize(places_.size());
  }
  Csr Matrix() {
    return {int64_t(starts_.size() - 1), starts_.back(), starts_.data(), columns_.data(),
            values_.data(), nullptr, whole_.results ? results_.data() : nullptr};
  }
  void HandBackResults() const {
    for (size_t k = 0; k < results_.size(); ++k) whole_.results[places_[k]] = results_[k];
  }

 private:
  const Csr& whole_;
  std::vector<int32_t> starts_, places_, columns_;
  std::vector<float> values_, results_;
};

// Each entry (a, b) gets the result ⟨weights, relu(left[a] + right[b])⟩.
inline void Mlp(Csr edges, Dense left, Dense right, const float* weights, int64_t begin,
                int64_t end) {
  ClearResults(edges, begin, end);
  ForTiles(left.dim, [&](auto output, int64_t at) {
    using T = decltype(output);
    const typename T::Part zero = {};
    output.Load(weights + at);
    for (int64_t r = begin; r < end; ++r) {
      T own;
      own.Load(left[r] + at);
      T::Prefetch(left[r + 4] + at);
      ForEntries<T>(edges, r, right, at, [&](int64_t e, T hidden) {
        hidden.Add(1, own);
        GBSR_EACH_PART(T::size) hidden.part[t] = hidden.part[t] > zero ? hidden.part[t] : zero;
        edges.results[e] += output.Dot(hidden);
      });
    }
  });
}

// With s[a] = Σ_b value · relu′(left[a] + right[b]), d_left[a] = s[a] ⊙ weights, and d_weights is
// these rows' Σ s[a] ⊙ left[a].
inline void MlpGradient(Csr edges, Dense left, Dense right, const float* weights, int64_t begin,
                        int64_t end, float* d_left, float* d_weights) {
  ForTiles(left.dim, [&](auto total, int64_t at) {
    using T = decltype(total);
    for (int64_t r = begin; r < end; ++r) {
      T own, sum;
      T::Prefetch(d_left + (r + 4) * left.dim + at);
      own.Load(left[r] + at);
      T::Prefetch(left[r + 4] + at);
      ForEntries<T>(edges, r, right, at, [&](int64_t e, T other) {
        const float value = edges.values[e];
        GBSR_EACH_PART(T::size) {
          sum.part[t] = other.part[t] > -own.part[t] ? sum.part[t] + value : sum.part[t];
        }
      });
      GBSR_EACH_PART(T::size) {
        T::Write(d_left + r * left.dim + at, t, sum.part[t] * T::Read(weights + at, t));
        total.part[t] += sum.part[t] * own.part[t];
      }
    }
    total.Store(d_weights + at);
  });
}

}  // namespace gbsr
