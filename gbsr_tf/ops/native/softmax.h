// Σ_i log Σ_j exp⟨x_i, y_j⟩ and its gradients, a block of x's rows at a time.
#pragma once

#include "blocks.h"

namespace gbsr {

// x, y, dx and dy are [n, dim].
inline double LogPartitionSum(const float* x_in, const float* y_in, int64_t n, int64_t dim,
                              float* dx_out, float* dy_out) {
  using Strip = Eigen::Array<float, 1, kBlock>;
  const Matrix x = Padded(x_in, n, dim), y = Padded(y_in, n, dim);
  const int64_t width = x.cols();
  Matrix dx = Matrix::Zero(x.rows(), width), dy = dx;
  // [j, i], so that a sum over j runs down the columns, in whole vectors.
  Eigen::Array<float, Eigen::Dynamic, kBlock, Eigen::RowMajor> odds(y.rows(), kBlock);
  double total = 0;
  for (int64_t i = 0; i < n; i += kBlock) {
    const Matrix columns = x.middleRows(i, kBlock).transpose();
    odds = 0;
    for (int64_t j = 0; j < n; j += kBlock) {
      BlockProduct<false>(&y(j, 0), columns.data(), width, kBlock, &odds(j, 0));
    }
    Strip highest = odds.row(0), sums = Strip::Zero();
    for (int64_t j = 1; j < n; ++j) highest = highest.max(odds.row(j));
    for (int64_t j = 0; j < n; ++j) sums += odds.row(j) = (odds.row(j) - highest).exp();
    total += (highest + sums.log()).head(std::min<int64_t>(kBlock, n - i)).sum();
    odds.rowwise() *= sums.inverse().eval();
    for (int64_t j = 0; j < n; j += kBlock) {
      BlockProduct<true>(&odds(j, 0), &y(j, 0), kBlock, width, &dx(i, 0));
      BlockProduct<false>(&odds(j, 0), &x(i, 0), kBlock, width, &dy(j, 0));
    }
  }
  Matrix::Map(dx_out, n, dim) = dx.topLeftCorner(n, dim);
  Matrix::Map(dy_out, n, dim) = dy.topLeftCorner(n, dim);
  return total;
}

}  // namespace gbsr
