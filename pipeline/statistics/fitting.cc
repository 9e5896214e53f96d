#include "pipeline/statistics/fitting.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace nightjar {
namespace {

// As std::nth_element, whose comparisons are branches that noise makes unpredictable. The device waits for
// about ten medians a frame, so the long ranges are first narrowed without branches.
void Select(std::vector<double>& values, std::vector<double>::iterator wanted) {
  auto first = values.begin(), last = values.end();
  for (int round = 0; round < 16 && last - first > 16; ++round) {
    const double a = *first, b = first[(last - first) / 2], c = last[-1];
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    auto split = first;
    for (auto at = first; at != last; ++at) {
      std::iter_swap(at, split);
      split += *split < pivot ? 1 : 0;
    }
    if (split == first) break;  // many equal values
    (wanted < split ? last : first) = split;
  }
  std::nth_element(first, wanted, last);
}

// Least squares through the values that are within `limit` of the model, less `centre`.
template <int kTerms>
std::vector<double> FitNear(std::span<const double> basis, int terms, std::span<const double> values,
                            std::span<const double> model, double limit, double centre) {
  using Vector = Eigen::Matrix<double, kTerms, 1>;
  using Matrix = Eigen::Matrix<double, kTerms, kTerms>;
  Matrix normal = Matrix::Zero(terms, terms);
  Vector right = Vector::Zero(terms);
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!(std::abs(values[k] - model[k]) <= limit)) continue;
    const Eigen::Map<const Vector> row(&basis[k * terms], terms);
    right += row * (values[k] - centre);
    normal += row.lazyProduct(row.transpose());
  }
  normal.diagonal().array() += 1e-6;  // terms that nothing constrains stay 0
  return SolveSymmetric(std::span(normal.data(), normal.size()), std::span(right.data(), right.size()));
}

}  // namespace

double Quantile(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<std::ptrdiff_t>(position);
  Select(values, lower);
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
    // Every frame's mesh has a quadratic fitted, and a fixed size lets that be unrolled.
    const auto fit_near = terms == 6 ? FitNear<6> : FitNear<Eigen::Dynamic>;
    const std::vector<double>& coefficients = fit.coefficients =
        fit_near(basis, terms, values, fit.model, limit, centre);
    for (std::size_t k = 0; k < values.size(); ++k) {
      fit.model[k] = std::inner_product(coefficients.begin(), coefficients.end(), &basis[k * terms], centre);
      residuals[k] = values[k] - fit.model[k];
    }
    fit.sigma = RobustSigma(residuals, 0);
  }
  fit.coefficients[0] += centre;
  return fit;
}

}  // namespace nightjar
