#include "pipeline/imaging/chain.h"

#include "pipeline/base/status.h"
#include "pipeline/imaging/coordinates.h"
#include "pipeline/imaging/solving.h"
#include "pipeline/imaging/source_list.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/sky/few_positions.h"
#include "pipeline/sky/neighbours.h"
#include "pipeline/sky/subtract.h"
#include "pipeline/stacking/fill.h"
#include "pipeline/stacking/outliers.h"
#include "pipeline/steps/colour.h"
#include "pipeline/steps/cosmic_rays.h"
#include "pipeline/steps/lines.h"
#include "pipeline/steps/sharp_stars.h"
#include "pipeline/steps/stars.h"

namespace nightjar {
namespace {

void TakeMeasurements(const Reduction& frame, SweptFrame& record) {
  FrameResult& result = record.result;
  result.quality.sky_noise = frame.noise;
  for (const auto& [name, value] : frame.figures) result.figures[name] = value;
  result.warnings = frame.warnings;
  if (!record.placement_warning.empty()) result.warnings.push_back(record.placement_warning);
}

void ForgetHits(Reduction& frame) {
  for (Reduction& part : frame.parts()) part.sky_free_originals = part.science_originals = {};
}

// The chain is in stages that end where the host must wait for the device. Each stage is queued for all the
// frames of a batch, so that the device meanwhile works on the others.

void StartSky(const ChainContext& context, bool find_stars, Reduction& frame,
              std::vector<ResidualSky>& residuals) {
  GiveFindings(context.sky, find_stars, frame);
  for (Reduction& part : frame.parts())
    residuals.push_back(SubtractSkyPattern(context.backend, context.recipe, part));
}

// `residuals` has one for each part of each frame. With `find_stars`, gives a trial for each frame.
std::vector<StarTrial> CleanFrames(const ChainContext& context, bool find_stars,
                                   std::vector<ResidualSky> residuals, Batch frames) {
  Backend& backend = context.backend;
  const Recipe& recipe = context.recipe;
  std::vector<StarTrial> trials;
  auto residual = residuals.begin();
  for (Reduction& frame : frames) {
    for (Reduction& part : frame.parts()) SubtractBackground(backend, recipe, *residual++, part);
    if (IsColour(frame.info)) CleanAndMixColours(backend, recipe, frame);
    if (find_stars) {
      trials.push_back(StartStarTrial(backend, recipe, frame));  // which removes cosmic rays too
    } else {
      RemoveCosmicRays(backend, recipe, frame);
      ForgetHits(frame);
    }
  }
  return trials;
}

void TakeStars(const ChainContext& context, StarTrial& trial, Reduction& frame) {
  ListStars(context.backend, context.recipe, FinishStarTrial(context.backend, context.recipe, trial, frame),
            frame);
}

// `found` has the outliers of each part of the frame, or of none.
void SettleParts(const ChainContext& context, std::vector<Pending<OutlierCell>>& found, Reduction& frame) {
  std::vector<Image<OutlierCell>> cells;
  for (Pending<OutlierCell>& own : found) cells.push_back(own.Get());
  ShareTrails(cells);
  for (std::size_t k = 0; k < cells.size(); ++k)
    SettleOutliers(context.backend, context.recipe, cells[k], frame.parts()[k]);
  // Settling pardons outliers by what the other frames lack, but these are known to be false.
  if (!cells.empty() && frame.few_positions) RejectDarkSpots(context.backend, frame);
}

// Filled values are as good as a demosaiced frame's, so this is no doubt about the stack.
void WarnOfFilling(Product& product, StackSummary& summary) {
  constexpr double kMostFilled = 0.25;
  const double share = product.colours.empty() ? 0 : FilledShare(product);
  if (share < kMostFilled) return;
  summary.warnings.push_back(
      fmt::format("the frames are too few or too little dithered to give every pixel every colour, so "
                  "{:.0f}% of the values are filled from their neighbours, and flagged: more dither "
                  "positions give a sharper stack",
                  100 * share));
  product.history.insert(product.history.begin(), "warning: " + summary.warnings.back());
}

}  // namespace

absl::StatusOr<Reduction> CalibrateToFit(const ChainContext& context, const RawFrame& raw, Size size) {
  if (Size{raw.info.width, raw.info.height} != size) {
    return BadInput("it is {} x {} pixels, but the observation's frames are {} x {}", raw.info.width,
                    raw.info.height, size.width, size.height);
  }
  if (std::min(size.width, size.height) < 8)
    return BadInput("it is {} x {} pixels, too small to reduce", size.width, size.height);
  // Overscan, linearity, bias, dark, flat and bad pixels.
  NIGHTJAR_ASSIGN_OR_RETURN(Reduction frame, CalibrateFrame(context, raw));
  if (UsesNeighbours(context.recipe) && IsColour(frame.info)) {
    return BadInput(
        "it is a colour frame, whose sky cannot come from other frames: give --set sky.method=background, or "
        "colour.pattern=off if the camera is monochrome");
  }
  RepairLines(context, frame);
  SplitColours(context.backend, frame);
  return frame;
}

void RunChain(const ChainContext& context, const Pass& pass, Batch frames, BatchRecords records) {
  const bool find_stars = pass.place != nullptr;
  std::vector<ResidualSky> residuals;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    pass.persistence->Apply(context, frames[k]);
    pass.choose_sky(frames[k], *records[k]);
    StartSky(context, find_stars, frames[k], residuals);
  }
  std::vector<StarTrial> trials = CleanFrames(context, find_stars, std::move(residuals), frames);
  if (pass.meanwhile) pass.meanwhile();
  for (std::size_t k = 0; k < trials.size(); ++k) {
    TakeStars(context, trials[k], frames[k]);
    if (pass.foresee) pass.foresee(frames[k], *records[k]);
  }
  for (std::size_t k = 0; k < frames.size(); ++k) {
    if (pass.inspect) pass.inspect(frames[k], *records[k]);
    for (Reduction& part : frames[k].parts()) {
      if (!pass.live) part.calibrated = {};  // only the page's picture of the sky still needs it
    }
    if (!pass.place) continue;
    records[k]->sharp_stars = frames[k].sharp_stars;
    records[k]->result.quality = QualityOf(frames[k]);
    TakeMeasurements(frames[k], *records[k]);
    pass.place(frames[k], *records[k]);
    frames[k].with_hits = {};
  }
  if (pass.drizzle) CombineFrames(context, pass, frames, records);
  for (Reduction& frame : frames) ForgetHits(frame);
}

void ReduceFrames(const ChainContext& context, Batch frames, bool find_stars) {
  std::vector<ResidualSky> residuals;
  for (Reduction& frame : frames) StartSky(context, find_stars, frame, residuals);
  std::vector<StarTrial> trials = CleanFrames(context, find_stars, std::move(residuals), frames);
  for (std::size_t k = 0; k < trials.size(); ++k) TakeStars(context, trials[k], frames[k]);
}

void CombineFrames(const ChainContext& context, const Pass& pass, Batch frames, BatchRecords records) {
  Backend& backend = context.backend;
  std::vector<std::vector<Pending<OutlierCell>>> outliers(frames.size());
  for (std::size_t k = 0; k < frames.size(); ++k) {
    if (!context.recipe.reject_outliers || !pass.expect(frames[k], *records[k])) continue;
    for (Reduction& part : frames[k].parts()) {
      if (pass.live) RestoreStarlight(backend, context.recipe, part);
      const Plane<OutlierCell> found = RejectOutliers(backend, context.recipe, pass.live, part);
      // A live answer does not wait to look for trails.
      if (!pass.live) outliers[k].push_back(backend.Download(found));
    }
  }
  for (std::size_t k = 0; k < frames.size(); ++k) {
    SettleParts(context, outliers[k], frames[k]);
    TakeMeasurements(frames[k], *records[k]);
    pass.drizzle(frames[k], *records[k]);
  }
}

Finished MeasureStack(const Stack& stack, std::vector<FrameResult> frames, std::span<const std::string> names,
                      const Affine& to_observation, const Notes& notes, const checks::Evidence* evidence,
                      const StarCatalog* catalog) {
  Finished measured{.summary = stack.Summary(), .frames = std::move(frames)};
  if (stack.frames() == 0) return measured;
  const Stack::Planes planes = stack.Resolve();
  std::optional<checks::StackCheck> check;
  if (evidence) check.emplace(stack, planes);
  Product& product = measured.products.emplace_back(stack.Download(planes, measured.frames, names));
  if (check) check->Conclude(*evidence, measured.frames, product, measured.summary);
  WarnOfFilling(product, measured.summary);
  FillHoles(stack.recipe().fill_reach, product);
  const auto solution = SolveStack(catalog, stack, planes, measured);
  MoveToObservation(to_observation, measured);
  photometry::WriteKnownPositions(notes, measured.summary, product);
  // A live stack's header keeps the zero point that its summary has given.
  const bool own_zero_point = evidence || std::isnan(measured.summary.zero_point.magnitude);
  ListSources(catalog, own_zero_point ? solution.get() : nullptr, stack, planes, notes, measured);
  return measured;
}

}  // namespace nightjar
