// a·ΣK⊙L + b·ΣK·ΣL + c·⟨K1, L1⟩ and its gradients, for K = exp((XXᵀ − 1)/σ²) and L likewise of Y.
// K and L are symmetric, so only the blocks on and above the diagonal are made.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "Eigen/Core"
#include "simd.h"

namespace gbsr {

constexpr int kBlock = 48;  // Divisible by every register tile below; four blocks fit in L1.
constexpr int kStrip = 2 * kLanes <= 16 ? 2 * kLanes : kLanes;

// out[kBlock, width] += left[kBlock, depth] · right[depth, width], all row-major, or with
// kTransposed `left` given as [depth, kBlock]. kStrip divides `width`.
template <bool kTransposed>
void BlockProduct(const float* left, const float* right, int64_t depth, int64_t width, float* out) {
  constexpr int kRows = kStrip == kLanes ? 12 : 6;
  using Strip = Tile<kStrip / kLanes>;
  for (int64_t at = 0; at < width; at += kStrip) {
    for (int top = 0; top < kBlock; top += kRows) {
      Strip sums[kRows];
      for (int64_t k = 0; k < depth; ++k) {
        const Vec* source = Strip::At(right + k * width + at);
#pragma GCC unroll 12
        for (int r = 0; r < kRows; ++r) {
          const float factor = left[kTransposed ? k * kBlock + top + r : (top + r) * depth + k];
          for (int t = 0; t < Strip::size; ++t) sums[r].part[t] += factor * source[t];
        }
      }
#pragma GCC unroll 12
      for (int r = 0; r < kRows; ++r) {
        Vec* target = Strip::At(out + (top + r) * width + at);
        for (int t = 0; t < Strip::size; ++t) target[t] += sums[r].part[t];
      }
    }
  }
}

class Hsic {
 public:
  using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Block = Eigen::Array<float, kBlock, kBlock, Eigen::RowMajor>;

  static int64_t BlockCount(int64_t n) { return (n + kBlock - 1) / kBlock; }
  static int64_t ScratchSize(int64_t n) {
    return BlockCount(n) * (BlockCount(n) + 1) * kBlock * kBlock;
  }

  Hsic(std::array<const float*, 2> points, int64_t n, int64_t dim, float sigma2,
       const float* weights, float* scratch)
      : n_(n), dim_(dim), width_((dim + kStrip - 1) / kStrip * kStrip), blocks_(BlockCount(n)),
        scale_(1 / sigma2), a_(weights[0]), b_(weights[1]), c_(weights[2]), scratch_(scratch),
        overlaps_(Eigen::ArrayXd::Zero(blocks_)) {
    for (int side : {0, 1}) {
      points_[side] = Matrix::Zero(blocks_ * kBlock, width_);
      points_[side].topLeftCorner(n, dim) = Matrix::Map(points[side], n, dim);
      partial_sums_[side].resize(blocks_, blocks_ * kBlock);
    }
  }

  // First, for every j: the blocks (i ≤ j, j) of K and L, and their share of each sum.
  void MakeKernels(int64_t j) {
    const int64_t padding = std::max<int64_t>((j + 1) * kBlock - n_, 0);
    const Matrix columns[] = {points_[0].middleRows(j * kBlock, kBlock).transpose(),
                              points_[1].middleRows(j * kBlock, kBlock).transpose()};
    for (int64_t i = 0; i <= j; ++i) {
      for (int side : {0, 1}) {
        Block dots = Block::Zero();
        BlockProduct<false>(Points(side, i), columns[side].data(), width_, kBlock, dots.data());
        auto kernel = Kernel(side, i, j);
        kernel = ((dots - 1) * scale_).exp();
        kernel.rightCols(padding) = 0;
        if (i == j) kernel.bottomRows(padding) = 0;
        Eigen::Array<float, 1, kBlock> down = kernel.row(0);
        for (int r = 1; r < kBlock; ++r) down += kernel.row(r);
        partial_sums_[side].block<1, kBlock>(i, j * kBlock) = down;
        partial_sums_[side].block<1, kBlock>(j, i * kBlock) = kernel.rowwise().sum().transpose();
      }
      overlaps_[j] += (i == j ? 1 : 2) * (Kernel(0, i, j) * Kernel(1, i, j)).sum();
    }
  }

  // Second, once: adds up in a fixed order, in double since the three terms nearly cancel.
  float Value() {
    const Eigen::ArrayXd sums[] = {partial_sums_[0].cast<double>().colwise().sum(),
                                   partial_sums_[1].cast<double>().colwise().sum()};
    // ∂/∂K_ij + ∂/∂K_ji = 2a·L_ij + offset_i + offset_j.
    for (int side : {0, 1}) {
      offsets_[side] = (b_ * sums[1 - side].sum() + c_ * sums[1 - side]).cast<float>();
    }
    return a_ * overlaps_.sum() + b_ * sums[0].sum() * sums[1].sum() +
           c_ * (sums[0] * sums[1]).sum();
  }

  // Third, for every i: the rows of block i of both gradients.
  void Gradients(int64_t i, std::array<float*, 2> gradients) const {
    Matrix sums[] = {Matrix::Zero(kBlock, width_), Matrix::Zero(kBlock, width_)};
    const float twice_a = 2 * a_;
    for (int64_t j = 0; j < blocks_; ++j) {
      const int64_t top = std::min(i, j), left = std::max(i, j);
      for (int side : {0, 1}) {
        const auto own = Kernel(side, top, left), other = Kernel(1 - side, top, left);
        const auto across = offsets_[side].segment<kBlock>(left * kBlock).transpose();
        Block slope;
        for (int r = 0; r < kBlock; ++r) {
          const float offset = offsets_[side][top * kBlock + r];
          slope.row(r) = own.row(r) * (twice_a * other.row(r) + across + offset);
        }
        const auto multiply = i <= j ? BlockProduct<false> : BlockProduct<true>;
        multiply(slope.data(), Points(side, j), kBlock, width_, sums[side].data());
      }
    }
    const int64_t rows = std::min<int64_t>(kBlock, n_ - i * kBlock);
    for (int side : {0, 1}) {
      Matrix::Map(gradients[side] + i * kBlock * dim_, rows, dim_) =
          scale_ * sums[side].topLeftCorner(rows, dim_);
    }
  }

 private:
  const float* Points(int side, int64_t block) const { return &points_[side](block * kBlock, 0); }
  Block::MapType Kernel(int side, int64_t i, int64_t j) const {
    return Block::Map(scratch_ + (j * (j + 1) + 2 * i + side) * kBlock * kBlock);
  }

  const int64_t n_, dim_, width_, blocks_;
  const float scale_;
  const double a_, b_, c_;
  float* const scratch_;
  Eigen::ArrayXd overlaps_;
  Matrix points_[2], partial_sums_[2];
  Eigen::ArrayXf offsets_[2];
};

}  // namespace gbsr
