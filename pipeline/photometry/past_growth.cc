#include "pipeline/photometry/past_growth.h"

namespace nightjar::photometry {

PastGrowth::PastGrowth(const GrowthPoint& present, double fwhm)
    : present_(present),
      fwhm_(fwhm),
      region_(DetectionRegion(present.detection.centre, fwhm)),
      sum_(region_.width, region_.height),
      weight_(region_.width, region_.height) {}

void PastGrowth::Add(const FrameYield& yield, double transparency,
                     const std::function<Image<float>(Rect)>& cut) {
  if (stack_.frames == present_.stack.frames || !(yield.weight > 0)) return;
  stack_.Add(yield);
  const Image<float> pixels = cut(region_);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (!std::isfinite(pixels.pixels()[i])) continue;
    sum_.pixels()[i] += static_cast<float>(yield.weight / transparency) * pixels.pixels()[i];
    weight_.pixels()[i] += static_cast<float>(yield.weight);
  }
  const bool due = points_.empty() || stack_.frames >= kGrowthStep * points_.back().stack.frames;
  if (!due && stack_.frames < present_.stack.frames) return;
  const Image<float> mean(region_.width, region_.height);
  for (std::size_t i = 0; i < mean.size(); ++i) mean.pixels()[i] = sum_.pixels()[i] / weight_.pixels()[i];
  const Detection detection = Detect({{region_, mean}, {region_, weight_}}, present_.detection.centre, fwhm_);
  if (std::isfinite(detection.snr())) points_.push_back({stack_, detection});
}

// The last point and `present` show the same frames, which puts the others in the live stack's units and
// gives them the source's photons.
std::vector<GrowthPoint> PastGrowth::Points() const {
  if (points_.empty() || points_.back().stack.frames != present_.stack.frames) return {};
  const Detection &last = points_.back().detection, &live = present_.detection;
  std::vector<GrowthPoint> points(points_.begin(), points_.end() - 1);
  for (GrowthPoint& point : points) {
    point.detection.depth *= live.depth / last.depth;
    point.detection.flux *= live.sky_noise / last.sky_noise;
    point.detection.sky_noise *= live.sky_noise / last.sky_noise;
    point.detection.noise *= live.noise / last.noise;
  }
  return points;
}

}  // namespace nightjar::photometry
