// The only file that includes Eigen, which is slow to compile.
#include "linear/algebra.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <stdexcept>

namespace ferrule::linear {
namespace {

// Eigen goes by columns, so this is the transpose, which for a symmetric matrix is the same.
Eigen::Map<Eigen::MatrixXd> columns_of(const Matrix& matrix) {
  const auto size = static_cast<Eigen::Index>(matrix.width());
  return {matrix.values().data(), size, size};
}

}  // namespace

Eigenpairs eigenpairs(const Matrix& matrix, size_t size, size_t count) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      columns_of(matrix).topLeftCorner(size, size));
  if (solver.info() != Eigen::Success) throw std::runtime_error("the eigenvalues did not converge");
  Eigenpairs pairs;
  for (size_t i = size; i-- > size - count;) {
    const double* vector = solver.eigenvectors().data() + i * size;
    pairs.values.push_back(solver.eigenvalues().data()[i]);
    pairs.vectors.insert(pairs.vectors.end(), vector, vector + size);
  }
  return pairs;
}

Cholesky::Cholesky(const Matrix& matrix, size_t size, const Numbers& diagonal)
    : factor_(size, size) {
  // A column of which the earlier ones explain all but this share is their combination, rounded.
  constexpr double smallest_pivot = 1e-12;
  Numbers entries(size);
  for (size_t i = 0; i < size; ++i) {
    std::copy_n(matrix[i].begin(), size, factor_[i].begin());
    entries[i] = factor_[i][i] += diagonal.empty() ? 0 : diagonal[i];
  }
  Eigen::Ref<Eigen::MatrixXd> in_place = columns_of(factor_);
  singular_ = Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(in_place).info() != Eigen::Success;
  for (size_t i = 0; i < size && !singular_; ++i) {
    singular_ = !(factor_[i][i] * factor_[i][i] > smallest_pivot * entries[i]);
  }
}

Numbers Cholesky::solve(Numbers right_side) const {
  Eigen::Map<Eigen::VectorXd> x(right_side.data(), std::ssize(right_side));
  const auto factor = columns_of(factor_);
  factor.triangularView<Eigen::Lower>().solveInPlace(x);
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(x);
  return right_side;
}

Numbers Cholesky::inverse_diagonal() const {
  const auto factor = columns_of(factor_);
  constexpr Eigen::Index block = 32;
  Numbers diagonal;
  // The factor's inverse is a triangle too, so each block of its columns starts lower.
  for (Eigen::Index rest = factor.rows(); rest > 0; rest -= block) {
    Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(rest, std::min(rest, block));
    factor.bottomRightCorner(rest, rest).triangularView<Eigen::Lower>().solveInPlace(inverse);
    for (Eigen::Index j = 0; j < inverse.cols(); ++j) {
      diagonal.push_back(inverse.col(j).squaredNorm());
    }
  }
  return diagonal;
}

}  // namespace ferrule::linear
