// a·ΣK⊙L + b·ΣK·ΣL + c·⟨K1, L1⟩ and its gradients, for K = exp((XXᵀ − 1)/σ²) and L likewise of Y.
// K and L are symmetric, so only the blocks on and above the diagonal are made.
#pragma once

#include <array>

#include "blocks.h"

namespace gbsr {

class Hsic {
 public:
  using Block = Eigen::Array<float, kBlock, kBlock, Eigen::RowMajor>;

  static int64_t ScratchSize(int64_t n) {
    return BlockCount(n) * (BlockCount(n) + 1) * kBlock * kBlock;
  }

  Hsic(std::array<const float*, 2> points, int64_t n, int64_t dim, float sigma2,
       const float* weights, float* scratch)
      : points_{Padded(points[0], n, dim), Padded(points[1], n, dim)},
        n_(n), dim_(dim), width_(points_[0].cols()), blocks_(BlockCount(n)),
        scale_(1 / sigma2), a_(weights[0]), b_(weights[1]), c_(weights[2]), scratch_(scratch),
        overlaps_(Eigen::ArrayXd::Zero(blocks_)) {
    for (Matrix& sums : partial_sums_) sums.resize(blocks_, blocks_ * kBlock);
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

  const Matrix points_[2];
  const int64_t n_, dim_, width_, blocks_;
  const float scale_;
  const double a_, b_, c_;
  float* const scratch_;
  Eigen::ArrayXd overlaps_;
  Matrix partial_sums_[2];
  Eigen::ArrayXf offsets_[2];
};

}  // namespace gbsr
