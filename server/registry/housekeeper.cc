#include "server/registry/housekeeper.h"

#include <algorithm>
#include <map>
#include <set>

#include "pipeline/base/status.h"
#include "server/base/log.h"

namespace nightjar {
namespace {

// Seconds. A failed finishing counts as activity, so this also spaces the attempts.
constexpr double kLeastQuiet = 1;
constexpr double kQuietWithoutFrames = 86400;
constexpr double kRestAfterRefusal = 3600;  // what was missing may have been submitted since
// A batch whose observations have all been finished for this many times the grace is taken to be abandoned.
constexpr double kGracesOfBatch = 60;
// Checking the index competes with the first frames for the disk.
constexpr double kWaitBeforeCheckingIndex = 120;
// Calibrations are sent ahead of their science frames, so for this long they do not go for room.
constexpr absl::Duration kCalibrationsInUse = absl::Hours(24);

void Report(const absl::Status& status, std::string_view work, const LogFields& fields = {}) {
  if (!status.ok() && !absl::IsCancelled(status))
    Log(LogLevel::kWarning, fields, "{}: {}", work, MessageOf(status));
}

}  // namespace

Housekeeper::Housekeeper(Context& context, Registry& registry, Retention retention)
    : context_(context), registry_(registry), retention_(retention) {
  thread_ = std::thread([this] {
    NameThisThread("housekeeper");
    for (std::deque<int> nothing; alarm_.Take(&nothing, std::chrono::seconds(1));) {
      FinishQuietObservations();
      ApplyRetention();
      registry_.Unload();
      context_.storage->Probe();
      if (SecondsBetween(started_steady_) > kWaitBeforeCheckingIndex && !std::exchange(checked_index_, true))
        context_.storage->CheckIndex([this] { return stopping_.load(); });
    }
  });
}

Housekeeper::~Housekeeper() {
  stopping_ = true;
  alarm_.Close();
  thread_.join();
}

void Housekeeper::FinishQuietObservations() {
  for (const auto& observation : registry_.Loaded()) {
    observation->ForgetStaleProducts();
    const ObservationHistory& history = observation->history();
    const std::shared_ptr<LiveEngine> engine = observation->live();
    if (stopping_ || history.finished() || (engine && engine->finishing)) continue;
    const double patience = !engine                     ? kQuietWithoutFrames
                            : engine->wants_finishing() ? kLeastQuiet
                                                        : history.recipe()->idle_time;
    if (history.QuietSeconds() <= patience) continue;
    Finish(observation);
  }
  std::erase_if(refused_, [](const auto& entry) { return entry.first.expired(); });
}

void Housekeeper::Finish(const std::shared_ptr<HostedObservation>& observation) {
  const ObservationHistory::Mark mark = observation->history().mark();
  Refused& last = refused_[observation];
  const bool unchanged = last.mark.frames == mark.frames && last.mark.exclusions == mark.exclusions;
  if (!last.cause.ok() && unchanged && SecondsBetween(last.time) < kRestAfterRefusal) return;
  const absl::Status status =
      observation->Finish({.abandoned = [this] { return stopping_.load(); }}).status();
  if (status != last.cause)
    Report(status, "finishing observation " + observation->id(),
           observation->history().record().log_fields());
  if (absl::IsFailedPrecondition(status)) {
    last = {mark, Clock::now(), status};
  } else {
    refused_.erase(observation);
  }
}

void Housekeeper::ApplyRetention() {
  if (retention_.seconds <= 0 && retention_.bytes == 0) return;
  // A clock that jumps ahead while the daemon runs must not age the data.
  const absl::Time now = std::min(absl::Now(), started_ + absl::FromChrono(Clock::now() - started_steady_));
  const absl::Time oldest =
      retention_.seconds > 0 ? now - absl::Seconds(retention_.seconds) : absl::InfinitePast();

  MeasureFilesEvery(std::chrono::minutes(1));
  RemoveObservations(registry_.Standings(), oldest, now);
  context_.loose->ForgetBefore(OldestCalibration(oldest, now));

  bool too_large = IsTooLarge(0), stuck = false;
  if (too_large) {
    const std::vector<Registry::Standing> left = registry_.Standings();
    too_large = IsTooLarge(BytesOfBatches(left));
    stuck = too_large &&
            std::ranges::none_of(left, [](const auto& one) { return one.finished && !one.of_batch; });
  }
  const absl::Time crowded_out = std::min(stuck ? now : crowded_out_, now - kCalibrationsInUse);
  Report(calibrations_.Apply(std::max(oldest, crowded_out), [this] { return stopping_.load(); }),
         "retention");

  if (!too_large) {
    said_too_large_ = false;
  } else if (stuck && !std::exchange(said_too_large_, true)) {
    Log(LogLevel::kWarning, {},
        "calibration frames, open observations and set-aside/ alone exceed --keep-gb, so each stack will be "
        "removed soon after it is finished: raise it, or empty set-aside/");
  }
}

absl::Time Housekeeper::OldestCalibration(absl::Time oldest, absl::Time now) const {
  return std::max(oldest, std::min(crowded_out_, now - kCalibrationsInUse));
}

void Housekeeper::RemoveObservations(const std::vector<Registry::Standing>& standings, absl::Time oldest,
                                     absl::Time now) {
  std::multimap<absl::Time, const Registry::Standing*> removable;
  std::set<std::string> workspaces_in_use;
  for (const Registry::Standing& one : standings) {
    if (!one.finished || one.quiet_seconds < kGracesOfBatch * retention_.grace_seconds)
      workspaces_in_use.insert(one.workspace);
    if (one.finished && one.quiet_seconds >= retention_.grace_seconds) removable.emplace(one.updated, &one);
  }
  // Somebody may have made room since.
  if (!removable.empty() && IsTooLarge(0)) MeasureFilesEvery(std::chrono::seconds(0));
  std::uint64_t going = 0;  // bytes of calibrations
  bool counted = false;     // since the last removal
  for (const auto& [updated, one] : removable) {
    const bool for_room = updated >= oldest;
    if (stopping_ || (for_room && !IsTooLarge(0))) break;
    if (for_room) {
      if (!std::exchange(counted, true))
        going = calibrations_.BytesAwaitingLook(OldestCalibration(oldest, now));
      if (!IsTooLarge(going)) break;
      // A batch passes: it must neither cost the instruments their nights, nor lose a part of itself.
      if (one->of_batch ? workspaces_in_use.contains(one->workspace)
                        : !IsTooLarge(going + BytesOfBatches(standings)))
        continue;
    }
    const LogFields fields = {.detector = one->detector, .observation = one->id, .workspace = one->workspace};
    const absl::Status removed = registry_.RemoveObservation(one->id, false);
    if (absl::IsFailedPrecondition(removed) || absl::IsNotFound(removed)) continue;  // it has changed since
    Report(removed, "retention", fields);
    if (!removed.ok()) continue;
    Log(LogLevel::kInfo, fields, "observation {} is removed by retention", one->id);
    if (for_room && !one->of_batch) crowded_out_ = std::max(crowded_out_, updated);
    calibrations_.NoteRemoval(one->workspace, one->detector);
    counted = false;
  }
}

std::uint64_t Housekeeper::BytesOfBatches(const std::vector<Registry::Standing>& standings) const {
  std::uint64_t bytes = context_.storage->spool_bytes_of_batches();
  for (const Registry::Standing& one : standings) {
    const auto batch = one.of_batch ? registry_.Find(one.id).value_or(nullptr) : nullptr;
    const std::optional<FinishRecord> finish = batch ? batch->history().finish() : std::nullopt;
    if (!finish) continue;
    for (const StoredProduct& product : finish->products) bytes += context_.storage->BytesOf(product);
  }
  return bytes;
}

bool Housekeeper::IsTooLarge(std::uint64_t uncounted_bytes) const {
  return retention_.bytes > 0 && context_.storage->UsedBytes() > retention_.bytes + uncounted_bytes;
}

void Housekeeper::MeasureFilesEvery(std::chrono::seconds interval) {
  if (retention_.bytes == 0 || (measured_ && Clock::now() - *measured_ < interval)) return;
  context_.storage->MeasureFiles();
  measured_ = Clock::now();
}

}  // namespace nightjar
