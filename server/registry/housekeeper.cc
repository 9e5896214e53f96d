#include "server/registry/housekeeper.h"

#include <algorithm>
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
      if (context_.storage->problem()) context_.storage->Probe();
    }
  });
}

Housekeeper::~Housekeeper() {
  stopping_ = true;
  alarm_.Close();
  thread_.join();
}

void Housekeeper::FinishQuietObservations() {
  for (const auto& observation : registry_.Observations()) {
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
  if (retention_.seconds <= 0 && retention_.spool_bytes == 0) return;
  // A clock that jumps ahead while the daemon runs must not age the data.
  const absl::Time now = std::min(absl::Now(), started_ + absl::FromChrono(Clock::now() - started_steady_));
  const absl::Time oldest =
      retention_.seconds > 0 ? now - absl::Seconds(retention_.seconds) : absl::InfinitePast();

  std::multimap<absl::Time, std::shared_ptr<HostedObservation>> finished;
  std::set<std::string> workspaces_in_use;
  bool any_in_grace = false;
  for (const auto& observation : registry_.Observations()) {
    const ObservationHistory& history = observation->history();
    const double quiet = history.QuietSeconds();
    if (!history.finished() || quiet < kGracesOfBatch * retention_.grace_seconds)
      workspaces_in_use.insert(history.record().workspace);
    if (!history.finished()) continue;
    if (quiet < retention_.grace_seconds) {
      any_in_grace = true;
    } else {
      finished.emplace(history.record().updated, observation);
    }
  }
  const Storage& storage = *context_.storage;
  for (const auto& [updated, observation] : finished) {
    if (stopping_ || (updated >= oldest && !IsTooLarge(storage.spool_bytes()))) break;
    if (updated >= oldest) {
      // A batch passes: it must neither cost the instruments their nights, nor lose a part of itself.
      const auto latest = observation->history().FindFrame("");
      const bool goes = latest.ok() && (*latest)->of_batch
                            ? !workspaces_in_use.contains((*latest)->record.workspace)
                            : IsTooLarge(storage.spool_bytes_without_batches());
      if (!goes) continue;
    }
    Report(registry_.RemoveIfFinished(observation->id()), "retention", {.observation = observation->id()});
  }
  if (retention_.seconds > 0)
    Report(calibrations_.Apply(oldest, [this] { return stopping_.load(); }), "retention");

  if (!IsTooLarge(storage.spool_bytes_without_batches())) {
    said_too_large_ = false;
  } else if (finished.empty() && !any_in_grace && !std::exchange(said_too_large_, true)) {
    Log(LogLevel::kWarning, {},
        "calibration frames and open observations alone exceed --keep-gb, so each stack will be removed soon "
        "after it is finished: raise it, or give --keep-days");
  }
}

bool Housekeeper::IsTooLarge(std::uint64_t spool_bytes) const {
  return retention_.spool_bytes > 0 && spool_bytes > retention_.spool_bytes;
}

}  // namespace nightjar
