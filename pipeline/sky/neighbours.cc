#include "pipeline/sky/neighbours.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar {

// Fringes and an imperfect flat grow with the sky. A sky lost in the noise gives no ratio, only an offset.
SkyNeighbour Levelled(const SkyFrame& neighbour, Level own) {
  const Level theirs = neighbour.level;
  if (own.mean > 5 * own.noise && theirs.mean > 5 * theirs.noise) {
    return {neighbour.pixels.data(), static_cast<float>(own.mean / theirs.mean), 0};
  }
  return {neighbour.pixels.data(), 1, static_cast<float>(own.mean - theirs.mean)};
}

void SetNeighbours(Reduction& frame, std::vector<std::shared_ptr<const SkyFrame>> candidates) {
  if (std::ssize(candidates) >= kLeastNeighbours) {
    // Much shorter exposures would add more noise than they take away.
    const auto noisy = [&](const auto& other) {
      return Levelled(*other, frame.level).scale * other->level.noise > 2 * frame.level.noise;
    };
    if (std::ssize(candidates) - std::count_if(candidates.begin(), candidates.end(), noisy) >=
        kLeastNeighbours)
      std::erase_if(candidates, noisy);
    frame.neighbours = std::move(candidates);
  } else {
    frame.warnings.emplace_back(
        "too few dithered frames for a running sky: a background mesh is subtracted instead");
  }
}

bool OffSourceSky::Serve(const ChainContext& context, Reduction& frame) {
  if (std::exchange(masters_, frame.masters) != frame.masters) frames_.clear();
  const auto calibrate = [&](const StoredFrame& stored) -> absl::StatusOr<std::shared_ptr<const SkyFrame>> {
    if (const auto known = frames_.find(stored.id); known != frames_.end()) return known->second;
    NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<const RawFrame> raw, stored.load());
    NIGHTJAR_ASSIGN_OR_RETURN(const Reduction sky, CalibrateFrame(context, *raw));
    // With no deep stack of the sky field, nothing is marked in it.
    context.backend.Run(
        RemoveObjects{sky.calibrated, context.backend.Zeros<float>(sky.size()), sky.calibrated});
    return std::make_shared<const SkyFrame>(
        SkyFrame{sky.info, sky.calibrated, MeasureLevel(context.backend, sky.calibrated)});
  };
  std::map<std::string, std::shared_ptr<const SkyFrame>> used;
  for (const StoredFrame* stored : ChooseOffSourceSky(context.masters.groups(), frame.info, context.recipe)) {
    if (const auto sky = calibrate(*stored); sky.ok()) {
      frame.neighbours.push_back(used[stored->id] = *sky);
    } else {
      frame.warnings.push_back(
          fmt::format("the sky frame {} is not used: {}", stored->info.name, MessageOf(sky.status())));
    }
  }
  frames_ = std::move(used);
  if (!frames_.empty() && std::ssize(frames_) < kLeastNeighbours) {
    frame.warnings.emplace_back("there are fewer than three off-source frames: their stars leave dark spots");
  }
  frame.off_source = !frames_.empty();
  return frame.off_source;
}

}  // namespace nightjar
