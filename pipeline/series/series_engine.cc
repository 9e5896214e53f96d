#include "pipeline/series/series_engine.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "pipeline/base/status.h"
#include "pipeline/census/table.h"
#include "pipeline/imaging/coordinates.h"
#include "pipeline/imaging/source_list.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/series/views.h"
#include "pipeline/stacking/fill.h"
#include "pipeline/stacking/product_header.h"

namespace nightjar::series {
namespace {

bool IsPlaced(const FrameResult& result) {
  return result.registration.method != RegisteredBy::kNothing &&
         result.registration.method != RegisteredBy::kOff;
}

bool IsOfExposure(std::string_view layer) {
  return layer == layer_name::kFrame || layer == layer_name::kFrameFlags;
}

std::vector<FrameResult> InOrder(const std::vector<FrameResult>& results,
                                 const std::vector<std::size_t>& order) {
  std::vector<FrameResult> ordered;
  for (const std::size_t k : order) ordered.push_back(results[k]);
  return ordered;
}

}  // namespace

SeriesEngine::SeriesEngine(EngineSetup setup)
    : Engine(std::move(setup)), context_{backend(), masters(), recipe()}, live_(context_) {}

FrameResult SeriesEngine::Reduce(const StoredFrame& frame, const RawFrame& raw) {
  // Cloud may hide the target at first. Looking ever more rarely keeps a blank series cheap.
  if (!live_.guided() && std::has_single_bit(blocks_seen_ + 1)) {
    live_.Sample(raw);
    if (live_.Aim() && blocks_seen_ > 0) RequestRefinement();
  }
  FrameResult result = live_.Add(raw);
  if (!adrift()) NotePlace(frame.id, result);
  ++blocks_seen_;
  return result;
}

void SeriesEngine::NotePlace(const std::string& id, const FrameResult& result) {
  if (IsPlaced(result) && !PlaceOf(id)) SetPlace(id, result.registration.to_stack);
}

std::vector<std::size_t> SeriesEngine::InOrderOfTime() const {
  std::vector<std::size_t> order(stored().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t k) { return std::tie(stored()[k].info.start, stored()[k].id); });
  return order;
}

FrameResult SeriesEngine::WithBlock(std::size_t index,
                                    const std::function<FrameResult(const RawFrame&)>& reduce) const {
  FrameResult result = Unreduced(index);
  if (result.excluded) return result;
  const auto raw = stored()[index].load();
  result = raw.ok() ? reduce(**raw)
                    : FrameResult{.status = FrameStatus::kFailed, .reason = MessageOf(raw.status())};
  result.id = stored()[index].id;
  return result;
}

// Tries the start of the series, and then a few later places, in case of cloud.
CoroutineJob SeriesEngine::Aim(Chain& chain, std::vector<std::size_t> order) {
  constexpr std::size_t kTries = 8;
  if (recipe().registration == RegistrationMethod::kOff) co_return absl::OkStatus();
  std::erase_if(order, [&](std::size_t k) { return frames()[k].excluded; });
  for (std::size_t next = 0, tries = 1; next < order.size(); ++tries) {
    for (bool enough = false; !enough && next < order.size();) {
      const auto raw = stored()[order[next++]].load();
      enough = raw.ok() && chain.Sample(**raw);
      co_yield {};
    }
    if (chain.Aim()) break;
    next = std::max(next, tries * order.size() / kTries);
  }
  co_return absl::OkStatus();
}

CoroutineJob SeriesEngine::StackAll(Chain& chain, std::vector<std::size_t> order,
                                    std::vector<FrameResult>& results) {
  if (recipe().lucky_keep < 1) {
    std::vector<float> sharpness;
    for (const std::size_t k : order) {
      results[k] = WithBlock(k, [&](const RawFrame& raw) { return chain.Measure(raw); });
      if (results[k].exposures) {
        for (const ExposureResult& exposure : *results[k].exposures) sharpness.push_back(exposure.sharpness);
      }
      co_yield {};
    }
    chain.selection().Fix(std::move(sharpness));
  }
  for (const std::size_t k : order) {
    results[k] = WithBlock(k, [&](const RawFrame& raw) { return chain.Add(raw, &results[k]); });
    co_yield {};
  }
  chain.selection().Follow();
  co_return absl::OkStatus();
}

CoroutineJob SeriesEngine::Rebuild() {
  const std::vector<std::size_t> order = InOrderOfTime();
  Chain next(context_);
  for (CoroutineJob job = Aim(next, order); job.Resume();) co_yield {};
  for (const std::size_t k : order) {
    const std::optional<Affine> place = PlaceOf(stored()[k].id);
    if (!place || !next.guided()) continue;
    const auto raw = stored()[k].load();
    const FrameResult measured = raw.ok() ? next.Measure(**raw) : FrameResult();
    if (IsPlaced(measured)) {
      next.TieTo(measured, *place);
      break;
    }
    co_yield {};
  }
  std::vector<FrameResult> results(order.size());
  for (CoroutineJob job = StackAll(next, order, results); job.Resume();) co_yield {};
  // The blocks that came meanwhile go in the live way.
  while (results.size() < stored().size()) {
    if (!stored()[results.size()].load) co_return absl::OkStatus();
    results.push_back(WithBlock(results.size(), [&](const RawFrame& raw) { return next.Add(raw); }));
    if (results.size() < stored().size()) co_yield {};
  }
  for (const FrameResult& result : results) NotePlace(result.id, result);
  SetResults(std::move(results));
  live_ = std::move(next), blocks_seen_ = stored().size();
  co_return absl::OkStatus();
}

// A series gives no reduced frames: they would be five times the size of the raw ones.
CoroutineJob SeriesEngine::Compute(ReducedFrameSink, Finished& finished) {
  const std::vector<std::size_t> order = InOrderOfTime();
  Chain chain(context_);
  std::vector<FrameResult> results(order.size());
  for (CoroutineJob job = Aim(chain, order); job.Resume();) co_yield {};
  for (CoroutineJob job = StackAll(chain, order, results); job.Resume();) co_yield {};
  if (!chain.stack()) {
    finished.frames = InOrder(results, order);
    co_return absl::OkStatus();
  }
  Affine to_observation;
  const auto tie = std::ranges::find_if(
      order, [&](std::size_t k) { return IsPlaced(results[k]) && PlaceOf(results[k].id); });
  if (tie != order.end())
    to_observation = PlaceOf(results[*tie].id)->After(results[*tie].registration.to_stack.Inverse());
  for (FrameResult placed : results) {
    placed.registration.to_stack = to_observation.After(placed.registration.to_stack);
    NotePlace(placed.id, placed);
  }
  finished = Resolve(*chain.stack(), order, results, to_observation);
  if (finished.products.empty()) co_return absl::OkStatus();
  finished.summary.doubts = chain.stack()->Doubts();
  finished.summary.verdict = finished.summary.doubts.empty() ? Verdict::kGood : Verdict::kDoubtful;
  finished.products.front().Set(
      {"VERDICT", std::string(NameOf(finished.summary.verdict)), "of the check against its own exposures"});
  co_return absl::OkStatus();
}

Finished SeriesEngine::Resolve(SeriesStack& stack, const std::vector<std::size_t>& order,
                               const std::vector<FrameResult>& results, const Affine& to_observation) const {
  Finished finished{.summary = stack.Summary(), .frames = InOrder(results, order)};
  if (finished.summary.frames == 0) return finished;
  std::vector<const FrameInfo*> blocks;
  for (const std::size_t k : order) blocks.push_back(&stored()[k].info);
  Product& product =
      finished.products.emplace_back(stack.Download(blocks, finished.frames, finished.summary));
  FillHoles(recipe().fill_reach, product);
  MoveToObservation(to_observation, finished);
  photometry::ChooseZeroPoint(notes(), recipe(), finished.summary);
  photometry::WriteZeroPoint(finished.summary, product);
  photometry::WriteKnownPositions(notes(), finished.summary, product);
  if (recipe().find_sources) {
    const census::Census found = census::TakeCensus(backend(), census::Upload(backend(), product),
                                                    SourceOptions(recipe(), finished.summary.fwhm));
    product.extensions.emplace_back(census::SourceTable(found, product));
  }
  return finished;
}

absl::StatusOr<Product> SeriesEngine::MakeLiveProduct(std::string_view) {
  return std::move(Resolve(*live_.stack(), InOrderOfTime(), frames(), {}).products.front());
}

void SeriesEngine::Clear() {
  live_ = Chain(context_), blocks_seen_ = 0;
}

StackSummary SeriesEngine::summary() const {
  return live_.stack() ? live_.stack()->Summary() : StackSummary();
}

absl::StatusOr<Product> SeriesEngine::MakeLatestFrame() {
  if (!live_.latest()) return absl::FailedPreconditionError("no frame has been reduced yet");
  return DownloadFrame(backend(), recipe(), *live_.latest(), {.warnings = live_.latest()->warnings});
}

Rect SeriesEngine::Bounds(std::string_view layer) const {
  if (IsOfExposure(layer))
    return live_.latest() ? Rect{0, 0, live_.latest()->info.width, live_.latest()->info.height} : Rect{};
  if (!ready() || (ColourOf(layer) >= 0 && live_.stack()->sum().planes() == 1)) return {};
  return {0, 0, live_.stack()->sum().size().width, live_.stack()->sum().size().height};
}

absl::StatusOr<Image<float>> SeriesEngine::SampleLayer(std::string_view layer, Rect region, int bin) {
  if (IsOfExposure(layer)) return SampleExposure(backend(), live_.latest()->planes, layer, region, bin);
  return SampleSum(backend(), live_.stack()->sum(), layer, region, bin);
}

}  // namespace nightjar::series
