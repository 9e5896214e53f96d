// How the engine finishes: a stack for each field, and what is measured on it.
#include <algorithm>

#include "pipeline/imaging/differencing.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/further_fields.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/imaging/known_positions.h"
#include "pipeline/imaging/light_curves.h"
#include "pipeline/photometry/calibrated_header.h"

namespace nightjar {
namespace {

// With what the observer has said of the pointing and the zero point.
Product Annotated(Product frame, const FrameResult& result, Finisher& finisher, const Notes& notes) {
  LendKnownPositions(notes, finisher.stack(), finisher.to_observation(), result.registration, frame);
  photometry::WriteZeroPoint(notes, frame);
  return frame;
}

std::vector<SweptFrame> HandedOn(Finisher& finisher) {
  std::vector<SweptFrame> records;
  for (const std::size_t k : finisher.handed_on()) {
    const StoredFrame& frame = finisher.records()[k].stored;
    records.push_back({frame, {.id = frame.id}});
  }
  return records;
}

}  // namespace

std::shared_ptr<Finisher> ImagingEngine::Settled() {
  const auto stands = [&](const SweptFrame& record) {
    return record.result.excluded == frames()[IndexOf(record.stored.id)].excluded;
  };
  // A frame that was missed may be read at the next try.
  if (settled_ &&
      (settled_->has_missed_frames() || settled_masters_ != masters().revision() ||
       settled_->records().size() != stored().size() || !std::ranges::all_of(settled_->records(), stands)))
    settled_.reset();
  return settled_;
}

void ImagingEngine::Settle(std::shared_ptr<Finisher> finisher, std::uint64_t masters_revision) {
  if (Settled() || !finisher->is_on_own_pixels()) return;
  settled_ = std::move(finisher), settled_masters_ = masters_revision;
  Settled();  // frames may have come meanwhile
}

CoroutineJob ImagingEngine::StackField(ReducedFrameSink on_reduced_frame, bool main, bool may_hand_on,
                                       std::optional<GridRequest> grid, std::vector<SweptFrame> records,
                                       std::shared_ptr<Finisher>& finisher) {
  if (main && !grid && !on_reduced_frame && (finisher = Settled())) co_return absl::OkStatus();
  if (main) Unsettle();  // for its memory
  const std::uint64_t masters_revision = masters().revision();
  Finisher::Options options{.on_own_pixels = true, .hands_on = may_hand_on, .grid = grid};
  if (main) options.known_place = [this](const std::string& id) { return PlaceOf(id); };
  if (on_reduced_frame) {
    options.on_reduced_frame = [&](const FrameResult& result, Product frame) {
      return on_reduced_frame(result,
                              Annotated(std::move(frame), result, *finisher, main ? notes() : Notes()));
    };
  }
  finisher = std::make_shared<Finisher>(context_, std::move(records), options);
  CoroutineJob job = finisher->Run();
  while (job.Resume()) co_yield {};
  if (job.status().ok() && main && !grid) Settle(finisher, masters_revision);
  co_return job.status();
}

CoroutineJob ImagingEngine::MeasureField(Finisher& finisher, bool main, Finished& finished) {
  const Notes none;
  const Notes& field_notes = main ? notes() : none;
  std::vector<FrameResult> results;
  std::vector<std::string> names;
  for (const SweptFrame& record : finisher.records()) {
    if (main && record.stacked() && !PlaceOf(record.stored.id))
      SetPlace(record.stored.id, finisher.to_observation().After(record.result.registration.to_stack));
    names.push_back(record.stored.info.name), results.push_back(record.result);
  }
  const checks::Evidence evidence = finisher.evidence();
  finished = MeasureStack(finisher.stack(), std::move(results), names, finisher.to_observation(), field_notes,
                          &evidence, catalog());
  for (const Keyword& keyword : finisher.grid_keywords()) finished.products.front().Set(keyword);
  Changes changes;
  for (CoroutineJob more = SubtractTemplate(finisher.context(), finisher.stack(), finisher.records(),
                                            field_notes, finished, changes);
       more.Resume();)
    co_yield {};
  if (main && !changes.template_name.empty()) search_.Settle(changes, finished);
  if (main) search_.WithdrawIfAllExcluded();
  for (CoroutineJob more = AddLightCurves(finisher, main, field_notes, finished); more.Resume();) co_yield {};
  co_return absl::OkStatus();
}

CoroutineJob ImagingEngine::Compute(ReducedFrameSink on_reduced_frame, Finished& finished) {
  const std::shared_ptr<Finisher> settled = on_reduced_frame ? nullptr : Settled();
  for (bool first = true;; first = false) {
    CoroutineJob job = ComputeFields(std::nullopt, on_reduced_frame, finished);
    while (job.Resume()) co_yield {};
    // Light curves and candidates read the frames again, and one may have decayed since it was settled.
    if (!first || !job.status().ok() || !settled || !settled->has_missed_frames()) co_return job.status();
  }
}

CoroutineJob ImagingEngine::ComputeOnGrid(GridRequest grid, ReducedFrameSink on_reduced_frame,
                                          Finished& finished) {
  return ComputeFields(std::move(grid), std::move(on_reduced_frame), finished);
}

CoroutineJob ImagingEngine::ComputeFields(std::optional<GridRequest> grid, ReducedFrameSink on_reduced_frame,
                                          Finished& finished) {
  const std::size_t most = FurtherStackTypes().size();
  std::vector<SweptFrame> records = UnreducedRecords();
  for (std::size_t field = 0; field == 0 || !records.empty(); ++field) {
    const bool main = field == 0;
    const std::string target = main ? "" : records.front().stored.info.target;
    std::shared_ptr<Finisher> finisher;
    CoroutineJob job = StackField(on_reduced_frame, main, field < most, grid, std::move(records), finisher);
    while (job.Resume()) co_yield {};
    if (!job.status().ok()) co_return job.status();
    records = HandedOn(*finisher);
    Finished further;
    for (CoroutineJob more = MeasureField(*finisher, main, main ? finished : further); more.Resume();)
      co_yield {};
    if (!main) AddFurtherStack(std::move(further), target, finished);
    if (grid) grid = GridRequest{{grid->grid.wcs}};  // its bounds and placement were of the main field
  }
  for (FrameResult& frame : finished.frames) {
    if (frame.reason == kOfAnotherField)
      frame.reason = "it shows another field, which got no stack here: reduce its frames apart";
  }
  co_return absl::OkStatus();
}

CoroutineJob ImagingEngine::ComputeFrame(std::string id, std::optional<Product>& found) {
  // Without a deep model, one pass gives the frame anyway.
  std::vector<SweptFrame> records = NeedsDeepModel(recipe()) ? UnreducedRecords() : std::vector<SweptFrame>();
  for (std::size_t field = 0; !records.empty(); ++field) {
    std::shared_ptr<Finisher> finisher;
    for (CoroutineJob job = StackField(nullptr, field == 0, field < FurtherStackTypes().size(), std::nullopt,
                                       std::exchange(records, {}), finisher);
         job.Resume();)
      co_yield {};
    const auto own =
        std::ranges::find(finisher->records(), id, [](const SweptFrame& record) { return record.stored.id; });
    if (own == finisher->records().end()) co_return absl::OkStatus();
    const auto index = static_cast<std::size_t>(own - finisher->records().begin());
    if (std::ranges::binary_search(finisher->handed_on(), index)) {
      records = HandedOn(*finisher);
    } else if (finisher->can_reduce_again()) {
      const bool was_whole = !finisher->has_missed_frames();
      const ReducedFrameSink take = [&](const FrameResult& result, Product frame) {
        found = Annotated(std::move(frame), result, *finisher, field == 0 ? notes() : Notes());
        return absl::OkStatus();
      };
      for (CoroutineJob job = finisher->ReduceAgain(index, take); job.Resume();) co_yield {};
      if (!was_whole || !finisher->has_missed_frames()) co_return absl::OkStatus();
      found.reset();  // a frame has decayed since, which changes the others
    }
  }
  CoroutineJob job = Engine::ComputeFrame(id, found);
  while (job.Resume()) co_yield {};
  co_return job.status();
}

}  // namespace nightjar
