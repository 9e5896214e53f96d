// What is read of an observation's history.
#include <algorithm>

#include "pipeline/photometry/field_calibration.h"
#include "server/observations/history.h"
#include "server/observations/nights.h"

namespace nightjar {

// `view_` has only the one that was typed in.
ZeroPoint ObservationHistory::CurrentZeroPoint() const {
  if (std::isfinite(view_.zero_point)) return {view_.zero_point};
  const ZeroPoint& measured = (IsFinished() ? finish_->summary : view_.live).zero_point;
  return measured.stars > 0 ? measured : ZeroPoint();
}

bool ObservationHistory::ProductsLackNotes() const {
  return finish_ && !finish_->products.empty() && finish_->notes_checksum != notes_checksum_;
}

StackSummary ObservationHistory::Annotated(StackSummary summary, bool finished) const {
  if (lost_coordinates_) summary.warnings.emplace_back(kLostCoordinates);
  const bool had_one = std::isfinite(std::exchange(summary.zero_point, CurrentZeroPoint()).magnitude);
  const double magnitude = photometry::MagnitudeOf(summary.depth, summary.zero_point.magnitude);
  bool rescaled = false;
  if (std::isfinite(magnitude) || (had_one && std::isfinite(summary.depth)))
    rescaled = !(std::abs(magnitude - std::exchange(summary.depth_magnitude, magnitude)) < 1e-6);
  if (!finished || !(rescaled || ProductsLackNotes())) return summary;
  summary.warnings.push_back(
      fmt::format("{}: {}",
                  rescaled ? "the finished stack's header lacks the latest zero point"
                           : "the finished products lack the latest marks, stars or slit objects",
                  all_loadable_ ? "finish it again" : "its frames were not kept, so that cannot be mended"));
  return summary;
}

FrameView ObservationHistory::MakeFrameView(const Row& row) const {
  FrameView view = ViewOf(row.frame->record, row.result, row.latency);
  view.kind = view_.kind, view.zero_point = CurrentZeroPoint().magnitude;
  return view;
}

ObservationView ObservationHistory::MakeView() const {
  ObservationView view = view_;
  view.id = id_;
  view.name = record_.name;
  view.workspace = record_.workspace;
  view.detector = record_.detector;
  view.target = record_.target;
  view.filter = record_.filter;
  view.recipe = record_.recipe;
  view.night = NightOf(record_);
  view.opened = record_.opened;
  view.updated = record_.updated;
  view.revision = revision_;
  view.frames = rows_.size();
  view.frames_by_status = rows_.by_status();
  // Nothing can bring a stack back without its frames, or without its kind.
  if (!all_loadable_ || !view.kind) view.refining = view.rebuilding = view.partial = false;
  if (!engine_problem_.empty()) view.live.warnings.push_back(engine_problem_);
  view.state = IsFinished() ? ObservationState::kFinished : ObservationState::kOpen;
  if (finishing_) view.state = ObservationState::kFinishing;
  view.stack = Annotated(IsFinished() ? finish_->summary : view.live, IsFinished());
  view.zero_point = view.stack.zero_point.magnitude;
  view.has_finished_products = finish_ && !finish_->products.empty();
  view.kind_name = record_.kind;
  if (IsFinished()) {
    for (const StoredProduct& product : finish_->products) view.products.push_back(product.name);
    view.further = finish_->further;
  } else if (view.kind) {
    for (const ProductType& product : view.kind->products) {
      if (!recipe_ || product.IsWanted(*recipe_, notes_)) view.products.emplace_back(product.name);
    }
  }
  view.finish_revision = finish_ ? finish_->revision : 0;
  return view;
}

Outcome ObservationHistory::MakeOutcome(const Row& row) const {
  const StackSummary& stack = IsFinished() ? finish_->summary : view_.live;
  return {.frame = MakeFrameView(row),
          .revision = revision_,
          .stacked_frames = stack.frames,
          .stack_bounds = stack.bounds};
}

ObservationRecord ObservationHistory::record() const {
  std::lock_guard lock(mutex_);
  return record_;
}

ObservationView ObservationHistory::View() const {
  std::lock_guard lock(mutex_);
  return MakeView();
}

std::vector<FrameView> ObservationHistory::Frames(std::size_t first, std::size_t most) const {
  std::vector<FrameView> frames;
  // The lock is taken for each, so that a long list does not hold the worker up.
  for (std::size_t place = first; frames.size() < most; ++place) {
    std::lock_guard lock(mutex_);
    if (place >= rows_.size()) break;
    frames.push_back(MakeFrameView(rows_.all()[place]));
  }
  return frames;
}

std::vector<std::shared_ptr<KeptFrame>> ObservationHistory::KeptFrames() const {
  std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<KeptFrame>> frames;
  for (const Row& row : rows_.all()) frames.push_back(row.frame);
  return frames;
}

absl::StatusOr<std::shared_ptr<KeptFrame>> ObservationHistory::FindFrame(const std::string& frame_id) const {
  std::lock_guard lock(mutex_);
  if (frame_id.empty() && rows_.size() > 0) return rows_.all().back().frame;
  if (const Row* row = rows_.Find(frame_id)) return row->frame;
  if (frame_id.empty())
    return absl::FailedPreconditionError(fmt::format("observation {} has no frames", id_));
  return absl::NotFoundError(fmt::format("observation {} has no frame '{}'", id_, frame_id));
}

Outcome ObservationHistory::OutcomeOf(const FrameRecord& frame) const {
  std::lock_guard lock(mutex_);
  if (const Row* row = rows_.Find(frame.id)) return MakeOutcome(*row);
  return Refusal(frame, absl::UnavailableError("the daemon is stopping"));
}

std::optional<Recipe> ObservationHistory::recipe() const {
  std::lock_guard lock(mutex_);
  return recipe_;
}

const Kind* ObservationHistory::kind() const {
  std::lock_guard lock(mutex_);
  return view_.kind;
}

std::optional<FinishRecord> ObservationHistory::finish() const {
  std::lock_guard lock(mutex_);
  return finish_;
}

bool ObservationHistory::finished() const {
  std::lock_guard lock(mutex_);
  return IsFinished();
}

bool ObservationHistory::closed() const {
  std::lock_guard lock(mutex_);
  return closed_;
}

bool ObservationHistory::all_loadable() const {
  std::lock_guard lock(mutex_);
  return all_loadable_;
}

double ObservationHistory::QuietSeconds() const {
  std::lock_guard lock(mutex_);
  return SecondsBetween(last_change_);
}

Notes ObservationHistory::notes() const {
  std::lock_guard lock(mutex_);
  return notes_;
}

std::shared_ptr<const TrackRecords> ObservationHistory::tracks() const {
  std::lock_guard lock(mutex_);
  return tracks_;
}

bool ObservationHistory::resident() const {
  std::lock_guard lock(mutex_);
  return resident_;
}

}  // namespace nightjar
