#include "pipeline/imaging/survey.h"

#include "pipeline/imaging/sweep.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

// At most so many, spread evenly over the night.
std::vector<std::size_t> Spread(const std::vector<std::size_t>& all, std::size_t most) {
  const std::size_t count = std::min(all.size(), most);
  std::vector<std::size_t> chosen;
  for (std::size_t k = 0; k < count; ++k) chosen.push_back(all[(2 * k + 1) * all.size() / (2 * count)]);
  return chosen;
}

std::vector<std::size_t> IndicesWhere(std::span<const SweptFrame> records,
                                      const std::function<bool(const SweptFrame&)>& wanted) {
  std::vector<std::size_t> indices;
  for (std::size_t k = 0; k < records.size(); ++k) {
    if (wanted(records[k])) indices.push_back(k);
  }
  return indices;
}

std::vector<std::size_t> StackedWithExposure(std::span<const SweptFrame> records,
                                             std::optional<double> exposure) {
  return IndicesWhere(records, [&](const SweptFrame& record) {
    return record.stacked() && !record.stored.info.rgb &&
           LineRepair::HaveLikeExposures(record.stored.info.exposure, exposure);
  });
}

// One of a frame's planes on the detector's own pixels. A mosaic's colours are brought to one level.
Plane<float> OnDetector(Backend& backend, const Reduction& frame, Plane<float> Reduction::*plane) {
  return frame.channels.empty() ? frame.*plane
                                : JoinChannels(backend, frame, plane, plane == &Reduction::calibrated);
}

// Reduces one of the records again, for `inspect`.
void InspectOne(const ChainContext& context, std::span<SweptFrame> records, Size size, std::size_t index,
                const std::function<void(const Reduction&)>& inspect) {
  Sweep::Options options{.first = index};
  options.pass.inspect = [&](Reduction& frame, SweptFrame&) { inspect(frame); };
  Sweep(context, records, size, options).Next();
}

}  // namespace

void FrameSurvey::Inspect(const ChainContext& context, std::span<const SweptFrame> records,
                          const Reduction& frame, const SweptFrame& record) {
  if (inspected_) return;
  // By headers alone: which frames are known to have failed by now depends on the size of a batch.
  const auto is_alike = [&own = record.stored.info](const SweptFrame& other) {
    return !other.result.excluded && other.stored.info.width == own.width &&
           other.stored.info.height == own.height;
  };
  if (!middle_) middle_ = Spread(IndicesWhere(records, is_alike), 1).front();
  if (&record >= &records[*middle_]) Measure(context, frame);
}

void FrameSurvey::InspectIfMissed(const ChainContext& context, std::span<SweptFrame> records, Size size) {
  if (inspected_) return;
  for (const std::size_t index : Spread(IndicesWhere(records, &SweptFrame::stacked), 1))
    InspectOne(context, records, size, index, [&](const Reduction& frame) { Measure(context, frame); });
}

void FrameSurvey::Measure(const ChainContext& context, const Reduction& frame) {
  inspected_ = true;
  // A sky from other frames takes out whatever keeps still on the detector, and the thermal glow of an
  // infrared sky says nothing of the flat.
  if (UsesNeighbours(context.recipe)) return;
  const StepScope step(context.backend, Step::kSky);
  exposure_ = frame.info.exposure, lines_.noise = frame.noise;
  sky_ = StartMeasuringLevel(context.backend, frame);
  // A recipe that keeps the sky wants the frames as the masters leave them.
  // Whatever made an RGB frame has spread its lines over several.
  if (context.recipe.mend_lines && context.recipe.sky_method != SkyMethod::kOff && !frame.info.rgb)
    lines_.sky_free.emplace_back(context.backend, OnDetector(context.backend, frame, &Reduction::sky_free),
                                 1);
}

void FrameSurvey::TakeStars(std::span<const SweptFrame> records, std::span<const Subject> subjects,
                            Rect bounds) {
  constexpr std::size_t kMostFrames = 5;
  for (const std::size_t k : Spread(IndicesWhere(records, &SweptFrame::stacked), kMostFrames)) {
    stars_.push_back({subjects[k].catalogue,
                      Affine::Shift(-bounds.x, -bounds.y).After(records[k].result.registration.to_stack),
                      records[k].alignment->scale});
  }
}

void FrameSurvey::SampleLines(const ChainContext& context, std::span<SweptFrame> records, Size size,
                              std::size_t index) {
  static constexpr int kParts = 4;
  InspectOne(context, records, size, index, [&](const Reduction& frame) {
    lines_.sky_free.emplace_back(context.backend, OnDetector(context.backend, frame, &Reduction::sky_free),
                                 kParts);
    lines_.with_sky.emplace_back(context.backend, OnDetector(context.backend, frame, &Reduction::calibrated),
                                 kParts);
  });
}

CoroutineJob FrameSurvey::FindLineRepair(ChainContext& context, std::span<SweptFrame> records, Size size) {
  constexpr std::size_t kMostFrames = 5;
  if (!FindLineFaults(lines_)) co_return absl::OkStatus();
  const std::vector<std::size_t> sample = Spread(StackedWithExposure(records, exposure_), kMostFrames);
  lines_.sky_free.clear();
  for (const std::size_t index : sample) {
    SampleLines(context, records, size, index);
    co_yield {};
  }
  if (const std::optional<LineFaults> faults = FindLineFaults(lines_))
    context.line_repair = std::make_shared<const LineRepair>(context.backend, *faults, exposure_);
  co_return absl::OkStatus();
}

checks::Evidence FrameSurvey::evidence() {
  return {stars_, sky_.started() ? std::optional(sky_.Get()) : std::nullopt};
}

}  // namespace nightjar
