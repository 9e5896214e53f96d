#include "pipeline/extraction/slit_grid.h"

#include <algorithm>
#include <cmath>

#include "pipeline/backend/table.h"

namespace nightjar::extraction {
namespace {

double LineWidthOf(const Slit& slit) {
  return slit.line_width > 0 ? slit.line_width : 2.5;
}

// A short slit has too little sky for a curve, which would also trade with the objects' wings.
int SlopeTermsFor(double length) {
  return length < 24 ? 0 : length < 100 ? 1 : length < 400 ? 2 : 3;
}

SlitRows RowsFor(const Slit& slit, Size frame, int first) {
  const SlitShape& shape = slit.shape;
  float low = kInfinity, high = -kInfinity;
  for (int step = 0; step <= 16; ++step) {
    const float u = shape.Unit(shape.first_x + (shape.last_x - shape.first_x) * step / 16.f);
    low = std::min(low, std::max(shape.low_lit * shape.scale(u), -shape.middle(u)));
    high = std::max(high, std::min(shape.high_lit * shape.scale(u), frame.height - 1 - shape.middle(u)));
  }
  // In the middle column, the cells fall exactly on the frame's rows.
  const float lowest = std::floor(shape.middle(0) + low - 1.5f) - shape.middle(0);
  const int count = std::clamp(static_cast<int>(high - lowest + 2.5f), 1, 2 * frame.height + 4);
  return {.shape = shape,
          .first = first,
          .count = DivideUp(count, kBandRows) * kBandRows,
          .lowest = lowest,
          .slope_terms = SlopeTermsFor(high - low),
          .sharpness = static_cast<float>(std::clamp(0.08 * std::pow(3 / LineWidthOf(slit), 4), 0.03, 0.5))};
}

}  // namespace

SlitGrid::SlitGrid(Backend& backend, std::span<const Slit> slits, Size frame)
    : backend_(&backend), frame_(frame) {
  const int bins = frame.width + 2 * kBinMargin;
  std::vector<int> slit_of_band;
  for (const Slit& slit : slits) {
    rows_.push_back(RowsFor(slit, frame, static_cast<int>(slit_of_band.size()) * kBandRows));
    slit_of_band.insert(slit_of_band.end(), rows_.back().count / kBandRows,
                        static_cast<int>(rows_.size()) - 1);
    std::vector<double>&wavelengths = wavelengths_.emplace_back(bins), &steps = steps_.emplace_back(bins);
    for (int bin = 0; bin < bins; ++bin) {
      wavelengths[bin] = slit.dispersion.Wavelength(bin - kBinMargin);
      steps[bin] = slit.dispersion.Step(bin - kBinMargin);
    }
    line_width_ = std::min(line_width_, LineWidthOf(slit));
  }
  device_rows_ = TableOf(backend, rows_);
  slit_of_band_ = TableOf(backend, slit_of_band);
  view_ = {device_rows_.data(), slit_of_band_.data(), bins, static_cast<int>(slit_of_band.size()) * kBandRows,
           static_cast<int>(slits.size())};
}

double SlitGrid::low(int slit) const {
  return std::max<double>(rows_[slit].shape.low_lit, -RowOf(slit, 0));
}

double SlitGrid::high(int slit) const {
  return std::min<double>(rows_[slit].shape.high_lit, frame_.height - 1 - RowOf(slit, 0));
}

int SlitGrid::SlitAt(double row) const {
  for (int slit = 0; slit < slit_count(); ++slit) {
    if (row >= RowOf(slit, low(slit)) - 0.5 && row <= RowOf(slit, high(slit)) + 0.5) return slit;
  }
  return -1;
}

}  // namespace nightjar::extraction
