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
  // A frame that failed may be read at the next try.
  const auto stands = [&](const SweptFrame& record) {
    return record.result.status != FrameStatus::kFailed &&
           record.result.excluded == frames()[IndexOf(record.stored.id)].excluded;
  };
  if (settled_ &&
      (settled_masters_ != masters().revision() || settled_->records().size() != stored().size() ||
       !std::ranges::all_of(settled_->records(), stands)))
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
  for (CoroutineJob more = AddLightCurves(finisher, main, field_notes, finished); more.Resume();) co_yield {};
  co_return absl::OkStatus();
}

CoroutineJob ImagingEngine::Compute(ReducedFrameSink on_reduced_frame, Finished& finished) {
  return ComputeFields(std::nullopt, std::move(on_reduced_frame), finished);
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
  std::shared_ptr<Finisher> finisher;
  for (CoroutineJob job = StackField(nullptr, true, true, std::nullopt, UnreducedRecords(), finisher);
       job.Resume();)
    co_yield {};
  const std::vector<SweptFrame>& records = finisher->records();
  const std::size_t index =
      std::ranges::find(records, id, [](const SweptFrame& record) { return record.stored.id; }) -
      records.begin();
  if (index == records.size()) co_return absl::OkStatus();
  const ReducedFrameSink take = [&](const FrameResult& result, Product frame) {
    found = Annotated(std::move(frame), result, *finisher, notes());
    return absl::OkStatus();
  };
  const bool alone =
      finisher->can_reduce_again() && !std::ranges::binary_search(finisher->handed_on(), index);
  CoroutineJob job = alone ? finisher->ReduceAgain(index, take) : Engine::ComputeFrame(id, found);
  while (job.Resume()) co_yield {};
  co_return job.status();
}

}  // namespace nightjar
