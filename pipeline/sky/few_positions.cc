#include "pipeline/sky/few_positions.h"

#include <algorithm>

#include "pipeline/sky/neighbours.h"
#include "pipeline/sky/objects.h"

namespace nightjar {
namespace {

// Pixels. Frames that merely drift must not be subtracted from each other.
constexpr double kLeastNod = 12;

bool HasEnoughPositions(Backend& backend, const std::vector<std::shared_ptr<SkyFrame>>& frames) {
  std::vector<SkyFrame*> distinct;
  for (const std::shared_ptr<SkyFrame>& frame : frames) {
    if (std::all_of(distinct.begin(), distinct.end(),
                    [&](SkyFrame* other) { return AreDithered(backend, *frame, *other); }))
      distinct.push_back(frame.get());
    if (std::ssize(distinct) == kLeastNeighbours) return true;
  }
  return false;
}

}  // namespace

void TakeNeighbours(Backend& backend, Reduction& frame, SkyFrame& own,
                    std::vector<std::shared_ptr<SkyFrame>> dithered) {
  if (std::ssize(dithered) < kLeastNeighbours) {
    std::erase_if(dithered, [&](const auto& other) { return !AreDithered(backend, own, *other, kLeastNod); });
    frame.neighbours.assign(dithered.begin(), dithered.end());
  }
  if (frame.neighbours.empty()) SetNeighbours(frame, {dithered.begin(), dithered.end()});
  frame.few_positions = !frame.neighbours.empty() && !HasEnoughPositions(backend, dithered);
}

Plane<float> BridgeStars(Backend& backend, const Plane<float>& sky_sample, const Plane<float>& expected,
                         double noise) {
  const Size size = sky_sample.size;
  const Plane<float> light = Smoothed(backend, Smoothed(backend, expected, 1), 1);
  auto sharp = backend.New<float>(size);
  backend.Run(SharpLight{light, Smoothed(backend, Smoothed(backend, light, 3), 9), sharp});
  for (int round = 0; round < 2; ++round) {
    const auto grown = backend.New<float>(size);
    backend.Run(Filter<true>{sharp, 1, grown});
    sharp = grown;
  }
  const auto replaced = [&](const Plane<float>& sample, const Plane<float>& around) {
    auto out = backend.New<float>(size);
    backend.Run(ReplaceUnderStars{sample, sharp, around ? around : sample, static_cast<float>(noise),
                                  static_cast<bool>(around), out});
    return out;
  };
  // Each mean reaches three times as far, and the nearest that has any sky is used.
  const Plane<float> near = Smoothed(backend, Smoothed(backend, replaced(sky_sample, {}), 1), 3);
  const Plane<float> further = Smoothed(backend, near, 9);
  return replaced(replaced(sky_sample, Smoothed(backend, further, 27)), further);
}

void RejectDarkSpots(Backend& backend, const Reduction& frame) {
  backend.Run(FlagDarkSpots{frame.sky_free, frame.planes.variance, frame.planes.flags});
}

}  // namespace nightjar
