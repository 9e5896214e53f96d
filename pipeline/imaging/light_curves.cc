#include "pipeline/imaging/light_curves.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "pipeline/curves/curve_tables.h"
#include "pipeline/curves/tracker.h"
#include "pipeline/imaging/further_fields.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/stacking/product_header.h"
#include "pipeline/steps/sharp_stars.h"

namespace nightjar {
namespace {

// A frame that the stack rejected, as for trailing, still has a row.
bool HasCurvePoints(const FrameResult& result) {
  return result.status == FrameStatus::kStacked ||
         (result.status == FrameStatus::kRejected && !result.excluded && result.reason != kOfAnotherField);
}

// The records before `first` serve only as sky.
CoroutineJob TrackThrough(ChainContext context, std::vector<SweptFrame> records, std::size_t first,
                          curves::Tracker& tracker) {
  const auto stacked = std::ranges::find_if(records, &SweptFrame::stacked);
  if (stacked == records.end()) co_return absl::OkStatus();
  Sweep::Options options{.first = first};
  options.pass.inspect = [&](Reduction& frame, SweptFrame& record) {
    if (HasCurvePoints(record.result)) tracker.Add(context.backend, frame, record.result);
  };
  const Size size{stacked->stored.info.width, stacked->stored.info.height};
  Sweep sweep(context, records, size, options);
  while (!sweep.done()) {
    sweep.Next();
    co_yield {};
  }
  co_return absl::OkStatus();
}

// The arithmetic needs no device, so it has a thread of its own while the worker goes on with frames.
CoroutineJob Tabulate(curves::Photometry photometry, StackSummary stack, curves::StackSky sky,
                      curves::CurveTables& tables) {
  const auto make = [&](const std::stop_token& stop) {
    return curves::MakeCurveTables(photometry, stack, sky, stop);
  };
  std::packaged_task<curves::CurveTables(const std::stop_token&)> task(make);
  std::future<curves::CurveTables> made = task.get_future();
  const std::jthread thread(std::move(task));
  while (made.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) co_yield {};
  tables = made.get();
  co_return absl::OkStatus();
}

Product CurveProductOf(curves::CurveTables tables, const Recipe& recipe, const FrameInfo& frame) {
  tables.product.name = LightCurveType().name;
  tables.product.keywords = CommonKeywords(recipe, frame, {});
  std::erase_if(tables.product.keywords,
                [](const Keyword& keyword) { return keyword.name == "BUNIT" || keyword.name == "MAGZERO"; });
  tables.product.history = History(recipe, {}, tables.warnings);
  return std::move(tables.product);
}

}  // namespace

ProductType LightCurveType() {
  return {"light_curves", "light_curves", curves::AreWanted};
}

std::string LightCurvesOf(std::string_view stack) {
  return fmt::format("{}{}", LightCurveType().name, stack.substr(stack.find('_')));
}

std::vector<ProductType> WithLightCurveTypes(std::vector<ProductType> stacks) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const ProductType& stack : FurtherStackTypes()) all.push_back(LightCurvesOf(stack.name));
    return all;
  }();
  for (const std::string& name : names) stacks.push_back({name, LightCurveType().collection});
  return stacks;
}

CoroutineJob AddLightCurves(Finisher& finisher, bool main, const Notes& notes, Finished& finished) {
  const Recipe& recipe = finisher.context().recipe;
  const bool wanted = main ? curves::AreWanted(recipe, notes) : recipe.curve_stars == CurveChoice::kAll;
  if (!wanted || finished.products.empty()) co_return absl::OkStatus();
  StackSummary& summary = finished.summary;
  const curves::Request of_further_field{.every_star = true, .aperture = recipe.curve_aperture};
  curves::Tracker tracker(main ? curves::RequestOf(recipe, notes, summary) : of_further_field);
  tracker.Begin(finisher.stack(), summary, finished.frames);

  std::vector<SweptFrame> records = finisher.records();
  for (std::size_t k = 0; k < records.size(); ++k) records[k].result = finished.frames[k];
  for (const std::size_t k : finisher.handed_on()) records[k].result.excluded = true;
  const FrameInfo first = std::ranges::find_if(records, &SweptFrame::stacked)->stored.info;
  for (CoroutineJob job = TrackThrough(finisher.context(), std::move(records), 0, tracker); job.Resume();)
    co_yield {};

  curves::CurveTables tables;
  curves::StackSky sky{curves::SkyOf(notes, summary)};
  if (const auto& distortion = finished.products.front().distortion) {
    Point& origin = sky.distortion.emplace(*distortion).origin;  // from the product's pixels
    origin = {origin.x + summary.bounds.x, origin.y + summary.bounds.y};
  }
  for (CoroutineJob job = Tabulate(tracker.photometry(), summary, sky, tables); job.Resume();) co_yield {};
  summary.warnings.insert(summary.warnings.end(), tables.warnings.begin(), tables.warnings.end());
  finished.products.push_back(CurveProductOf(std::move(tables), recipe, first));
  co_return absl::OkStatus();
}

// Refinement moves the frames and deepens the stack, so the tracker then begins again. Frames that were not
// kept can be seen only while they are the latest.
CoroutineJob ImagingEngine::Track(curves::Tracker& tracker) {
  if (!ready() || adrift_) co_return absl::FailedPreconditionError("there is no live stack yet");
  const std::size_t count = stored().size();
  if (!tracker.progress || (tracker.progress->generation != generation() && all_kept()))
    tracker.Begin(live_->stack(), summary(), frames()), tracker.progress = {generation(), 0};
  if (!all_kept()) tracker.KeepUp(live_->stack(), summary(), frames());
  // Until this job has ended, what the tracker has seen is unknown.
  const curves::Tracker::Progress from = *std::exchange(tracker.progress, std::nullopt);
  if (latest_ && (!all_kept() || (from.frames == latest_index_ && latest_index_ + 1 == count))) {
    const FrameResult& result = frames()[latest_index_];
    if (latest_index_ >= from.frames && HasCurvePoints(result)) tracker.Add(backend(), *latest_, result);
  } else if (all_kept() && from.frames < count) {
    CoroutineJob job = TrackThrough(live_->context(), ReducedRecords(), from.frames, tracker);
    while (job.Resume()) co_yield {};
  }
  tracker.progress = {from.generation, count};
  co_return absl::OkStatus();
}

std::shared_ptr<curves::Tracker> ImagingEngine::OwnTracker() {
  curves::Request request = curves::RequestOf(recipe(), notes(), summary());
  if (tracker_ && tracker_->request().IsLike(request)) return tracker_;
  if (tracker_ && !all_kept()) {
    tracker_->ChangeRequest(std::move(request));
  } else {
    tracker_ = std::make_shared<curves::Tracker>(std::move(request));
  }
  return tracker_;
}

void ImagingEngine::TrackUnkeptFrame() {
  if (!curves::AreWanted(recipe(), notes()) || !ready()) return;
  const std::shared_ptr<curves::Tracker> tracker = OwnTracker();
  for (CoroutineJob job = Track(*tracker); job.Resume();) {
  }
}

CoroutineJob ImagingEngine::Prepare(std::string product) {
  if (product != LightCurveType().name) co_return absl::OkStatus();
  const std::shared_ptr<curves::Tracker> tracker = OwnTracker();
  CoroutineJob tracking = Track(*tracker);
  while (tracking.Resume()) co_yield {};
  if (!tracking.status().ok()) co_return tracking.status();
  curves::CurveTables tables;
  const StackSummary stack = summary();
  const auto missed =
      std::ranges::count_if(frames(), HasCurvePoints) - std::ssize(tracker->photometry().frames);
  const curves::StackSky sky{curves::SkyOf(notes(), stack)};
  for (CoroutineJob job = Tabulate(tracker->photometry(), stack, sky, tables); job.Resume();) co_yield {};
  if (missed > 0 && !all_kept())
    tables.warnings.push_back(fmt::format(
        "the light curves lack {} frames, which came before they were wanted and were not kept", missed));
  prepared_curves_ = CurveProductOf(std::move(tables), recipe(), stored().front().info);
  co_return absl::OkStatus();
}

absl::StatusOr<Product> ImagingEngine::MakeLiveCurves() {
  if (!prepared_curves_) {
    CoroutineJob job = Prepare(std::string(LightCurveType().name));
    while (job.Resume()) {
    }
    if (!job.status().ok()) return job.status();
  }
  return *std::exchange(prepared_curves_, std::nullopt);
}

}  // namespace nightjar
