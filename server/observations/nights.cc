#include "server/observations/nights.h"

#include <map>

#include "pipeline/frame/night.h"

namespace nightjar {

std::string NightOf(const FrameRecord& frame, const FrameInfo& info) {
  return NightOf(frame.start.value_or(frame.received), info.site);
}

std::string NightOf(const ObservationRecord& observation) {
  return observation.night.empty() ? NightOf(observation.opened, std::nullopt) : observation.night;
}

void NameMissingNights(Storage& storage, IndexContents& contents) {
  std::map<std::string_view, ObservationRecord*> lacking;  // by id
  for (StoredObservation& stored : contents.observations) {
    if (stored.record.night.empty()) lacking[stored.record.id] = &stored.record;
  }
  for (auto frame = contents.frames.begin(); frame != contents.frames.end() && !lacking.empty(); ++frame) {
    const auto found = lacking.extract(frame->observation_id);
    if (!found) continue;
    KeptFrame kept(*frame, true);
    found.mapped()->night = NightOf(*frame, storage.Describe(kept).value_or(FrameInfo()));
    storage.Record([record = *found.mapped()](Index& index) { return index.Put(record); });
  }
}

}  // namespace nightjar
