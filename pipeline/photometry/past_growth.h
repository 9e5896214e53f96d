// How a target grew before it was marked: the earlier frames are stacked anew around it, and it is measured
// on the way.
#pragma once

#include <functional>
#include <vector>

#include "pipeline/photometry/forecast.h"

namespace nightjar::photometry {

// Points of a growth curve are kept this far apart, as a factor on the number of frames.
inline constexpr double kGrowthStep = 1.05;

class PastGrowth {
 public:
  // `present` is the target in the live stack.
  PastGrowth(const GrowthPoint& present, double fwhm);

  // In the order in which the frames were stacked. The frame was divided by `transparency` there, and `cut`
  // gives a part of it in stack coordinates.
  void Add(const FrameYield& yield, double transparency, const std::function<Image<float>(Rect)>& cut);

  // Those before `present`; none unless every frame of it was added.
  std::vector<GrowthPoint> Points() const;

 private:
  const GrowthPoint present_;
  const double fwhm_;
  const Rect region_;
  Image<float> sum_, weight_;
  StackYield stack_;
  std::vector<GrowthPoint> points_;
};

}  // namespace nightjar::photometry
