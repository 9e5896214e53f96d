#pragma once

#include <fmt/core.h>

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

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

  // Gives the verdict, with its reasons, to the summary and to each product's header.
  void Conclude(StackSummary& summary, std::span<Product> products) const;
};

}  // namespace nightjar::checks
