// Which observations answer a query.
#include <map>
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

// In all but its state. `target` is the key of the query's.
bool Answers(const ObservationOutline& outline, const ObservationQuery& query, const std::string& target) {
  const ObservationRecord& record = outline.record;
  if ((query.workspace && query.workspace != record.workspace) ||
      (!query.detector.empty() && query.detector != record.detector) ||
      (!query.night.empty() && query.night != NightOf(record)) || outline.last() < query.ends_after ||
      outline.first() > query.begins_before)
    return false;
  if (query.target.empty()) return true;
  const std::string own = TargetKey(record.target);
  return query.part_of_target ? own.find(target) != std::string::npos : own == target;
}

ObservationView BriefView(const ObservationOutline& outline, ObservationState state) {
  const ObservationRecord& record = outline.record;
  return {.id = record.id,
          .name = record.name,
          .workspace = record.workspace,
          .detector = record.detector,
          .target = record.target,
          .filter = record.filter,
          .recipe = record.recipe,
          .night = NightOf(record),
          .kind_name = record.kind,
          .state = state,
          .opened = record.opened,
          .updated = record.updated,
          .revision = outline.revision,
          .frames = outline.extent.frames};
}

}  // namespace

absl::StatusOr<FoundObservations> Core::Search(const ObservationQuery& query) const {
  if (!query.night.empty()) NIGHTJAR_RETURN_IF_ERROR(CheckNight(query.night));
  std::set<std::string> finishing;  // ids
  for (const auto& observation : registry_->Loaded()) {
    if (observation->View().state == ObservationState::kFinishing) finishing.insert(observation->id());
  }
  const auto state_of = [&](const ObservationOutline& outline) {
    if (finishing.contains(outline.record.id)) return ObservationState::kFinishing;
    return outline.finished ? ObservationState::kFinished : ObservationState::kOpen;
  };
  const auto precedes = [&](const std::string& a, const std::string& b) {
    return query.newest_first ? a > b : a < b;
  };
  const std::string target = TargetKey(query.target);
  const std::vector<ObservationOutline> outlines = Outlines();
  std::map<std::string, const ObservationOutline*, decltype(precedes)> by_key(precedes);
  for (const ObservationOutline& outline : outlines) {
    if (Answers(outline, query, target) && (!query.state || query.state == state_of(outline)))
      by_key[ListKey(outline.record.opened, outline.record.id)] = &outline;
  }
  FoundObservations result;
  auto match = query.from.empty() ? by_key.begin() : by_key.lower_bound(query.from);
  for (; match != by_key.end() && result.found.size() < query.most; ++match)
    result.found.push_back(BriefView(*match->second, state_of(*match->second)));
  if (match != by_key.end()) result.next = match->first;
  return result;
}

}  // namespace nightjar
