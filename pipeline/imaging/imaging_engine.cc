#include "pipeline/imaging/imaging_engine.h"

#include <algorithm>
#include <bit>

#include "pipeline/base/status.h"
#include "pipeline/imaging/differencing.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/known_positions.h"
#include "pipeline/imaging/light_curves.h"
#include "pipeline/imaging/views.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/stacking/product_header.h"
#include "pipeline/steps/sharp_stars.h"

namespace nightjar {

ImagingEngine::ImagingEngine(EngineSetup setup)
    : Engine(std::move(setup)),
      context_{.backend = backend(), .masters = masters(), .recipe = recipe(), .catalog = catalog()},
      live_(std::in_place, context_) {}

// The first and the latest that are in the stack, and then the same of those that were excluded.
std::vector<KnownFrame> ImagingEngine::FramesToTieTo() const {
  std::vector<KnownFrame> known;
  for (const bool excluded : {false, true}) {
    std::vector<std::size_t> placed;
    for (std::size_t k = 0; k < stored().size(); ++k) {
      if (frames()[k].excluded == excluded && stored()[k].load && PlaceOf(stored()[k].id))
        placed.push_back(k);
    }
    if (placed.size() > 2) placed = {placed.front(), placed.back()};
    for (const std::size_t k : placed) known.push_back({stored()[k], *PlaceOf(stored()[k].id)});
  }
  return known;
}

bool ImagingEngine::OutdatesEarlierFrames(const FrameResult& result) const {
  // Provisional frames are redone when they first have a sky, and again when they have the whole of it.
  const bool sky_improved = stored().size() == kLeastNeighbours ||
                            (!frames().empty() && frames().back().provisional && !result.provisional);
  const bool was_clouded = result.quality.transparency > 1.1;
  const bool flat_possible = recipe().flat_source == FlatSource::kNightSky && stored().size() == 4;
  return was_clouded || flat_possible || (UsesNeighbours(recipe()) && sky_improved);
}

void ImagingEngine::RejectEarlierFrames() {
  std::vector<FrameResult> results = frames();
  const bool several = std::ranges::count(results, FrameStatus::kStacked, &FrameResult::status) > 1;
  for (FrameResult& result : results) {
    if (result.status != FrameStatus::kStacked) continue;
    result.status = FrameStatus::kRejected, result.registration = {}, result.weight = 0;
    result.reason = several ? kOfAnotherField : "cannot be registered: it does not match the later frames";
  }
  SetResults(std::move(results));
}

FrameResult ImagingEngine::Reduce(const StoredFrame& frame, const RawFrame& raw) {
  if (!all_kept() || !frame.load) TrackUnkeptFrame();
  LiveStack::Outcome outcome = live_->Add(raw, [this] { return FramesToTieTo(); });
  const FrameResult& result = outcome.result;
  if (outcome.frame) latest_ = std::move(outcome.frame), latest_index_ = stored().size();
  if (outcome.anchored) adrift_ = !outcome.tied && frames_seen_ < stored().size();
  if (!all_kept() || !frame.load) adrift_ = false;  // no refinement will come
  ++frames_seen_;
  if (outcome.restarted) RejectEarlierFrames();
  if (outcome.restarted || OutdatesEarlierFrames(result)) RequestRefinement();
  // Ever more rarely, since refinement may not find it.
  if (outcome.needs_optics && std::has_single_bit(stored().size())) RequestRefinement();
  if (result.status == FrameStatus::kStacked && !adrift_) SetPlace(frame.id, result.registration.to_stack);
  return std::move(outcome.result);
}

std::vector<SweptFrame> ImagingEngine::UnreducedRecords() const {
  std::vector<SweptFrame> records;
  for (std::size_t k = 0; k < stored().size(); ++k) records.push_back({stored()[k], Unreduced(k)});
  return records;
}

std::vector<SweptFrame> ImagingEngine::ReducedRecords() const {
  std::vector<SweptFrame> records;
  for (std::size_t k = 0; k < stored().size(); ++k)
    records.push_back(
        {.stored = stored()[k], .result = frames()[k], .sharp_stars = AreSharp(frames()[k].quality.fwhm)});
  return records;
}

CoroutineJob ImagingEngine::Rebuild() {
  const std::size_t count = stored().size();
  const std::uint64_t masters_revision = masters().revision();
  Finisher::Options options{.in_background = true, .hands_on = true};
  options.known_place = [this](const std::string& id) { return PlaceOf(id); };
  auto finisher = std::make_shared<Finisher>(context_, UnreducedRecords(), options);
  // What the live stack has learnt shortens the search for the field, but a finishing must not depend on it.
  const bool from_scratch = !catalog() || catching_up();
  if (!from_scratch) finisher->locator() = live_->locator().Restarted();
  for (CoroutineJob job = finisher->Run(); job.Resume();) co_yield {};

  LiveStack next(finisher->context(), std::move(finisher->registrar()), finisher->stack(),
                 finisher->consistency());
  next.locator() = finisher->locator();
  std::vector<FrameResult> updated(count);
  for (const SweptFrame& record : finisher->records()) updated[IndexOf(record.stored.id)] = record.result;
  if (from_scratch) Settle(finisher, masters_revision);
  finisher.reset();
  // The frames that came meanwhile go in the live way, after those that give them their sky.
  std::optional<Reduction> last;
  std::size_t last_index = 0;
  const LiveStack::KnownFrames known = [this] { return FramesToTieTo(); };
  for (std::size_t k = count - std::min(count, next.memory() + (latest_ ? 0 : 1)); k < stored().size(); ++k) {
    if (k >= count) updated.push_back(Unreduced(k));
    if (updated[k].excluded || updated[k].status == FrameStatus::kFailed) continue;
    if (!stored()[k].load) co_return absl::OkStatus();
    if (const auto raw = stored()[k].load(); !raw.ok()) {
      if (k >= count) updated[k].status = FrameStatus::kFailed, updated[k].reason = MessageOf(raw.status());
    } else if (k >= count) {
      LiveStack::Outcome outcome = next.Add(**raw, known);
      if (outcome.restarted) RequestRefinement();
      updated[k] = std::move(outcome.result), updated[k].id = stored()[k].id;
      if (outcome.frame) last = std::move(outcome.frame), last_index = k;
    } else if (std::optional<Reduction> frame =
                   next.Remember(**raw, updated[k].quality, !latest_ && k + 1 == count)) {
      last = std::move(frame), last_index = k;
    }
    co_yield {};
  }
  // The latest frame is shown even when it is excluded, but it must be no other's sky.
  if (!last && !latest_ && updated.back().excluded) {
    last_index = stored().size() - 1;
    if (const auto raw = stored().back().load(); raw.ok())
      last = LiveStack(next.context()).Remember(**raw, {}, true);
  }
  if (last) latest_ = std::move(last), latest_index_ = last_index;
  for (const FrameResult& result : updated) {
    if (result.status == FrameStatus::kStacked) SetPlace(result.id, result.registration.to_stack);
  }
  SetResults(std::move(updated));
  live_.emplace(std::move(next));
  frames_seen_ = stored().size(), adrift_ = false;
  co_return absl::OkStatus();
}

void ImagingEngine::Clear() {
  search_.Clear();
  live_.emplace(context_);
  latest_.reset();
  tracker_.reset(), prepared_curves_.reset();
  frames_seen_ = 0, adrift_ = false;
}

StackSummary ImagingEngine::summary() const {
  StackSummary summary = live_->stack().Summary();
  photometry::ChooseZeroPoint(notes(), recipe(), summary);
  if (adrift_) summary.wcs.reset();
  return summary;
}

absl::StatusOr<Product> ImagingEngine::MakeLiveProduct(std::string_view name) {
  if (name == LightCurveType().name) return MakeLiveCurves();
  std::vector<std::string> names;
  for (const StoredFrame& frame : stored()) names.push_back(frame.info.name);
  // Without the raw frames, no finished stack will come.
  const StarCatalog* own_stars = all_kept() ? nullptr : catalog();
  Finished measured = MeasureStack(live_->stack(), frames(), names, {}, notes(), nullptr, own_stars);
  if (Changes changes; !all_kept()) {
    for (CoroutineJob job = SubtractTemplate(context_, live_->stack(), {}, notes(), measured, changes);
         job.Resume();) {
    }
    if (!changes.template_name.empty()) search_.Label(changes, measured);
  }
  return std::move(measured.products.front());
}

absl::StatusOr<Product> ImagingEngine::MakeLatestFrame() {
  if (!latest_) return absl::FailedPreconditionError("no frame has been reduced yet");
  Product product = DownloadFrame(backend(), recipe(), *latest_, frames()[latest_index_]);
  if (!adrift_)
    LendKnownPositions(notes(), live_->stack(), {}, frames()[latest_index_].registration, product);
  photometry::WriteZeroPoint(notes(), product);
  return product;
}

Rect ImagingEngine::Bounds(std::string_view layer) const {
  if (IsSearchLayer(layer)) return search_.bounds();
  const std::optional<Layer> named = LayerNamed(layer);
  if (!named || (ColourOf(*named) && !live_->stack().colours())) return {};
  if (IsStackLayer(*named)) return adrift_ ? Rect{} : live_->stack().bounds();
  if (!latest_ || (named == Layer::kRaw && !stored()[latest_index_].load)) return {};
  return named == Layer::kRaw ? latest_->untrimmed : Rect{0, 0, latest_->info.width, latest_->info.height};
}

absl::StatusOr<Image<float>> ImagingEngine::SampleLayer(std::string_view layer, Rect region, int bin) {
  if (IsSearchLayer(layer)) return search_.Sample(layer, region, bin);
  const Layer named = *LayerNamed(layer);
  if (const Stack& stack = live_->stack(); IsStackLayer(named) && stack.colours()) {
    const std::optional<int> colour = ColourOf(named);
    return SampleColours(backend(), *stack.colours(), stack.bounds(), colour, colour ? Layer::kStack : named,
                         region, bin);
  }
  if (IsStackLayer(named))
    return SampleStack(backend(), live_->stack().pixels(), recipe().output_scale, named, region, bin);
  return SampleFrame(context_, *latest_, stored()[latest_index_], named, region, bin);
}

void ImagingEngine::Show(const FrameVisitor& visitor, const FrameResult& result,
                         const Reduction& frame) const {
  if (result.status != FrameStatus::kStacked) return;
  visitor(result, [&](Rect region) {
    return CutOut(backend(), recipe(), frame, result.registration.to_stack, region);
  });
}

// The latest frame is at hand; the others are reduced again.
CoroutineJob ImagingEngine::Visit(std::size_t first, FrameVisitor visitor) {
  if (first >= stored().size() || adrift_) co_return absl::OkStatus();
  if (latest_ && (!all_kept() || (first == latest_index_ && first + 1 == stored().size()))) {
    if (latest_index_ >= first) Show(visitor, frames()[latest_index_], *latest_);
  } else if (all_kept()) {
    std::vector<SweptFrame> records = ReducedRecords();
    const ChainContext current = live_->context();
    const FrameInfo& shape = stored()[latest_ ? latest_index_ : 0].info;
    Sweep sweep(current, records, {shape.width, shape.height}, {.first = first});
    while (!sweep.done()) {
      const Sweep::Reduced reduced = sweep.Next();
      if (!reduced.frames.empty()) Show(visitor, reduced.records[0]->result, reduced.frames[0]);
      co_yield {};
    }
  }
  co_return absl::OkStatus();
}

}  // namespace nightjar
