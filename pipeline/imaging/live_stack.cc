#include "pipeline/imaging/live_stack.h"

#include "absl/cleanup/cleanup.h"
#include "pipeline/base/status.h"
#include "pipeline/imaging/chain.h"
#include "pipeline/sky/few_positions.h"
#include "pipeline/steps/colour.h"
#include "pipeline/steps/sharp_stars.h"

namespace nightjar {

LiveStack::LiveStack(ChainContext context)
    : LiveStack(context, Registrar(context.backend, context.recipe), Stack(context.backend, context.recipe)) {
}

LiveStack::LiveStack(ChainContext context, Registrar registrar, Stack stack, ConsistencyCheck consistency)
    : context_(std::move(context)),
      registrar_(std::move(registrar)),
      stack_(std::move(stack)),
      consistency_(std::move(consistency)),
      field_(registrar_.main_field()) {}

// Half as many again as the sky needs, since some may be at the new frame's own position.
std::size_t LiveStack::memory() const {
  return UsesNeighbours(context_.recipe) ? 3 * context_.recipe.sky_frames / 2 : 0;
}

absl::StatusOr<Reduction> LiveStack::Calibrate(const RawFrame& raw) {
  NIGHTJAR_ASSIGN_OR_RETURN(
      Reduction frame, CalibrateToFit(context_, raw, size_.value_or(Size{raw.info.width, raw.info.height})));
  size_ = frame.size();
  frame.sharp_stars = sharp_stars_;
  Pending<CellLevel> level;
  {
    const StepScope step(context_.backend, Step::kSky);
    level = StartMeasuringLevel(context_.backend, frame);
  }
  frame.survey = level.Get();
  frame.level = LevelOf(frame.survey);
  // Frames calibrated with other masters would put the difference into the sky.
  if (recent_masters_ != frame.masters->history) recent_masters_ = frame.masters->history, recent_.clear();
  return frame;
}

std::string LiveStack::JudgeFit(const FrameInfo& frame, const Quality& quality) {
  // Enough to outvote a few exposures with the shutter stuck, and few enough to follow the twilight.
  constexpr std::size_t kLatestFrames = 31;
  consistency_.Note(frame, quality);
  consistency_.Settle(kLatestFrames);
  return consistency_.Fault(frame, quality);
}

void LiveStack::Keep(std::shared_ptr<SkyFrame> sky) {
  if (std::isnan(sky->level.mean)) return;
  recent_.push_front(std::move(sky));
  if (recent_.size() > memory()) recent_.pop_back();
}

std::optional<Reduction> LiveStack::Remember(const RawFrame& raw, const Quality& quality, bool reduce) {
  absl::StatusOr<Reduction> frame = Calibrate(raw);
  if (!frame.ok()) return std::nullopt;
  const auto own = std::make_shared<SkyFrame>(SkyFrame{frame->info, frame->calibrated, frame->level});
  if (reduce) {
    frame->sharp_stars = AreSharp(quality.fwhm);
    SweptFrame record;
    const Pass pass{.live = true,
                    .persistence = &persistence_,
                    .choose_sky = [&](Reduction& reduced, SweptFrame&) { ChooseSky(reduced, own); }};
    RunChain(context_, pass, {&*frame, 1}, std::array{&record});
  } else {
    persistence_.Apply(context_, *frame);
  }
  if (consistency_.Fault(frame->info, quality).empty()) Keep(own);
  return reduce ? std::optional(*std::move(frame)) : std::nullopt;
}

bool LiveStack::ChooseSky(Reduction& frame, const std::shared_ptr<SkyFrame>& own) {
  const std::size_t wanted = NeighboursWanted(context_.recipe);
  if (!UsesNeighbours(context_.recipe) || off_source_.Serve(context_, frame)) return true;
  std::vector<std::shared_ptr<SkyFrame>> chosen;
  for (const std::shared_ptr<SkyFrame>& other : recent_) {
    if (chosen.size() < wanted && AreDithered(context_.backend, *own, *other)) chosen.push_back(other);
  }
  const bool settled = recent_.size() >= wanted;
  if (settled || std::ssize(chosen) >= kLeastNeighbours)
    TakeNeighbours(context_.backend, frame, *own, std::move(chosen));
  return settled;
}

bool LiveStack::Place(const Reduction& frame, SweptFrame& record, const KnownFrames& known,
                      Outcome& outcome) {
  FrameResult& result = record.result;
  const std::string inconsistency = JudgeFit(frame.info, result.quality);
  const bool sound = inconsistency.empty() && JudgeQuality(context_.recipe, result.quality).empty();
  Placement placement =
      registrar_.Place({frame.info, frame.catalogue, frame.starlight(), frame.noise}, sound);
  if (!inconsistency.empty()) placement.failure = inconsistency;
  if (field_ != registrar_.main_field()) {
    field_ = registrar_.main_field();
    outcome.restarted = stack_.frames() > 0;
    stack_ = Stack(context_.backend, context_.recipe);
    tally_ = {};
  }
  Layout& layout = stack_.layout();
  if (!layout.anchored() && sound && placement.failure.empty()) {
    const std::optional<Tie> tie =
        known ? FindTie(context_, registrar_, frame.size(), known()) : std::nullopt;
    if (tie) {
      layout.Anchor(tie->info, tie->placement, tie->to_stack);
    } else {
      layout.Anchor(frame.info, placement);
    }
    outcome.anchored = true, outcome.tied = tie.has_value();
  }
  record.placement_warning = PlacementWarning(placement);
  record.alignment = layout.Admit(frame.info, placement, result);
  LocateFrame(context_, locator_, astrometry::Locator::Method::kFollow, frame.info, frame.catalogue,
              placement, record);
  LendSolution(record, layout);
  zero_points_.Measure(context_, frame, frame.catalogue, record);
  return inconsistency.empty();
}

bool LiveStack::ExpectFromStack(Reduction& frame, const SweptFrame& record) {
  const Recipe& recipe = context_.recipe;
  // A stack that keeps the sky is no model of a frame without it.
  if (!record.stacked() || recipe.sky_method == SkyMethod::kOff || stack_.frames() < 2) return false;
  tally_.ExpectFrom(stack_, *record.alignment, record.result.registration.to_stack, frame);
  return true;
}

LiveStack::Outcome LiveStack::Add(const RawFrame& raw, const KnownFrames& known) {
  absl::StatusOr<Reduction> calibrated = Calibrate(raw);
  if (!calibrated.ok()) return {{.status = FrameStatus::kFailed, .reason = MessageOf(calibrated.status())}};
  Outcome outcome{.frame = *std::move(calibrated)};
  Reduction& added = *outcome.frame;
  const auto own = std::make_shared<SkyFrame>(SkyFrame{added.info, added.calibrated, added.level});
  bool consistent = false;

  Pass pass{.live = true, .persistence = &persistence_};
  pass.choose_sky = [&](Reduction& frame, SweptFrame& record) {
    record.result.provisional = !ChooseSky(frame, own);
  };
  pass.place = [&](Reduction& frame, SweptFrame& record) {
    consistent = Place(frame, record, known, outcome);
    // The stack keeps the light that a stiff background leaves, so it is a model of the frame with that.
    if (context_.recipe.sky_method == SkyMethod::kOff) return;
    frame.sky_free = frame.planes.science;
    for (Reduction& channel : frame.channels) channel.sky_free = channel.planes.science;
  };
  pass.expect = [&](Reduction& frame, SweptFrame& record) { return ExpectFromStack(frame, record); };
  pass.drizzle = [&](Reduction& frame, SweptFrame& record) {
    for (Reduction& part : frame.parts()) part.expected = {}, part.quota = {};
    if (record.stacked()) stack_.Add(frame, *record.alignment, record.result);
  };
  SweptFrame swept;
  // A frame that runs out of memory before it is counted must not leave the stack wider than its planes.
  absl::Cleanup forget = [this, layout = stack_.layout(), frames = stack_.frames(), field = field_] {
    if (field_ == field && stack_.frames() == frames) stack_.layout() = layout;
  };
  RunChain(context_, pass, {&added, 1}, std::array{&swept});
  std::move(forget).Cancel();
  sharp_stars_ = swept.sharp_stars;
  if (consistent) Keep(own);
  if (swept.solution) added.info.wcs = swept.solution->wcs;
  outcome.needs_optics = NeedsOptics(context_, swept, added.size());
  outcome.result = std::move(swept.result);
  return outcome;
}

}  // namespace nightjar
