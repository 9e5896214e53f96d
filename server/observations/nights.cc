#include "server/observations/nights.h"

#include "pipeline/base/status.h"
#include "pipeline/frame/night.h"

namespace nightjar {

std::string NightOf(const FrameRecord& frame, const FrameInfo& info) {
  return NightOf(frame.start.value_or(frame.received), info.site);
}

std::string NightOf(const ObservationRecord& observation) {
  return observation.night.empty() ? NightOf(observation.opened, std::nullopt) : observation.night;
}

void NameMissingNights(Storage& storage, std::span<ObservationOutline> observations) {
  std::future<absl::Status> stored;
  for (ObservationOutline& outline : observations) {
    ObservationRecord& record = outline.record;
    if (!record.night.empty() || outline.extent.frames == 0) continue;
    std::vector<FrameRecord> frames;
    const absl::Status read = storage.Read([&](Index& index) {
      NIGHTJAR_ASSIGN_OR_RETURN(frames, index.FramesOf(record.id));
      return absl::OkStatus();
    });
    if (!read.ok() || frames.empty()) continue;  // loading it will say what is wrong
    KeptFrame first(std::move(frames.front()), true);
    record.night = NightOf(first.record, storage.Describe(first).value_or(FrameInfo()));
    stored = storage.Record([record](Index& index) { return index.Put(record); });
  }
  if (stored.valid()) stored.wait();  // since loading goes by the index
}

}  // namespace nightjar
