// Robust statistics and small linear fits, on the host.
#pragma once

#include <span>
#include <vector>

namespace nightjar {

// These ignore NaN, and give it for no values.
double Quantile(std::vector<double> values, double share);
double Median(std::vector<double> values);
// 1.4826 times the median distance from `centre`.
double RobustSigma(std::vector<double> values, double centre);

// Solves matrix x = right for a symmetric, positive semidefinite matrix, stored whole.
std::vector<double> SolveSymmetric(std::span<const double> matrix, std::span<const double> right);

struct RobustFit {
  std::vector<double> model;         // at every point, those without a value too
  double sigma = 0;                  // of the values about it
  std::vector<double> coefficients;  // of the basis, whose first term must be 1
};

// Least squares, repeated without the values more than 3 sigma off. `basis` has `terms` numbers for each
// value; a NaN value is missing.
RobustFit FitRobustly(std::span<const double> basis, int terms, std::span<const double> values);

}  // namespace nightjar
