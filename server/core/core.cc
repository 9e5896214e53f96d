#include "server/core/core.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/instrument/grouping.h"
#include "pipeline/products/writer.h"
#include "server/base/log.h"
#include "server/observations/nights.h"

namespace nightjar {

absl::StatusOr<std::unique_ptr<Core>> Core::Open(CoreOptions options,
                                                 std::vector<std::unique_ptr<Device>> devices) {
  // Pinned memory serves every GPU, and the CPU too.
  const auto gpu =
      std::find_if(devices.begin(), devices.end(), [](const auto& d) { return d->name() != "cpu"; });
  const std::size_t stager = gpu == devices.end() ? 0 : gpu - devices.begin();
  const auto staging = std::make_shared<Staging>(*devices.at(stager));
  IndexContents contents;
  NIGHTJAR_ASSIGN_OR_RETURN(
      std::unique_ptr<Storage> storage,
      Storage::Open(options.storage, std::bind_front(&Staging::Allocate, staging), &contents));

  std::unique_ptr<Core> core(new Core(std::move(options)));
  Context& context = core->context_;
  context.storage = std::move(storage);
  NIGHTJAR_RETURN_IF_ERROR(context.loose.emplace(*context.storage, context.changes).Restore());
  context.kinds = core->options_.kinds;
  context.catalog = core->options_.catalog;
  context.first_revision = contents.earlier_starts * kRevisionsInOneRun;
  for (const std::string& problem : context.storage->recovery_problems()) core->AddProblem(problem, "");
  std::vector<Worker*> workers;
  for (std::unique_ptr<Device>& device : devices) {
    auto on_failure = [self = core.get(), name = device->name()](const absl::Status& cause) {
      self->AddProblem(fmt::format("{} has failed: {}", name, MessageOf(cause)), name);
      if (self->options_.on_device_failure) self->options_.on_device_failure(name);
    };
    core->workers_.push_back(std::make_unique<Worker>(std::move(device), std::move(on_failure)));
    workers.push_back(core->workers_.back().get());
  }
  staging->ReportTo(*workers[stager]);
  core->registry_.emplace(context, workers, core->options_.max_open_observations);
  core->intake_.emplace(context, *core->registry_, staging, core->options_.profiles,
                        core->options_.queue_bytes);
  if (contents.frame_count > 0) {
    Log(LogLevel::kInfo, "resuming with {} frames and {} observations", contents.frame_count,
        contents.observations.size());
  }
  NameMissingNights(*context.storage, contents.observations);
  core->registry_->Restore(std::move(contents), core->options_.homes);
  core->housekeeper_.emplace(context, *core->registry_, core->options_.retention);
  return core;
}

Core::~Core() {
  Drain(std::chrono::seconds(0));
}

void Core::Drain(std::chrono::seconds patience) {
  if (draining_.exchange(true)) return;
  registry_->Close();
  housekeeper_.reset();
  const Clock::time_point deadline = Clock::now() + patience;
  for (const auto& observation : registry_->Loaded()) {
    while (observation->View().state == ObservationState::kFinishing && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  for (const auto& worker : workers_) worker->Stop();
  context_.storage->Record(nullptr).wait();
  stopping_ = true;
  context_.changes.Stop();
}

void Core::CloseStorage() {
  context_.storage->Checkpoint();
  context_.storage->RemoveTemporaryFiles();
}

void Core::AddProblem(std::string problem, std::string_view device) {
  Log(LogLevel::kError, {.device = device}, "{}", problem);
  std::lock_guard lock(mutex_);
  problems_.push_back(std::move(problem));
  context_.changes.Note();
}

void Core::SetReloadProblem(std::string problem) {
  std::lock_guard lock(mutex_);
  reload_problem_ = std::move(problem);
  context_.changes.Note();
}

std::vector<std::string> Core::Problems() const {
  std::unique_lock lock(mutex_);
  std::vector<std::string> problems = problems_;
  if (!reload_problem_.empty()) problems.push_back(reload_problem_);
  lock.unlock();
  if (const auto disk = context_.storage->problem()) problems.push_back(*disk);
  if (const auto index = context_.storage->index_problem()) problems.push_back(*index);
  if (draining_) problems.emplace_back("the daemon is stopping");
  return problems;
}

bool Core::healthy() const {
  return !draining_ && !context_.storage->problem() &&
         std::none_of(workers_.begin(), workers_.end(), [](const auto& worker) { return worker->failed(); });
}

DaemonStatus Core::Status() const {
  const Storage& storage = *context_.storage;
  const std::filesystem::space_info disk = storage.space();
  DaemonStatus status = {.healthy = healthy(),
                         .problems = Problems(),
                         .uptime = SecondsBetween(started_),
                         .durable = storage.mode() == SpoolMode::kOn,
                         .queued_bytes = intake_->queue().lent(),
                         .cache_bytes = storage.cache_bytes(),
                         .spool_bytes = storage.spool_bytes(),
                         .disk_free_bytes = disk.available,
                         .disk_total_bytes = disk.capacity,
                         .watchers = watchers_.lent(),
                         .device_failures = options_.earlier_failures};
  std::set<std::string> failed;  // several workers may share a device
  for (const auto& worker : workers_) {
    const Device& device = worker->device();
    status.workers.push_back({device.name(), device.description(), device.memory(), worker->queued_frames(),
                              registry_->DetectorsOf(*worker), worker->busy_seconds()});
    int& failures = status.device_failures[device.name()];
    if (worker->failed() && failed.insert(device.name()).second) ++failures;
  }
  std::tie(status.open_observations, status.finished_observations) = registry_->CountOpenAndFinished();
  std::lock_guard lock(mutex_);
  status.reload_failed = !reload_problem_.empty();
  return status;
}

absl::StatusOr<std::shared_ptr<ObservationHost>> Core::Find(const std::string& id) const {
  return registry_->Find(id);
}

absl::Status Core::DeleteObservation(const std::string& id, bool even_if_open) {
  NIGHTJAR_RETURN_IF_ERROR(registry_->RemoveObservation(id, even_if_open));
  Log(LogLevel::kInfo, {.observation = id}, "observation {} is deleted by a user", id);
  return absl::OkStatus();
}

absl::Status Core::DeleteWorkspace(const std::string& workspace) {
  if (workspace.empty()) return BadInput("the shared workspace cannot be deleted");
  return registry_->RemoveWorkspace(workspace);
}

absl::StatusOr<std::shared_ptr<void>> Core::AdmitWatcher() {
  if (Budget::Loan place = watchers_.TryBorrow(1)) return place;
  return absl::ResourceExhaustedError(
      fmt::format("the daemon has its limit of {} watchers (--max-watchers)", options_.max_watchers));
}

absl::StatusOr<std::vector<DetectorMaster>> Core::Masters(const std::string& workspace,
                                                          const std::string& detector) {
  std::vector<DetectorMaster> masters;
  for (const auto& entry : registry_->DetectorsIn(workspace)) {
    if (!detector.empty() && detector != entry.first) continue;
    NIGHTJAR_RETURN_IF_ERROR(entry.second->worker().Call([&] {
      NIGHTJAR_ASSIGN_OR_RETURN(const auto library, entry.second->Library());
      for (MasterLabel& label : library->MasterLabels()) masters.push_back({entry.first, std::move(label)});
      return absl::OkStatus();
    }));
  }
  return masters;
}

absl::StatusOr<ProductFile> Core::Master(const std::string& workspace, const std::string& detector,
                                         const std::string& name) {
  const auto detectors = registry_->DetectorsIn(workspace);
  const auto found = detectors.find(detector);
  if (found == detectors.end())
    return absl::NotFoundError(fmt::format("there is no detector '{}'", detector));
  MasterLabel label;
  Product product;
  NIGHTJAR_RETURN_IF_ERROR(found->second->worker().Call([&] {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto library, found->second->Library());
    NIGHTJAR_ASSIGN_OR_RETURN(label, library->FindMaster(name));
    NIGHTJAR_ASSIGN_OR_RETURN(product, library->DownloadMaster(label.id));
    return absl::OkStatus();
  }));
  const std::string stem = ObservationStem({.detector = detector, .target = label.name});
  return ProductFile{EncodeProduct(product), (label.has_namesake ? label.id : stem) + ".fits"};
}

}  // namespace nightjar
