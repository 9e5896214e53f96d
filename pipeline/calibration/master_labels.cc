#include "pipeline/calibration/master_labels.h"

#include <zlib.h>

#include <algorithm>
#include <map>

#include "pipeline/base/status.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/names.h"
#include "pipeline/frame/night.h"

namespace nightjar {
namespace {

MasterLabel LabelOf(const CalibrationGroup& group) {
  const FrameInfo& info = group.info();
  const std::string night = info.start ? NightOf(*info.start, info.site) : "";
  // The detectors of one file share a frame's id.
  const std::string first = info.detector + '\n' + group.frames.front().id;
  const auto sum = crc32_z(0, reinterpret_cast<const Bytef*>(first.data()), first.size());
  // Clients send back what they were told, which is UTF-8 whatever the file's name was.
  return {.name = ToUtf8(group.Name()),
          .id = fmt::format("{}-{}-{:08x}", NameOf(info.type), night.empty() ? "undated" : night, sum),
          .night = night};
}

std::string NameWithId(const std::string& name, const std::string& id) {
  return name + " " + id;
}

}  // namespace

std::vector<LabelledGroup> LabelMasters(const CalibrationGroups& groups) {
  std::vector<LabelledGroup> masters;
  std::map<std::string, int> bearers;  // of each name
  for (const CalibrationGroup& group : groups) {
    if (HasMaster(group)) ++bearers[masters.emplace_back(LabelledGroup{&group, LabelOf(group)}).label.name];
  }
  for (auto& [group, label] : masters) {
    label.has_namesake = bearers[label.name] > 1;
    if (label.has_namesake) label.name = NameWithId(label.name, label.id);
  }
  return masters;
}

absl::StatusOr<LabelledGroup> FindLabelled(const CalibrationGroups& groups, const std::string& name) {
  const std::string wanted = ToUtf8(name);
  std::vector<std::string> namesakes;  // ids
  for (const LabelledGroup& master : LabelMasters(groups)) {
    const MasterLabel& label = master.label;
    // A name with the id stays good when the master has gained frames, or lost its namesakes.
    if (wanted == label.name || wanted == label.id || wanted.ends_with(NameWithId("", label.id)))
      return master;
    if (NameWithId(wanted, label.id) == label.name) namesakes.push_back(label.id);
  }
  if (namesakes.empty()) return absl::NotFoundError(fmt::format("there is no master named '{}'", name));
  return absl::FailedPreconditionError(
      fmt::format("{} masters are named '{}': ask for one by its id, such as {}", namesakes.size(), name,
                  namesakes.back()));
}

}  // namespace nightjar
