#include "pipeline/mosaic/network.h"

#include <Eigen/SparseCholesky>

namespace nightjar::mosaic {

double Network::Sum::Of(const std::vector<Terms>& solution) const {
  const Terms& own = solution[node];
  return terms[0] * own[0] + terms[1] * own[1] + terms[2] * own[2];
}

void Network::Couple(const Sum& a, const Sum& b, double weight) {
  std::array<Terms, 3>& block = blocks_[{a.node, b.node}];
  for (std::size_t i = 0; i < 3; ++i) {
    for (std::size_t j = 0; j < 3; ++j) block[i][j] += weight * a.terms[i] * b.terms[j];
  }
}

void Network::Pin(const Sum& a, double value, double weight) {
  Couple(a, a, weight);
  for (std::size_t i = 0; i < 3; ++i) right_[a.node][i] += weight * value * a.terms[i];
}

void Network::Tie(const Sum& a, const Sum& b, double value, double weight) {
  Pin(a, value, weight), Pin(b, -value, weight);
  Couple(a, b, -weight), Couple(b, a, -weight);
}

std::vector<Network::Terms> Network::Solve() const {
  constexpr double kRidge = 1e-13;
  const auto count = static_cast<Eigen::Index>(3 * right_.size());
  std::vector<Eigen::Triplet<double>> entries;
  Eigen::VectorXd right(count), diagonal = Eigen::VectorXd::Zero(count);
  for (const auto& [nodes, block] : blocks_) {
    for (int k = 0; k < 9; ++k) {
      const int row = 3 * static_cast<int>(nodes.first) + k / 3,
                column = 3 * static_cast<int>(nodes.second) + k % 3;
      entries.emplace_back(row, column, block[k / 3][k % 3]);
      if (row == column) diagonal[row] = block[k / 3][k % 3];
    }
  }
  for (int k = 0; k < count; ++k) {
    entries.emplace_back(k, k, diagonal[k] > 0 ? kRidge * diagonal[k] : 1);
    right[k] = right_[k / 3][k % 3];
  }
  Eigen::SparseMatrix<double> normal(count, count);
  normal.setFromTriplets(entries.begin(), entries.end());
  const Eigen::VectorXd found = Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>>(normal).solve(right);
  std::vector<Terms> solution(right_.size());
  for (int k = 0; k < count; ++k) solution[k / 3][k % 3] = found[k];
  return solution;
}

}  // namespace nightjar::mosaic
