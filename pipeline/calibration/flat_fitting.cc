#include "pipeline/calibration/flat_fitting.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/calibration/remaining.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

// Flats of one group that look alike.
struct FlatLook {
  CalibrationGroup part;
  Shading shading;
};

// An evening's flats and a morning's are two runs.
std::vector<std::span<const StoredFrame>> RunsOf(std::span<const StoredFrame> flats) {
  constexpr absl::Duration kPause = absl::Hours(1);
  std::vector<std::span<const StoredFrame>> runs;
  std::size_t first = 0;
  for (std::size_t k = 1; k <= flats.size(); ++k) {
    if (k < flats.size() && flats[k].info.start.value_or(absl::UnixEpoch()) -
                                    flats[k - 1].info.start.value_or(absl::UnixEpoch()) <=
                                kPause)
      continue;
    runs.push_back(flats.subspan(first, k - first));
    first = k;
  }
  return runs;
}

// For the frames to which the headers give one flat.
class FlatFitter {
 public:
  FlatFitter(MasterStore& store, const Recipe& recipe, const CalibrationGroup& chosen,
             std::span<const StoredFrame> frames)
      : store_(store),
        recipe_(recipe),
        chosen_(chosen),
        frames_(frames),
        middle_(frames[frames.size() / 2].info) {}

  void Fit(std::vector<FittedFlat>& fitted) {
    FindLooks();
    if (looks_.size() < 2) return;
    const Shading sky = TypicalShading(store_, frames_, 5, recipe_);
    std::size_t best = BestFor(sky, 0);
    doubt_ = DoubtOf(sky, best);
    const std::size_t at_first = BestFor(store_.ShadingOf(frames_.front(), recipe_), best);
    if (at_first == best && BestFor(store_.ShadingOf(frames_.back(), recipe_), best) == best)
      return fitted.push_back({&chosen_, std::nullopt, MasterOf(best)});
    // The dust moved during the observation.
    best = at_first;
    fitted.push_back({&chosen_, std::nullopt, MasterOf(best)});
    for (const StoredFrame& frame : frames_.subspan(1)) {
      if (!frame.info.start) continue;
      const std::size_t now = BestFor(store_.ShadingOf(frame, recipe_), best);
      if (std::exchange(best, now) != now) fitted.push_back({&chosen_, frame.info.start, MasterOf(now)});
    }
  }

 private:
  // Without a filter in the header, the wheel may have turned between any two flats.
  std::vector<std::span<const StoredFrame>> PiecesOf(const CalibrationGroup& group) {
    std::vector<std::span<const StoredFrame>> pieces;
    for (const std::span<const StoredFrame> run : RunsOf(group.frames)) {
      std::size_t first = 0;
      for (std::size_t k = 1; k < run.size() && FilterNameOf(group.info()).empty(); ++k) {
        if (!ShadingsDiffer(store_.ShadingOf(run[k - 1], recipe_), store_.ShadingOf(run[k], recipe_)))
          continue;
        pieces.push_back(run.subspan(first, k - first));
        first = k;
      }
      pieces.push_back(run.subspan(first));
    }
    return pieces;
  }

  // The first is what the headers and the clock would take.
  void FindLooks() {
    const std::vector<const CalibrationGroup*> rivals =
        RivalFlats(store_.groups(), chosen_, middle_, recipe_);
    if (rivals.empty() && PiecesOf(chosen_).size() == 1) return;
    looks_ = LooksOf(chosen_);
    for (const CalibrationGroup* rival : rivals) {
      for (FlatLook& look : LooksOf(*rival)) {
        const auto differs = [&](const FlatLook& known) {
          return ShadingsDiffer(known.shading, look.shading);
        };
        if (std::ranges::all_of(looks_, differs)) looks_.push_back(std::move(look));
      }
    }
  }

  // The nearest in time first.
  std::vector<FlatLook> LooksOf(const CalibrationGroup& group) {
    std::vector<FlatLook> looks;
    for (const std::span<const StoredFrame> piece : PiecesOf(group)) {
      Shading shading = TypicalShading(store_, piece, 3, recipe_);
      auto alike = std::ranges::find_if(
          looks, [&](const FlatLook& look) { return !ShadingsDiffer(look.shading, shading); });
      if (alike == looks.end()) alike = looks.insert(alike, {{group.id, group.preferred}});
      if (alike->shading.empty()) alike->shading = std::move(shading);
      alike->part.frames.insert(alike->part.frames.end(), piece.begin(), piece.end());
    }
    std::ranges::stable_sort(looks, {},
                             [&](const FlatLook& look) { return SecondsFrom(look.part, middle_); });
    return looks;
  }

  std::size_t BestFor(const Shading& sky, std::size_t held) const {
    for (std::size_t k = 0; k < looks_.size(); ++k) {
      if (k != held && CompareFlats(sky, looks_[k].shading, looks_[held].shading) == FlatFit::kBetter)
        held = k;
    }
    return held;
  }

  // Empty when the sky or the clock speaks clearly against every other look.
  std::string DoubtOf(const Shading& sky, std::size_t best) const {
    constexpr double kClearlyFurther = 1.5;
    const FlatLook& used = looks_[best];
    for (const FlatLook& other : looks_) {
      const bool further =
          SecondsFrom(other.part, middle_) > kClearlyFurther * SecondsFrom(used.part, middle_) + 3600;
      const FlatFit fit = &other == &used ? FlatFit::kWorse : CompareFlats(sky, other.shading, used.shading);
      if (fit == FlatFit::kWorse || (fit == FlatFit::kUndecided && further)) continue;
      return fmt::format(
          "the {} is used, but the {} differs from it, and neither the headers nor the sky show which "
          "is right: name the right flats with --flat",
          used.part.Name(), other.part.Name());
    }
    return "";
  }

  // Null for the headers' own choice, when there is nothing to add to it.
  std::shared_ptr<const Master> MasterOf(std::size_t look) {
    const CalibrationGroup& part = looks_[look].part;
    const CalibrationGroup& whole = store_.groups()[part.id];
    const bool is_whole = part.frames.size() == whole.frames.size();
    if (is_whole && &whole == &chosen_ && doubt_.empty()) return nullptr;
    std::shared_ptr<const Master> master =
        is_whole ? store_.MasterOf(&whole, recipe_) : store_.MasterOfPart(part, recipe_);
    if (doubt_.empty()) return master;
    Master doubted = *master;
    doubted.warnings.push_back(doubt_);
    return std::make_shared<const Master>(std::move(doubted));
  }

  MasterStore& store_;
  const Recipe& recipe_;
  const CalibrationGroup& chosen_;
  const std::span<const StoredFrame> frames_;
  const FrameInfo& middle_;
  std::vector<FlatLook> looks_;
  std::string doubt_;
};

}  // namespace

Shading TypicalShading(MasterStore& store, std::span<const StoredFrame> frames, std::size_t most,
                       const Recipe& recipe) {
  const std::size_t count = std::min(frames.size(), most);
  std::vector<Shading> shadings(count);
  for (std::size_t k = 0; k < count; ++k)
    shadings[k] = store.ShadingOf(frames[(2 * k + 1) * frames.size() / (2 * count)], recipe);
  return MedianShading(shadings);
}

std::vector<std::pair<const CalibrationGroup*, std::vector<StoredFrame>>> ByChosenFlat(
    const MasterStore& store, std::span<const StoredFrame> frames, const Recipe& recipe) {
  std::vector<std::pair<const CalibrationGroup*, std::vector<StoredFrame>>> shares;
  for (const StoredFrame& frame : frames) {
    const CalibrationGroup* flat =
        Remaining(ChooseCalibration(store.groups(), frame.info, recipe), frame.info).flat;
    auto share = std::ranges::find_if(shares, [&](const auto& known) { return known.first == flat; });
    if (share == shares.end()) share = shares.insert(share, {flat, {}});
    share->second.push_back(frame);
  }
  return shares;
}

std::vector<FittedFlat> FitFlats(MasterStore& store, std::span<const StoredFrame> frames,
                                 const Recipe& recipe) {
  std::vector<FittedFlat> fitted;
  // The other sources are for frames whose glow would pass for shading.
  if (recipe.flat_source != FlatSource::kFrames) return fitted;
  for (const auto& [chosen, served] : ByChosenFlat(store, frames, recipe)) {
    if (chosen) FlatFitter(store, recipe, *chosen, served).Fit(fitted);
  }
  return fitted;
}

}  // namespace nightjar
