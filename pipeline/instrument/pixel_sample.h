// What the host can learn of a raw array without reading all of it.
#pragma once

#include <vector>

#include "pipeline/frame/frame.h"

namespace nightjar {

// About a thousand defined pixels in short runs, scaled. Of a cube, they are the last plane's.
class PixelSample {
 public:
  PixelSample(const RawImage& image, Rect region);

  // These two are NaN without pixels.
  double level() const { return level_; }
  double noise() const { return noise_; }  // between near pixels
  // Whether near pixels differ as a detector's do, apart from those at the highest value.
  bool noisy() const { return noisy_; }

  // Whether the values are whole numbers once multiplied by `factor`.
  bool AreWhole(double factor = 1) const;
  // The largest power of two that divides all their differences then; 1 where there is no noise to show it.
  int Step(double factor = 1) const;
  bool AreWithin(double lowest, double highest) const;

 private:
  std::vector<float> values_;
  double level_ = NAN, noise_ = NAN;
  bool noisy_ = false;
};

// Part of one row of the last plane, scaled, with NaN where it is undefined.
Image<float> RunOfPixels(const RawImage& image, int x, int y, int length);

// The highest defined value in such a run, scaled; minus infinity for none. BSCALE must be positive.
double HighestInRun(const RawImage& image, int x, int y, int length);

}  // namespace nightjar
