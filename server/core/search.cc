// Which observations answer a query.
#include <algorithm>
#include <set>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/night.h"
#include "server/core/core.h"
#include "server/observations/nights.h"

namespace nightjar {
namespace {

// Observers write one target as "M 31", "M31" and "m_31".
std::string TargetKey(const std::string& target) {
  std::string key = LowerCase(ToUtf8(target));
  std::erase_if(key, [](char c) { return IsBlank(c) || c == '_'; });
  return key;
}

bool HasTarget(const ObservationRecord& record, const std::string& key, bool in_part) {
  const std::string own = TargetKey(record.target);
  return in_part ? own.find(key) != std::string::npos : own == key;
}

}  // namespace

absl::StatusOr<FoundObservations> Core::Search(const ObservationQuery& query) const {
  if (!query.night.empty()) NIGHTJAR_RETURN_IF_ERROR(CheckNight(query.night));
  const std::string target = TargetKey(query.target);
  const auto precedes = [&](const std::string& a, const std::string& b) {
    return query.newest_first ? a > b : a < b;
  };
  std::set<std::string> finishing;
  for (const auto& observation : registry_->Loaded()) {
    if (query.state && observation->View().state == ObservationState::kFinishing)
      finishing.insert(observation->id());
  }
  const auto state_of = [&](const ObservationOutline& outline) {
    if (finishing.contains(outline.record.id)) return ObservationState::kFinishing;
    return outline.finished ? ObservationState::kFinished : ObservationState::kOpen;
  };
  FoundObservations result;
  std::vector<FoundObservation>& found = result.found;
  for (const ObservationOutline& outline : Outlines()) {
    const ObservationRecord& record = outline.record;
    if ((query.workspace && query.workspace != record.workspace) ||
        (!query.detector.empty() && query.detector != record.detector) ||
        (!query.night.empty() && query.night != NightOf(record)) ||
        (!query.target.empty() && !HasTarget(record, target, query.part_of_target)) ||
        (query.state && query.state != state_of(outline)))
      continue;
    std::string key = ListKey(record.opened, record.id);
    if (query.from.empty() || !precedes(key, query.from))
      found.push_back(
          {record.id, record.detector, record.target, record.filter, NightOf(record), std::move(key)});
  }
  std::ranges::sort(found, precedes, &FoundObservation::key);
  if (found.size() > query.most) {
    result.next = found[query.most].key;
    found.resize(query.most);
  }
  return result;
}

}  // namespace nightjar
