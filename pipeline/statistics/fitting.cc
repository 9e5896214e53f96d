#include "pipeline/statistics/fitting.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace nightjar {

double Quantile(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), lower, values.end());
  const double fraction = position - std::floor(position);
  return fraction == 0 ? *lower : std::lerp(*lower, *std::min_element(lower + 1, values.end()), fraction);
}

double Median(std::vector<double> values) {
  return Quantile(std::move(values), 0.5);
}

double RobustSigma(std::vector<double> values, double centre) {
  for (double& value : values) value = std::abs(value - centre);
  return 1.4826 * Median(std::move(values));
}

std::vector<double> SolveSymmetric(std::span<const double> matrix, std::span<const double> right) {
  const Eigen::Index size = std::ssize(right);
  const Eigen::VectorXd solution = Eigen::Map<const Eigen::MatrixXd>(matrix.data(), size, size)
                                       .ldlt()
                                       .solve(Eigen::Map<const Eigen::VectorXd>(right.data(), size));
  return {solution.data(), solution.data() + size};
}

RobustFit FitRobustly(std::span<const double> basis, int terms, std::span<const double> values) {
  const std::vector<double> all(values.begin(), values.end());
  const double centre = Median(all);
  RobustFit fit{std::vector<double>(values.size(), centre), RobustSigma(all, centre)};
  std::vector<double> residuals(values.size());
  for (int round = 0; round < 3; ++round) {
    // The first round has only a constant to go by, so it must let a true slope through.
    const double limit = (round == 0 ? 6 : 3) * fit.sigma;
    std::vector<double> normal(static_cast<std::size_t>(terms) * terms), right(terms);
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (!(std::abs(values[k] - fit.model[k]) <= limit)) continue;
      const double* row = &basis[k * terms];
      for (int i = 0; i < terms; ++i) {
        right[i] += row[i] * (values[k] - centre);
        for (int j = 0; j < terms; ++j) normal[i * terms + j] += row[i] * row[j];
      }
    }
    for (int i = 0; i < terms; ++i) normal[i * terms + i] += 1e-6;  // terms that nothing constrains stay 0
    const std::vector<double> coefficients = SolveSymmetric(normal, right);
    for (std::size_t k = 0; k < values.size(); ++k) {
      fit.model[k] = std::inner_product(coefficients.begin(), coefficients.end(), &basis[k * terms], centre);
      residuals[k] = values[k] - fit.model[k];
    }
    fit.sigma = RobustSigma(residuals, 0);
  }
  return fit;
}

}  // namespace nightjar
