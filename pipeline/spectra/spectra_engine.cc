#include "pipeline/spectra/spectra_engine.h"

#include <algorithm>

#include "pipeline/calibration/slit_matching.h"
#include "pipeline/spectra/check.h"
#include "pipeline/spectra/names.h"
#include "pipeline/spectra/products.h"
#include "pipeline/spectra/solutions.h"
#include "pipeline/spectra/standard_star.h"
#include "pipeline/spectra/tables.h"
#include "pipeline/statistics/binning.h"

namespace nightjar::spectra {
namespace {

void MakeFinishedProducts(const ProductSource& source, Finished& finished) {
  StackSummary& summary = finished.summary;
  finished.products.push_back(SpectrumProduct(source, summary));
  finished.products.push_back(ImageProduct(source, summary));
  CheckSpectra(source.observation, source.results).Conclude(summary, finished.products);
}

bool IsOfLatestFrame(std::string_view layer) {
  return layer == layer_name::kFrame || layer == layer_name::kFrameFlags;
}

}  // namespace

SpectraEngine::SpectraEngine(EngineSetup setup)
    : Engine(std::move(setup)), context_{backend(), masters(), recipe()} {}

FrameResult SpectraEngine::AddLive(std::size_t index, const StoredFrame& frame, const RawFrame& raw,
                                   std::optional<Observation>& observation,
                                   std::optional<LatestFrame>& latest) {
  if (!observation) {
    const auto solution = SolutionFor(context_, frame, raw);
    if (!solution.ok()) return Failure(frame.info, solution.status());
    observation.emplace(context_, *solution, frame.info, PlacedObjects(recipe(), notes()));
    // The earlier frames, and the standard, are reduced in idle time.
    if (index > 0 || !ChooseSlitCalibration(masters().groups(), frame.info, recipe()).standards.empty())
      RequestRefinement();
    // Frames that are not kept are never refined, so the standard cannot wait.
    if (!frame.load) {
      for (CoroutineJob star = FindStandardStar(context_, *observation, nullptr); star.Resume();) continue;
    }
  }
  absl::StatusOr<PreparedFrame> prepared = PrepareFrame(context_, *observation->solution, raw);
  if (!prepared.ok()) return Failure(frame.info, prepared.status());
  const bool nodded = observation->options.nodded;
  if (nodded) prepared->exposure.beam = observation->beams.Of(frame.info);

  const extraction::FrameReport report = observation->stack.Add(prepared->exposure);
  FrameResult result = observation->Count(*prepared, report, nodded && report.partner < 0);
  if (report.partner >= 0) ++observation->totals.paired;  // the partner, which was counted while it waited
  // A frame that was of no use alone has gone in with its partner.
  if (observation->stack.frames() != observation->totals.frames) RequestRefinement();
  if (const auto objects = observation->Objects(); report.used && !objects.empty())
    result.figures.emplace(figure::kSnr, objects[0]->snr);
  prepared->exposure = {};
  if (report.used) latest = {index, *std::move(prepared), observation->stack.LatestFrame()};
  return result;
}

FrameResult SpectraEngine::Reduce(const StoredFrame& frame, const RawFrame& raw) {
  image_.reset();
  return AddLive(stored().size(), frame, raw, live_, latest_);
}

std::vector<StoredFrame> SpectraEngine::FramesToReduce() const {
  std::vector<StoredFrame> wanted;
  for (std::size_t k = 0; k < stored().size(); ++k) {
    if (!frames()[k].excluded) wanted.push_back(stored()[k]);
  }
  std::ranges::sort(wanted, IsEarlier);
  return wanted;
}

CoroutineJob SpectraEngine::RunWithStandard(Finisher& finisher) {
  CoroutineJob job = finisher.Run();
  while (job.Resume()) co_yield {};
  if (!job.status().ok() || !finisher.observation()) co_return job.status();
  Observation& observation = *finisher.observation();
  if (!observation.placed.empty() &&
      std::ranges::min_element(stored(), IsEarlier)->id != finisher.frames().front().id) {
    observation.warnings.push_back(
        fmt::format("the first frame is excluded, so the placed objects' positions are taken in {}, where a "
                    "nod or a drift may have moved them",
                    observation.first.name));
  }
  for (CoroutineJob star = FindStandardStar(context_, observation, &finisher); star.Resume();) co_yield {};
  co_return absl::OkStatus();
}

std::vector<FrameResult> SpectraEngine::ResultsOf(Finisher& finisher, std::size_t count) const {
  std::vector<FrameResult> results;
  for (std::size_t k = 0; k < count; ++k) results.push_back(Unreduced(k));
  for (std::size_t k = 0; k < finisher.frames().size(); ++k) {
    const std::string& id = finisher.frames()[k].id;
    (results[IndexOf(id)] = finisher.results()[k]).id = id;
  }
  return results;
}

CoroutineJob SpectraEngine::Rebuild() {
  const std::size_t count = stored().size();
  std::optional<LatestFrame> latest;
  Finisher::Options options{.placed = PlacedObjects(recipe(), notes())};
  const std::vector<StoredFrame> wanted = FramesToReduce();
  options.on_frame = [&](std::size_t frame, const PreparedFrame& prepared,
                         const extraction::Spectrum2d& image) {
    if (const std::size_t index = IndexOf(wanted[frame].id); !latest || index > latest->index) {
      latest = {index, prepared, image};
      latest->frame.exposure = {};
    }
    return absl::OkStatus();
  };
  Finisher finisher(context_, wanted, options);
  CoroutineJob job = RunWithStandard(finisher);
  while (job.Resume()) co_yield {};
  if (!job.status().ok()) co_return job.status();

  // The frames that came meanwhile go in the live way.
  std::vector<FrameResult> results = ResultsOf(finisher, count);
  for (std::size_t k = count; k < stored().size(); ++k) {
    const StoredFrame& frame = stored()[k];
    if (!frame.load) co_return absl::OkStatus();
    results.push_back(Unreduced(k));
    if (results[k].excluded) continue;
    const auto raw = frame.load();
    results[k] = raw.ok() ? AddLive(k, frame, **raw, finisher.observation(), latest)
                          : Failure(frame.info, raw.status());
    results[k].id = frame.id;
    co_yield {};
  }
  SetResults(std::move(results));
  live_ = std::move(finisher.observation()), latest_ = std::move(latest), image_.reset();
  co_return absl::OkStatus();
}

CoroutineJob SpectraEngine::Compute(ReducedFrameSink on_reduced_frame, Finished& finished) {
  std::vector<StoredFrame> all = stored();
  const std::vector<StoredFrame> wanted = FramesToReduce();
  std::optional<Finisher> finisher;
  Finisher::Options options{.placed = PlacedObjects(recipe(), notes()), .finds_hidden_nod = true};
  if (on_reduced_frame) {
    options.on_frame = [&](std::size_t k, const PreparedFrame& prepared,
                           const extraction::Spectrum2d& image) {
      return on_reduced_frame(
          {.id = wanted[k].id, .status = FrameStatus::kStacked},
          FrameProduct(context_, *finisher->observation()->solution, wanted[k].info, prepared, image));
    };
  }
  CoroutineJob job = RunWithStandard(finisher.emplace(context_, wanted, options));
  while (job.Resume()) co_yield {};
  if (!job.status().ok()) co_return job.status();

  const std::vector<FrameResult> results = ResultsOf(*finisher, all.size());
  std::ranges::sort(all, IsEarlier);
  for (const StoredFrame& frame : all) finished.frames.push_back(results[IndexOf(frame.id)]);
  if (const std::optional<Observation>& observation = finisher->observation()) {
    finished.summary = observation->Summary();
    if (finished.summary.frames > 0)
      MakeFinishedProducts({context_, *observation, all, finished.frames}, finished);
  }
  co_return absl::OkStatus();
}

void SpectraEngine::Clear() {
  live_.reset(), latest_.reset(), image_.reset();
}

bool SpectraEngine::OutdatedByNotes(const Notes& before) const {
  return PlacedObjects(recipe(), before) != PlacedObjects(recipe(), notes());
}

StackSummary SpectraEngine::summary() const {
  return live_ ? live_->Summary() : StackSummary();
}

absl::StatusOr<Product> SpectraEngine::MakeLiveProduct(std::string_view name) {
  if (!live_) return absl::FailedPreconditionError("no frame has been stacked yet");
  // An object that has just been placed is shown at once, though refinement will do it better.
  if (std::vector<PlacedObject> placed = PlacedObjects(recipe(), notes()); placed != live_->placed) {
    live_->stack.Place(AperturesOf(placed, live_->solution->orientation));
    live_->placed = std::move(placed);
  }
  const ProductSource source{context_, *live_, stored(), frames()};
  StackSummary so_far = live_->Summary();
  if (name == kImageProduct) return ImageProduct(source, so_far);
  Product product = SpectrumProduct(source, so_far);
  product.extensions.emplace_back(SlitTable(*live_->solution));
  return product;
}

absl::StatusOr<Product> SpectraEngine::MakeLatestFrame() {
  if (!live_ || !latest_) return absl::FailedPreconditionError("no frame has been reduced yet");
  return FrameProduct(context_, *live_->solution, stored()[latest_->index].info, latest_->frame,
                      latest_->image);
}

Rect SpectraEngine::Bounds(std::string_view layer) const {
  const bool drawn = IsOfLatestFrame(layer) ? latest_.has_value() : kind().FindLayer(layer).ok();
  return live_ && drawn ? live_->Bounds() : Rect();
}

absl::StatusOr<Image<float>> SpectraEngine::SampleLayer(std::string_view layer, Rect region, int bin) {
  if (!live_ || (IsOfLatestFrame(layer) && !latest_))
    return absl::FailedPreconditionError("that layer has no pixels yet");
  if (!IsOfLatestFrame(layer) && !image_) image_ = live_->stack.Image();
  const extraction::Spectrum2d& image = IsOfLatestFrame(layer) ? latest_->image : *image_;
  Bin op{.scale = 1};
  if (layer == layer_name::kFlags || layer == layer_name::kFrameFlags) {
    op.flags = image.flags;
  } else {
    op.values = layer == layer_name::kVariance ? image.variance : image.science;
  }
  region.y -= live_->Bounds().y;
  return Fetch(backend(), RunBin(backend(), op, image.science.size, region, bin));
}

}  // namespace nightjar::spectra
