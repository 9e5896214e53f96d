// The whole daemon, less its listeners.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/intake/intake.h"
#include "server/observations/observatory.h"
#include "server/registry/housekeeper.h"

namespace nightjar {

struct CoreOptions {
  StorageOptions storage;
  Retention retention;
  Kinds kinds;
  std::shared_ptr<const StarCatalog> catalog;  // may be null
  std::size_t queue_bytes = std::size_t{2} << 30;
  std::size_t max_open_observations = 4096;
  std::size_t max_watchers = 256;
  std::shared_ptr<SiteProfiles> profiles;  // may be null
  // From before the daemon restarted itself: failures by device, and each detector's worker.
  std::map<std::string, int> earlier_failures;
  std::map<std::string, std::size_t> homes;
  // On its worker, with the device's name, once that can no longer be trusted.
  std::function<void(const std::string&)> on_device_failure;
};

struct DetectorMaster {
  std::string detector;
  MasterLabel label;
};

// Any thread.
class Core final : public Observatory {
 public:
  // Resumes what the data folder holds. Each device gets a worker.
  static absl::StatusOr<std::unique_ptr<Core>> Open(CoreOptions options,
                                                    std::vector<std::unique_ptr<Device>> devices);
  ~Core() override;

  Intake& intake() { return *intake_; }
  Registry& registry() { return *registry_; }
  const Metrics& metrics() const { return context_.metrics; }
  DaemonStatus Status() const;
  bool healthy() const;
  // Something that the operator should know for as long as the daemon runs.
  void AddProblem(std::string problem, std::string_view device);
  // The same until the next reload. Empty for none.
  void SetReloadProblem(std::string problem);

  absl::StatusOr<std::vector<DetectorMaster>> Masters(const std::string& workspace,
                                                      const std::string& detector);
  // By its name or its id.
  absl::StatusOr<ProductFile> Master(const std::string& workspace, const std::string& detector,
                                     const std::string& name);

  // Refuses new frames, answers and stores those it has, lets finishing end for up to `patience`, and then
  // fails whatever still waits for a worker.
  void Drain(std::chrono::seconds patience);
  // For a process that ends without destroying this.
  void CloseStorage();

  std::vector<ObservationOutline> Outlines() const override { return registry_->Outlines(); }
  absl::StatusOr<std::shared_ptr<ObservationHost>> Find(const std::string& id) const override;
  absl::StatusOr<FoundObservations> Search(const ObservationQuery& query) const override;
  const LooseLog& loose() const override { return *context_.loose; }
  std::vector<std::string> Problems() const override;
  std::uint64_t WaitForChange(std::uint64_t seen, std::chrono::milliseconds timeout) const override {
    return context_.changes.Wait(seen, timeout);
  }
  std::optional<std::vector<std::string>> ChangedAfter(std::uint64_t seen) const override {
    return context_.changes.ChangedAfter(seen);
  }
  bool stopping() const override { return stopping_; }
  absl::Status DeleteObservation(const std::string& id, bool even_if_open) override;
  absl::Status DeleteWorkspace(const std::string& workspace) override;
  absl::StatusOr<std::shared_ptr<void>> AdmitWatcher() override;

 private:
  explicit Core(CoreOptions options) : options_(std::move(options)), watchers_(options_.max_watchers) {}

  const CoreOptions options_;
  const Clock::time_point started_ = Clock::now();
  Budget watchers_;
  std::atomic<bool> draining_ = false, stopping_ = false;
  mutable std::mutex mutex_;
  std::vector<std::string> problems_;
  std::string reload_problem_;

  std::vector<std::unique_ptr<Worker>> workers_;
  Context context_;
  mutable std::optional<Registry> registry_;  // finding an observation may load it
  std::optional<Intake> intake_;
  std::optional<Housekeeper> housekeeper_;
};

}  // namespace nightjar
