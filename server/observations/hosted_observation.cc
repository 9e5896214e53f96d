// Work on the engine, and finishing. The products are in hosted_products.cc.
#include "server/observations/hosted_observation.h"

#include <deque>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "pipeline/base/status.h"
#include "server/base/channel.h"
#include "server/base/log.h"

namespace nightjar {
namespace {

// Reduced frames that may wait to be sent before finishing pauses.
constexpr int kMostUnsent = 2;

}  // namespace

absl::Status CheckWanted(const Abandoned& abandoned) {
  return abandoned && abandoned() ? absl::CancelledError("nobody is waiting for it") : absl::OkStatus();
}

HostedObservation::HostedObservation(Context& context, ObservationRecord record)
    : context_(context), history_(std::make_shared<ObservationHistory>(context, std::move(record))) {}

std::shared_ptr<LiveEngine> HostedObservation::engine() const {
  std::lock_guard lock(mutex_);
  return engine_;
}

absl::StatusOr<std::shared_ptr<LiveEngine>> HostedObservation::BegunEngine() const {
  if (auto begun = engine()) return begun;
  return absl::FailedPreconditionError(fmt::format("observation {} has no frames to work with", id()));
}

void HostedObservation::Begin(const FrameRecord& first, const FrameInfo& info, const Recipe& recipe,
                              std::shared_ptr<Calibrations> calibrations) {
  history_->Begin(first, info, recipe, calibrations->worker().device().name());
  std::lock_guard lock(mutex_);
  engine_ = std::make_shared<LiveEngine>(context_, history_, std::move(calibrations));
}

void HostedObservation::NoteWatched() {
  if (const auto begun = engine()) begun->NoteWatched();
}

absl::Status HostedObservation::Run(const std::function<absl::Status(Observation&)>& work) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  return live->worker().Call([&] {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto engine, live->Engine());
    NIGHTJAR_RETURN_IF_ERROR(work(*engine));
    live->Publish();
    return absl::OkStatus();
  });
}

absl::Status HostedObservation::Drive(const std::function<std::unique_ptr<Job>(Observation&)>& make,
                                      const std::function<absl::Status()>& attend,
                                      std::function<bool()> ready) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  struct Underway {
    std::shared_ptr<Observation> engine;
    std::unique_ptr<Job> job;  // goes first
  };
  auto slice = [&, underway = std::make_shared<Underway>()]() -> absl::StatusOr<bool> {
    NIGHTJAR_RETURN_IF_ERROR(history_->CheckPresent());
    if (!underway->job) {
      NIGHTJAR_ASSIGN_OR_RETURN(underway->engine, live->Engine());
      underway->job = make(*underway->engine);
    }
    NIGHTJAR_ASSIGN_OR_RETURN(const bool done, underway->job->Advance());
    if (done) live->Publish();
    return done;
  };
  return live->worker().Run({std::move(slice), std::move(ready)}, attend);
}

absl::Status HostedObservation::RunJob(const std::function<std::unique_ptr<Job>(Observation&)>& make,
                                       const Abandoned& abandoned) {
  return Drive(make, [&] { return CheckWanted(abandoned); });
}

absl::Status HostedObservation::WithLiveStack(const std::function<absl::Status(Observation&)>& work,
                                              const Abandoned& abandoned) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  live->NoteWatched();
  const auto slice = [&]() -> absl::StatusOr<bool> {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto engine, live->Engine());
    if (engine->Bounds(Layer::kStack).empty() && engine->refinement() == Observation::Refinement::kDue) {
      NIGHTJAR_RETURN_IF_ERROR(live->DoIdleSlice());
      return false;
    }
    NIGHTJAR_RETURN_IF_ERROR(work(*engine));
    return true;
  };
  return live->worker().Run({slice}, [&] { return CheckWanted(abandoned); });
}

absl::Status HostedObservation::Exclude(const std::string& frame_id, bool excluded) {
  if (frame_id.empty()) return BadInput("no frame was named");
  NIGHTJAR_ASSIGN_OR_RETURN(const auto frame, history_->FindFrame(frame_id));
  std::future<absl::Status> stored;
  NIGHTJAR_RETURN_IF_ERROR(Run([&](Observation& observation) {
    if (!engine()->unreadable().contains(frame_id)) {
      NIGHTJAR_RETURN_IF_ERROR(observation.Exclude(frame_id, excluded));
    }
    stored = history_->SetExcluded(frame_id, excluded);
    return absl::OkStatus();
  }));
  Log(LogLevel::kInfo, frame->record.log_fields(), "observation {}: frame {} is {}", id(), frame_id,
      excluded ? "excluded" : "restored");
  return stored.get();
}

absl::StatusOr<HostedObservation::Computed> HostedObservation::ComputeStack(const FinishSinks& sinks,
                                                                            bool* sent_any) {
  Computed computed;
  std::map<std::string, FrameResult> unreadable;
  Channel<std::pair<std::string, Product>> reduced;
  std::atomic<int> unsent = 0;

  FinishOptions options;
  options.on_stack = [&](nightjar::FinishedStack stack) { computed.stack = std::move(stack); };
  std::function<bool()> ready;
  if (sinks.reduced_frame) {
    options.on_reduced_frame = [&](const FrameResult& result, Product product) {
      ++unsent;
      reduced.Push({result.id, std::move(product)});
      return absl::OkStatus();
    };
    ready = [&] { return unsent < kMostUnsent; };
  }
  const auto make = [&](Observation& observation) {
    computed.mark = history_->mark();
    unreadable = engine()->unreadable();
    return observation.Finish(options);
  };
  const auto attend = [&] {
    std::deque<std::pair<std::string, Product>> batch;
    reduced.Take(&batch, std::chrono::milliseconds(0));
    for (; !batch.empty(); batch.pop_front()) {
      *sent_any = true;
      const ProductFile file = EncodeFrame(Stamped(""), batch.front().first, batch.front().second);
      --unsent;
      engine()->worker().Wake();
      NIGHTJAR_RETURN_IF_ERROR(sinks.reduced_frame(file));
    }
    return CheckWanted(sinks.abandoned);
  };
  NIGHTJAR_RETURN_IF_ERROR(Drive(make, attend, ready));

  for (const auto& [frame_id, result] : unreadable) {
    computed.stack.frames.push_back(result);
    computed.stack.summary.warnings.push_back("a frame is left out: " + result.reason);
    computed.stack.product.history.push_back(computed.stack.summary.warnings.back());
  }
  return computed;
}

absl::StatusOr<FinishReport> HostedObservation::KeepStack(Computed computed, const FinishSinks& sinks) {
  FinishRecord finish = {.revision = history_->NextRevision(), .summary = computed.stack.summary};
  if (computed.stack.product.science.empty()) {
    return history_->CommitFinish(computed.mark, finish, computed.stack.frames);
  }
  ProductFile file = Stamped(".fits");
  file.bytes = EncodeStack(std::move(computed.stack.product));
  file.revision = finish.revision;
  file.stacked_frames = finish.summary.frames;
  finish.file = fmt::format("{}_{}_r{}.fits", history_->record().name, id(), finish.revision);

  // A batch takes its stack with it, and after a restart the spool would give the same one again.
  const bool for_batch =
      sinks.stack && !history_->record().workspace.empty() && history_->all_loadable() && !history_->finish();
  finish.durable = !(for_batch && context_.storage->HoldStack(finish.file, file.bytes));

  // The disk and the client take the stack at the same time.
  auto kept = std::async(std::launch::async, [&]() -> absl::StatusOr<FinishReport> {
    if (finish.durable) NIGHTJAR_RETURN_IF_ERROR(context_.storage->SaveStack(finish.file, file.bytes));
    absl::StatusOr<FinishReport> report =
        history_->CommitFinish(computed.mark, finish, computed.stack.frames);
    if (!report.ok()) context_.storage->RemoveStack(finish.file);
    return report;
  });
  const absl::Status sent = sinks.stack ? sinks.stack(file) : absl::OkStatus();
  absl::StatusOr<FinishReport> report = kept.get();
  NIGHTJAR_RETURN_IF_ERROR(sent);
  return report;
}

absl::StatusOr<FinishReport> HostedObservation::Finish(const FinishSinks& sinks) {
  const Budget::Loan turn = one_finishing_.Borrow(1, [&] { return !CheckWanted(sinks.abandoned).ok(); });
  if (!turn) return absl::CancelledError("nobody is waiting for it");
  const std::shared_ptr<LiveEngine> live = engine();

  // Nothing could change the stack of frames that were not kept, and the live one may have gone.
  if (history_->finished() && (!live || !history_->all_loadable())) {
    if (sinks.stack && View().has_finished_stack) {
      NIGHTJAR_ASSIGN_OR_RETURN(const ProductFile file, FinishedStack());
      NIGHTJAR_RETURN_IF_ERROR(sinks.stack(file));
    }
    return FinishReport{View(), Frames(0, SIZE_MAX)};
  }
  if (!live) return KeepStack({.mark = history_->mark()}, sinks);

  const Clock::time_point began = Clock::now();
  live->finishing = true;
  history_->SetFinishing(true);
  const absl::Cleanup done = [&] {
    history_->SetFinishing(false);
    live->finishing = false;
  };
  bool sent_any = false;
  absl::StatusOr<Computed> computed = ComputeStack(sinks, &sent_any);
  // The worker has made room in the meantime.
  if (absl::IsResourceExhausted(computed.status()) && !sent_any) computed = ComputeStack(sinks, &sent_any);
  absl::StatusOr<FinishReport> report =
      computed.ok() ? KeepStack(*std::move(computed), sinks) : computed.status();
  if (!report.ok()) {
    // These two mean that the client has left, or has removed the observation.
    if (!absl::IsCancelled(report.status()) && !absl::IsNotFound(report.status()))
      context_.metrics.CountFailedFinishing();
    return report;
  }
  context_.metrics.ObserveFinishing(SecondsBetween(began));
  const ObservationView& view = report->observation;
  Log(LogLevel::kInfo,
      {.detector = view.detector, .observation = view.id, .workspace = view.workspace, .device = view.device},
      "observation {} ({}) finished: {} of {} frames stacked, in {:.3f} s", id(), view.name,
      view.stack.frames, report->frames.size(), SecondsBetween(began));
  return report;
}

}  // namespace nightjar
