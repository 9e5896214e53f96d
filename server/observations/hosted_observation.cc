// Work on the engine, and finishing. The products are in hosted_products.cc.
#include "server/observations/hosted_observation.h"

#include <algorithm>
#include <deque>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "pipeline/base/status.h"
#include "pipeline/products/writer.h"
#include "server/base/channel.h"
#include "server/base/log.h"
#include "server/base/product_memory.h"
#include "server/observations/replacement.h"
#include "server/observations/stored_masters.h"
#include "server/storage/checksum.h"

namespace nightjar {
namespace {

// Reduced frames that may wait to be sent before finishing pauses.
constexpr int kMostUnsent = 2;

std::size_t CountWanted(const FinishSinks& sinks, std::size_t products) {
  return !sinks.product ? 0 : sinks.all_products ? products : std::min<std::size_t>(products, 1);
}

std::vector<std::uint64_t> ChecksumsOf(std::span<const ProductFile> files) {
  std::vector<std::uint64_t> checksums;
  for (const ProductFile& file : files) checksums.push_back(Checksum(file.bytes.bytes).Finish(""));
  return checksums;
}

}  // namespace

absl::Status CheckWanted(const Abandoned& abandoned) {
  return abandoned && abandoned() ? absl::CancelledError("nobody is waiting for it") : absl::OkStatus();
}

HostedObservation::HostedObservation(Context& context, ObservationRecord record)
    : context_(context), history_(std::make_shared<ObservationHistory>(context, std::move(record))) {}

std::shared_ptr<LiveEngine> HostedObservation::live() const {
  std::lock_guard lock(mutex_);
  return engine_;
}

absl::StatusOr<std::shared_ptr<LiveEngine>> HostedObservation::BegunEngine() const {
  if (auto begun = live()) return begun;
  return absl::FailedPreconditionError(fmt::format("observation {} has no frames to work with", id()));
}

void HostedObservation::Begin(const FrameRecord& first, const FrameInfo& info, const Kind& kind,
                              const Recipe& recipe, std::shared_ptr<Calibrations> calibrations) {
  history_->Begin(first, info, kind, recipe, calibrations->worker().device().name());
  std::lock_guard lock(mutex_);
  for (const ProductType& product : kind.products) live_products_[product.name];
  engine_ = std::make_shared<LiveEngine>(context_, history_, std::move(calibrations));
}

void HostedObservation::NoteWatched() {
  if (const auto begun = live()) begun->NoteWatched();
}

absl::Status HostedObservation::Run(const std::function<absl::Status(Engine&)>& work) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  return live->worker().Call([&] {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto engine, live->Get());
    NIGHTJAR_RETURN_IF_ERROR(work(*engine));
    live->Publish();
    return absl::OkStatus();
  });
}

absl::Status HostedObservation::Drive(const std::function<std::unique_ptr<Job>(Engine&)>& make,
                                      const std::function<absl::Status()>& attend,
                                      std::function<bool()> ready) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  struct Underway {
    std::shared_ptr<Engine> engine;
    std::unique_ptr<Job> job;  // goes first
  };
  auto slice = [&, underway = std::make_shared<Underway>()]() -> absl::StatusOr<bool> {
    NIGHTJAR_RETURN_IF_ERROR(history_->CheckPresent());
    if (!underway->job) {
      NIGHTJAR_ASSIGN_OR_RETURN(underway->engine, live->Get());
      underway->job = make(*underway->engine);
    }
    NIGHTJAR_ASSIGN_OR_RETURN(const bool done, underway->job->Advance());
    if (done) live->Publish();
    return done;
  };
  return live->worker().Run({std::move(slice), std::move(ready)}, attend);
}

absl::Status HostedObservation::RunJob(const std::function<std::unique_ptr<Job>(Engine&)>& make,
                                       const Abandoned& abandoned) {
  return Drive(make, [&] { return CheckWanted(abandoned); });
}

absl::Status HostedObservation::WhenReady(const std::function<absl::Status(Engine&)>& work,
                                          const Abandoned& abandoned) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto live, BegunEngine());
  live->NoteWatched();
  const auto slice = [&]() -> absl::StatusOr<bool> {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto engine, live->Get());
    if ((!engine->ready() || live->lags()) && engine->refinement() == Engine::Refinement::kDue) {
      NIGHTJAR_RETURN_IF_ERROR(live->Refine());
      return false;
    }
    NIGHTJAR_RETURN_IF_ERROR(work(*engine));
    return true;
  };
  return live->worker().Run({slice}, [&] { return CheckWanted(abandoned); });
}

absl::Status HostedObservation::AwaitLiveStack(const Abandoned& abandoned) {
  return WhenReady([](Engine&) { return absl::OkStatus(); }, abandoned);
}

absl::Status HostedObservation::Exclude(const std::string& frame_id, bool excluded) {
  if (frame_id.empty()) return BadInput("no frame was named");
  NIGHTJAR_ASSIGN_OR_RETURN(const auto frame, history_->FindFrame(frame_id));
  // Marks from stored format 1 rest on frames whose places are not known until the stack has been rebuilt.
  if (!history_->notes().empty() && history_->places().empty()) NIGHTJAR_RETURN_IF_ERROR(AwaitLiveStack({}));
  std::future<absl::Status> stored;
  NIGHTJAR_RETURN_IF_ERROR(Run([&](Engine&) {
    NIGHTJAR_RETURN_IF_ERROR(live()->Exclude(frame_id, excluded));
    stored = history_->SetExcluded(frame_id, excluded);
    live()->calibrations().Withhold(frame_id, excluded);
    return absl::OkStatus();
  }));
  Log(LogLevel::kInfo, frame->record.log_fields(), "observation {}: frame {} is {}", id(), frame_id,
      excluded ? "excluded" : "restored");
  return stored.get();
}

HostedObservation::Inputs HostedObservation::PresentInputs() const {
  return {history_->notes_revision(), live()->calibrations().revision()};
}

std::optional<std::vector<ProductFile>> HostedObservation::ProductsThatStand() {
  if (!repeatable_ || !history_->finished() || repeatable_->inputs != PresentInputs()) return std::nullopt;
  std::vector<ProductFile> files;
  const FinishRecord finish = history_->finish().value_or(FinishRecord());
  for (const StoredProduct& product : finish.products) {
    if (absl::StatusOr<ProductFile> file = FinishedProduct(product.name); file.ok())
      files.push_back(*std::move(file));
  }
  if (ChecksumsOf(files) != repeatable_->checksums) return std::nullopt;
  return files;
}

absl::StatusOr<FinishReport> HostedObservation::SendStored(std::span<const ProductFile> files,
                                                           const FinishSinks& sinks) const {
  for (const ProductFile& file : files.first(CountWanted(sinks, files.size())))
    NIGHTJAR_RETURN_IF_ERROR(sinks.product(file));
  FinishReport report{View(), Frames(0, SIZE_MAX)};
  std::ranges::sort(report.frames, {},
                    [](const FrameView& frame) { return std::tie(frame.start, frame.result.id); });
  return report;
}

absl::StatusOr<HostedObservation::Computed> HostedObservation::Compute(const FinishSinks& sinks,
                                                                       bool* sent_any) {
  Computed computed{.inputs = PresentInputs(), .notes_checksum = history_->notes_checksum()};
  std::map<std::string, FrameResult> unreadable;
  Channel<std::pair<std::string, Product>> reduced;
  std::atomic<int> unsent = 0;

  const std::vector<UsedMaster> earlier =
      StoredMasters(*context_.storage, history_->finish().value_or(FinishRecord()));
  const Engine* finishing = nullptr;

  FinishCallbacks options{.grid = sinks.grid};
  options.on_finished = [&](Finished finished) {
    computed.finished = std::move(finished);
    computed.calibration =
        CheckCalibration(*finishing, computed.finished, *history_, live()->calibrations(), earlier);
    if (!computed.calibration.losses.empty()) live()->calibrations().ForgetDamagedMasters();
  };
  std::function<bool()> ready;
  if (sinks.reduced_frame) {
    options.on_reduced_frame = [&](const FrameResult& result, Product product) {
      ++unsent;
      reduced.Push({result.id, std::move(product)});
      return absl::OkStatus();
    };
    ready = [&] { return unsent < kMostUnsent; };
  }
  const auto make = [&](Engine& engine) {
    computed.mark = history_->mark();
    unreadable = live()->unreadable();
    finishing = &engine;
    return engine.Finish(options);
  };
  const auto attend = [&] {
    std::deque<std::pair<std::string, Product>> batch;
    reduced.Take(&batch, std::chrono::milliseconds(0));
    for (; !batch.empty(); batch.pop_front()) {
      *sent_any = true;
      const ProductFile file =
          FrameToEncode(Stamped(""), batch.front().first, std::move(batch.front().second));
      --unsent;
      live()->worker().Wake();
      NIGHTJAR_RETURN_IF_ERROR(sinks.reduced_frame(file));
    }
    return CheckWanted(sinks.abandoned);
  };
  NIGHTJAR_RETURN_IF_ERROR(Drive(make, attend, ready));

  Finished& finished = computed.finished;
  for (const auto& [frame_id, result] : unreadable) {
    finished.frames.push_back(result);
    finished.summary.warnings.push_back("a frame is left out: " + result.reason);
    for (Product& product : finished.products) product.history.push_back(finished.summary.warnings.back());
  }
  const bool failed = std::ranges::count(finished.frames, FrameStatus::kFailed, &FrameResult::status) > 0;
  if (failed || sinks.grid || !computed.calibration.losses.empty()) computed.inputs.reset();
  return computed;
}

absl::StatusOr<FinishReport> HostedObservation::Commit(const Computed& computed, FinishRecord finish) {
  const std::vector<FrameResult>& results = computed.finished.frames;
  for (const FrameResult& result : results) {
    if (result.status == FrameStatus::kStacked) finish.stacked.push_back(result.id);
  }
  finish.masters = std::make_shared<std::vector<UsedMaster>>(computed.calibration.used);
  finish.notes_checksum = computed.notes_checksum;
  const FinishRecord earlier = history_->finish().value_or(FinishRecord());
  if (const auto kept = FindIrreplaceable(*context_.storage, earlier, results)) {
    NIGHTJAR_RETURN_IF_ERROR(context_.storage->CopyProducts(earlier, kept->destination));
    Log(LogLevel::kWarning, history_->record().log_fields(), "observation {}: {}", id(), kept->warning);
    finish.summary.warnings.push_back(kept->warning);
  }
  return history_->CommitFinish(computed.mark, std::move(finish), results);
}

absl::StatusOr<FinishReport> HostedObservation::KeepProducts(Computed computed, const FinishSinks& sinks) {
  Finished& finished = computed.finished;
  if (View().has_finished_products && !sinks.allow_less_calibrated)
    NIGHTJAR_RETURN_IF_ERROR(CheckNoWorse(id(), finished, computed.calibration.losses));
  FinishRecord finish = {
      .revision = history_->NextRevision(), .summary = finished.summary, .further = finished.further};
  if (finished.products.empty()) return Commit(computed, finish);

  const ObservationRecord record = history_->record();
  std::vector<ProductFile> files;
  for (Product& product : finished.products) {
    NIGHTJAR_ASSIGN_OR_RETURN(const ProductType type, history_->kind()->FindProduct(product.name));
    const bool main = files.empty();
    files.push_back(Labelled({.bytes = EncodeProduct(std::exchange(product, {}), AllocateProduct),
                              .revision = finish.revision,
                              .stacked_frames = finish.SummaryOf(std::string(type.name)).frames},
                             type.name, type.collection, main));
    const ProductFile& file = files.back();
    finish.products.push_back(
        {file.name, file.collection,
         fmt::format("{}_{}_r{}{}.fits", record.name, id(), finish.revision, main ? "" : "_" + file.name)});
  }

  // A batch takes its products with it, and after a restart the spool would give the same ones again.
  bool held = sinks.product && !record.workspace.empty() && history_->all_loadable() && !history_->finish();
  for (std::size_t k = 0; k < files.size(); ++k)
    held = held && context_.storage->HoldStack(finish.products[k].file, files[k].bytes);
  finish.durable = !held;

  // The disk and the client take the products at the same time.
  auto kept = std::async(std::launch::async, [&] {
    std::vector<SharedBytes> bytes;
    for (const ProductFile& file : files) bytes.push_back(file.bytes);
    const absl::Status saved =
        finish.durable ? context_.storage->SaveProducts(finish, bytes) : absl::OkStatus();
    absl::StatusOr<FinishReport> report = saved.ok() ? Commit(computed, finish) : saved;
    if (!report.ok()) context_.storage->RemoveProducts(finish);
    return report;
  });
  absl::Status sent;
  for (std::size_t k = 0; k < CountWanted(sinks, files.size()) && sent.ok(); ++k)
    sent = sinks.product(files[k]);
  std::vector<std::uint64_t> checksums = ChecksumsOf(files);
  absl::StatusOr<FinishReport> report = kept.get();
  // Products that are only held go to the disk at the next finishing.
  if (report.ok() && computed.inputs && finish.durable)
    repeatable_ = {*computed.inputs, std::move(checksums)};
  NIGHTJAR_RETURN_IF_ERROR(sent);
  return report;
}

absl::StatusOr<FinishReport> HostedObservation::Finish(const FinishSinks& sinks) {
  const Budget::Loan turn = one_finishing_.Borrow(1, [&] { return !CheckWanted(sinks.abandoned).ok(); });
  if (!turn) return absl::CancelledError("nobody is waiting for it");
  const std::shared_ptr<LiveEngine> live = this->live();

  // Nothing could change the stack of frames that were not kept, and the live one may have gone.
  if (history_->finished() && (!live || !history_->all_loadable())) {
    const std::vector<std::string> names = View().products;
    std::vector<ProductFile> files(CountWanted(sinks, names.size()));
    for (std::size_t k = 0; k < files.size(); ++k) {
      NIGHTJAR_ASSIGN_OR_RETURN(files[k], FinishedProduct(names[k]));
    }
    return SendStored(files, sinks);
  }
  if (!sinks.reduced_frame && !sinks.grid) {
    if (const auto files = ProductsThatStand()) return SendStored(*files, sinks);
  }
  repeatable_.reset();
  if (!live) return KeepProducts({.mark = history_->mark()}, sinks);

  const Clock::time_point began = Clock::now();
  live->finishing = true;
  history_->SetFinishing(true);
  const absl::Cleanup done = [&] {
    history_->SetFinishing(false);
    live->finishing = false;
  };
  bool sent_any = false;
  absl::StatusOr<Computed> computed = Compute(sinks, &sent_any);
  // The worker has made room in the meantime.
  if (absl::IsResourceExhausted(computed.status()) && !sent_any) computed = Compute(sinks, &sent_any);
  absl::StatusOr<FinishReport> report =
      computed.ok() ? KeepProducts(*std::move(computed), sinks) : computed.status();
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
