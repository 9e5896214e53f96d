#include "pipeline/imaging/sky_review.h"

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/chain.h"
#include "pipeline/sky/background.h"
#include "pipeline/sky/neighbours.h"
#include "pipeline/sky/patches.h"
#include "pipeline/sky/stiff_sky.h"
#include "pipeline/sky/user_mask.h"

namespace nightjar {
namespace {

bool HasFewPositions(std::span<const SweptFrame> records) {
  std::vector<Point> positions;
  for (const SweptFrame& record : records) {
    const Point shift = record.result.registration.shift;
    if (record.stacked() && std::none_of(positions.begin(), positions.end(), [&](Point other) {
          return Distance(shift, other) < kSameDitherPosition;
        }))
      positions.push_back(shift);
    if (std::ssize(positions) > kLeastNeighbours) return false;
  }
  return positions.size() > 1;
}

// In pairs from all through the observation, so that the sample cannot keep step with a dither.
std::vector<const SweptFrame*> SampleOfStacked(std::span<const SweptFrame> records) {
  constexpr std::size_t kPairs = 8;
  std::vector<const SweptFrame*> stacked, sample;
  for (const SweptFrame& record : records) {
    if (record.stacked() && !std::isnan(record.level->mean)) stacked.push_back(&record);
  }
  if (stacked.size() <= 2 * kPairs) return stacked;
  for (std::size_t pair = 0; pair < kPairs; ++pair) {
    const std::size_t first = pair * (stacked.size() - 2) / (kPairs - 1);
    sample.insert(sample.end(), {stacked[first], stacked[first + 1]});
  }
  return sample;
}

}  // namespace

void SkyReview::Note(const Recipe& recipe, const Reduction& frame, std::size_t index) {
  noted_.resize(std::max(noted_.size(), index + 1));
  noted_[index] = {frame.survey, frame.masters->planes.has_flat || frame.has_running_sky};
  off_source_ |= frame.off_source, few_positions_ |= frame.few_positions;
  noted_[index].colours.resize(frame.channels.empty() ? 0 : kColours);
  for (const Reduction& part : frame.channels) noted_[index].colours[part.channel.colour] = part.survey;
  const bool stiff = frame.sky_free.data() != frame.planes.science.data();
  outdates_first_pass_ |= recipe.sky_method != SkyMethod::kOff && (stiff || !recipe.sky_mask.empty());
}

void SkyReview::MeasureWideLight(const Recipe& recipe, const SurveyedFrame& frame, SkyFindings& findings) {
  const SkySurvey survey(frame.cells);
  const std::optional<WideLight> light = FindWideLight(survey);
  if (!light) return;
  const StiffSky sky = FitStiffSky(survey, light, frame.has_flat, AsksForStiffSky(recipe));
  if (!sky.measured) warnings_.emplace_back(kNoSkyWarning);
  if (sky.curved && !frame.has_flat) {
    warnings_.emplace_back(
        "without a flat, vignetting cannot be told from the outskirts of the wide object, whose flux may be "
        "over 10% off: give flat frames");
  }
  const std::vector<double> excess = survey.Above(sky.surface);
  const Image<CellLevel> cells(frame.cells.width, frame.cells.height);
  for (std::size_t k = 0; k < cells.size(); ++k)
    cells.pixels()[k] = frame.cells.pixels()[k], cells.pixels()[k].mean = static_cast<float>(excess[k]);
  findings.wide_light = cells, findings.to_wide_light = frame.to_stack.Inverse();
  findings.curved_sky = sky.curved;
}

std::vector<SurveyedFrame> SkyReview::Surveys(const Recipe& recipe, std::span<const SweptFrame> records,
                                              Size size, std::optional<int> colour) const {
  std::vector<SurveyedFrame> frames;
  for (std::size_t k = 0; k < records.size(); ++k) {
    if (!records[k].stacked() || (colour && noted_[k].colours.empty())) continue;
    const Affine& to_native = records[k].alignment->to_native;
    const Image<CellLevel>& cells = colour ? noted_[k].colours[*colour] : noted_[k].survey;
    frames.push_back({WithoutMasked(cells, recipe.sky_mask, size, to_native), to_native, noted_[k].has_flat});
  }
  return frames;
}

void SkyReview::JudgeWideObject(ChainContext& context, std::span<const SweptFrame> records, Size size,
                                bool on_grid) {
  const Recipe& recipe = context.recipe;
  const std::vector<SurveyedFrame> frames = Surveys(recipe, records, size, std::nullopt);
  if (frames.empty()) return;
  Resemblance verdict =
      AsksForStiffSky(recipe) ? Resemblance::kObject : JudgeWideLight(frames, size, on_grid);
  // A nebula may shine in one colour alone.
  std::vector<std::vector<SurveyedFrame>> colours;
  for (int colour = 0; colour < kColours; ++colour) {
    std::vector<SurveyedFrame> own = Surveys(recipe, records, size, colour);
    if (own.empty()) break;
    if (JudgeWideLight(own, size, on_grid) == Resemblance::kObject) verdict = Resemblance::kObject;
    colours.push_back(std::move(own));
  }
  context.sky.wide_object = verdict == Resemblance::kObject;
  if (verdict == Resemblance::kObject) {
    // The quietest frame has the least of twilight, moonlight and cloud.
    std::vector<double> noises;
    noises.reserve(frames.size());
    for (const SurveyedFrame& frame : frames) {
      const bool misses_it = on_grid && colours.empty() && !FindWideLight(SkySurvey(frame.cells));
      noises.push_back(misses_it ? INFINITY : std::fmin(LevelOf(frame.cells).noise, INFINITY));
    }
    const auto quietest = std::ranges::min_element(noises) - noises.begin();
    if (colours.empty()) MeasureWideLight(recipe, frames[quietest], context.sky);
    for (const std::vector<SurveyedFrame>& own : colours)
      MeasureWideLight(recipe, own[quietest],
                       context.sky.colours.emplace_back(SkyFindings{.wide_object = true}));
  }
  outdates_first_pass_ |= verdict == Resemblance::kObject;
  if (verdict == Resemblance::kEither) {
    warnings_.emplace_back(
        "a wide, faint glow is subtracted as sky, and the frames are not dithered enough to tell whether it "
        "is an object: to keep it, set sky.model to \"plane\"");
  }
}

CoroutineJob SkyReview::Run(ChainContext& context, std::span<const SweptFrame> records, Size size,
                            bool on_grid) {
  const Recipe& recipe = context.recipe;
  if (recipe.sky_model != SkyModel::kMesh && (off_source_ || recipe.sky_method == SkyMethod::kBackground))
    JudgeWideObject(context, records, size, on_grid);
  if (!UsesNeighbours(recipe) || off_source_) co_return absl::OkStatus();
  context.sky.few_positions = few_positions_ || HasFewPositions(records);

  const std::vector<const SweptFrame*> sample = SampleOfStacked(records);
  std::vector<WatchedFrame> frames;
  frames.reserve(sample.size());
  for (const SweptFrame* record : sample)
    frames.push_back(
        {record->survey, *record->level, record->alignment->to_native, 1 / record->alignment->scale});
  if (!SkyChangesInPlaces(frames)) co_return absl::OkStatus();
  frames.clear();
  for (const SweptFrame* record : sample) {
    const auto raw = record->stored.load();
    if (absl::IsResourceExhausted(raw.status())) throw std::bad_alloc();
    // The next pass reports a frame that can no longer be read.
    if (const auto frame = raw.ok() ? CalibrateToFit(context, **raw, size) : raw.status(); frame.ok()) {
      frames.push_back(
          {StartMeasuringCells(context.backend, frame->calibrated, GridOf(size, kPatchCell)).Get(),
           *record->level, record->alignment->to_native, 1 / record->alignment->scale});
    }
    co_yield {};
  }
  SkyPatches patches = FindPatches(frames, size);
  context.sky.patches = patches.weights;
  patches_remain_ = patches.some_remain;
  outdates_first_pass_ |= !patches.weights.empty();
  warnings_.insert(warnings_.end(), patches.warnings.begin(), patches.warnings.end());
  co_return absl::OkStatus();
}

double PixelOverlap(const Registration& a, const Registration& b) {
  if (std::abs(b.rotation - a.rotation) > 0.1) return 0;
  return std::max(1 - std::abs(b.shift.x - a.shift.x), 0.0) *
         std::max(1 - std::abs(b.shift.y - a.shift.y), 0.0);
}

std::vector<double> SharedSkyNoise(std::span<const SweptFrame> records) {
  constexpr std::size_t kReach = 64;  // frames further apart have no neighbour in common
  std::vector<double> shares(records.size());
  for (std::size_t k = 0; k < records.size(); ++k) {
    const std::vector<std::size_t>& ours = records[k].neighbours;
    const Registration& own = records[k].result.registration;
    for (std::size_t j = k - std::min(k, kReach); j < std::min(k + kReach, records.size()); ++j) {
      const std::vector<std::size_t>& theirs = records[j].neighbours;
      if (j == k || !records[j].stacked() || theirs.empty()) continue;
      const double overlap = PixelOverlap(own, records[j].result.registration);
      if (!(overlap > 0)) continue;
      const auto common = std::count_if(ours.begin(), ours.end(), [&](std::size_t index) {
        return std::find(theirs.begin(), theirs.end(), index) != theirs.end();
      });
      // With n neighbours of variance v, a frame has v (n + 1) / n, and each of them gives it 1 / n of
      // itself.
      shares[k] +=
          overlap * static_cast<double>(common) / static_cast<double>((ours.size() + 1) * theirs.size());
    }
  }
  return shares;
}

}  // namespace nightjar
