#include "pipeline/stacking/consistency.h"

#include <vector>

#include "pipeline/statistics/fitting.h"

namespace nightjar {

void ConsistencyCheck::Note(const FrameInfo& frame, const Quality& quality) {
  any_exposure_ = any_exposure_ || frame.exposure > 0;
  noted_.push_back(quality);
}

void ConsistencyCheck::Settle(std::size_t frames) {
  while (noted_.size() > frames) noted_.pop_front();
  std::vector<double> levels, noises;
  for (const Quality& quality : noted_)
    levels.push_back(quality.sky_level), noises.push_back(quality.sky_noise);
  const double level = Median(levels);
  least_sky_ = level > 3 * Median(noises) ? 0.1 * level : -INFINITY;
}

std::string ConsistencyCheck::Fault(const FrameInfo& frame, const Quality& quality) const {
  if (any_exposure_ && !(frame.exposure > 0)) return "its exposure time is unknown, unlike the others'";
  return quality.star_count < 3 && quality.sky_level < least_sky_
             ? "it is blank: it has neither the others' sky nor stars"
             : "";
}

}  // namespace nightjar
