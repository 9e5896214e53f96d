// How finishing makes its deep model, and improves it while a wide object is still growing in it.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr int kMostModels = 8;

// The least and the greatest shift of the stacked frames, in x and in y.
std::pair<Point, Point> RangeOfShifts(std::span<const SweptFrame> records) {
  Point low{INFINITY, INFINITY}, high{-INFINITY, -INFINITY};
  for (const SweptFrame& record : records) {
    if (!record.stacked()) continue;
    const Point shift = record.result.registration.shift;
    low = {std::min(low.x, shift.x), std::min(low.y, shift.y)};
    high = {std::max(high.x, shift.x), std::max(high.y, shift.y)};
  }
  return {low, high};
}

}  // namespace

// Wide light is measured over thousands of pixels, so a fifth of a long night shows it nearly as well as the
// whole. The frames are in a row, since each needs its neighbours, and must cover what the others do.
std::span<SweptFrame> Finisher::SampleOfNight() {
  constexpr std::size_t kLeastFrames = 18;
  constexpr double kMostUncovered = 0.03;  // of a frame's side
  const std::span<SweptFrame> night = records_;
  const std::size_t count = std::max(kLeastFrames, night.size() / 5);
  if (night.size() < 2 * count) return night;
  const std::span<SweptFrame> sample = night.subspan((night.size() - count) / 2, count);
  const auto [low, high] = RangeOfShifts(night);
  const auto [sample_low, sample_high] = RangeOfShifts(sample);
  const double uncovered = std::max(Distance(low, sample_low), Distance(high, sample_high));
  const bool sound = std::ranges::count_if(sample, &SweptFrame::stacked) >= 5 * std::ssize(sample) / 6;
  return sound && uncovered < kMostUncovered * std::min(size_.width, size_.height) ? sample : night;
}

CoroutineJob Finisher::MakeModel(std::span<SweptFrame> frames) {
  ModelMaker maker(context_.backend, stack_.layout().native_bounds(), stacked_);
  std::vector<double> widths;
  Sweep::Options options = SweepOptions();
  options.first = frames.data() - records_.data(), options.end = options.first + frames.size();
  Sweep sweep(context_, records_, size_, options);
  sweep.Replay(std::exchange(kept_, {}));
  while (!sweep.done()) {
    const Sweep::Reduced reduced = sweep.Next();
    for (std::size_t k = 0; k < reduced.frames.size(); ++k) {
      const Reduction& frame = reduced.frames[k];
      const SweptFrame& record = *reduced.records[k];
      if (!record.stacked()) continue;
      maker.Add(frame, *record.alignment);
      widths.push_back(record.result.quality.fwhm);
    }
    co_yield {};
  }
  model_ = maker.Finish(context_.recipe, Median(widths));
  co_return absl::OkStatus();
}

double Finisher::TypicalDither() const {
  std::vector<double> shifts;
  for (const SweptFrame& record : records_) {
    const Point shift = record.result.registration.shift;
    if (record.stacked()) shifts.push_back(std::hypot(shift.x, shift.y));
  }
  return Median(shifts);
}

// An object wider than the dither, or than a cell of the mesh, went partly into the first sky, so the first
// model has too little of it. Each further one recovers about half of what is missing.
bool Finisher::NeedsAnotherModel(int models, double flux_before) const {
  const Recipe& recipe = context_.recipe;
  if (recipe.sky_passes != 2 || recipe.sky_method == SkyMethod::kOff || models == kMostModels) return false;
  if (context_.sky.wide_object.value_or(false)) return false;  // its sky does not depend on the mask
  // A star that fell on another's negative image, or under a patch's fine mesh, is short of light in the
  // first model.
  if ((context_.sky.few_positions || !context_.sky.patches.empty()) && models < 2) return true;
  // So few offsets cannot tell a changing sky from wide light, and each model would add more of it.
  if (context_.sky.few_positions && sky_review_.patches_remain()) return false;
  const double dither = UsesNeighbours(recipe) ? TypicalDither() : INFINITY;
  // So small a dither can hide an object from the coarse map altogether.
  if (dither > 5 && dither < 32 && models < 3) return true;
  const LargestObject& largest = model_->largest;
  const double least_radius = UsesNeighbours(recipe) ? std::min(recipe.sky_mesh / 3.0, std::max(dither, 24.0))
                                                     : 0.65 * recipe.sky_mesh;
  return largest.radius >= least_radius && std::abs(largest.flux - flux_before) > 0.01 * flux_before;
}

// Where an object overlaps itself at every position, no frame shows the sky behind it.
void Finisher::WarnOfSelfSubtraction() {
  constexpr double kLeastRadius = 24;  // pixels; a bright star or a blend can be as wide
  if (context_.recipe.sky_method != SkyMethod::kRunning || sky_review_.off_source()) return;
  double widest = 0;
  for (const SweptFrame& record : records_) {
    for (const std::size_t k : record.neighbours) {
      if (record.stacked() && records_[k].stacked())
        widest = std::max(widest,
                          Distance(record.result.registration.shift, records_[k].result.registration.shift));
    }
  }
  const double radius = model_->largest.radius;
  if (widest == 0 || radius < kLeastRadius || 2 * radius < widest) return;
  stack_.Warn(
      fmt::format("an object {:.0f} px across is wider than the dither of {:.0f} px, so the running sky "
                  "takes some of its light: dither more widely, or take off-source frames",
                  2 * radius, widest));
}

// The last is of all the frames. So is the first, unless a sample shows that it would not be the last.
CoroutineJob Finisher::MakeModels() {
  const std::span<SweptFrame> sample = SampleOfNight();
  std::span<SweptFrame> frames =
      kept_.empty() && UsesNeighbours(context_.recipe) && context_.recipe.sky_passes == 2 ? sample : records_;
  for (int models = 1;; ++models) {
    const double before = model_ ? model_->largest.flux : 0;
    if (model_) model_->depth = {};  // only rejection needs it
    for (CoroutineJob pass = MakeModel(frames); pass.Resume();) co_yield {};
    const bool another = NeedsAnotherModel(models, before), whole = frames.size() == records_.size();
    if (whole && (!another || (models > 1 && sample.size() < records_.size()))) break;
    if (models == 1 && !another) model_.reset(), models = 0;
    frames = another && models + 1 < kMostModels ? sample : records_;
  }
  WarnOfSelfSubtraction();
  co_return absl::OkStatus();
}

}  // namespace nightjar
