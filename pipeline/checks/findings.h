#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>
#include <vector>

#include "pipeline/products/product.h"

namespace nightjar::checks {

// What the tests of a stack measured, and what they doubt.
struct Findings {
  std::vector<Keyword> keywords;
  std::vector<std::string> doubts;

  void Measured(const char* keyword, double value, const char* comment) {
    constexpr double kPlaces = 1e4;
    if (std::isfinite(value)) keywords.push_back({keyword, std::round(value * kPlaces) / kPlaces, comment});
  }
  template <class... Args>
  void Doubt(fmt::format_string<Args...> format, Args&&... args) {
    doubts.push_back(fmt::format(format, std::forward<Args>(args)...));
  }
};

}  // namespace nightjar::checks
