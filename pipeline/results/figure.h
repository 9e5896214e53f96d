// A number that is measured on each frame. The API, the night log, the report, the page's plots and
// docs/figures.md all follow from a kind's list of these.
#pragma once

#include <string_view>

#include "pipeline/results/results.h"

namespace nightjar {

struct Figure {
  struct Plot {
    std::string_view title;    // empty for no plot; neighbours in the list with the same title share one
    int decimals = 0;          // shown; 0 means three significant digits
    double low = 0, high = 0;  // the axis spans at least these, if they differ
  };

  std::string_view name;  // lower case, with underscores
  std::string_view unit;  // empty for none
  std::string_view sentence;
  Plot plot;
  // For a figure that has a member in FrameResult. The others are in FrameResult::figures.
  double (*read)(const FrameResult&) = nullptr;

  // NaN when it was not measured.
  double Of(const FrameResult& result) const {
    if (read) return read(result);
    const auto found = result.figures.find(name);
    return found == result.figures.end() ? NAN : found->second;
  }
};

}  // namespace nightjar
