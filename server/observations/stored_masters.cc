#include "server/observations/stored_masters.h"

#include <algorithm>
#include <charconv>

#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"

namespace nightjar {

std::vector<UsedMaster> StoredMasters(const Storage& storage, const FinishRecord& finish) {
  if (finish.products.empty()) return {};
  if (finish.masters) return *finish.masters;
  const absl::StatusOr<SharedBytes> bytes = storage.MapStack(finish.products.front().file);
  const absl::StatusOr<FitsFile> file = bytes.ok() ? ParseFits(*bytes) : bytes.status();
  if (!file.ok() || file->hdus.empty()) return {};
  std::vector<UsedMaster> masters;
  for (const auto& [keyword, type] : {std::pair("BIASCOR", FrameType::kBias),
                                      {"DARKCOR", FrameType::kDark},
                                      {"FLATCOR", FrameType::kFlat},
                                      {"BPMCOR", FrameType::kBadPixels},
                                      {"LINCOR", FrameType::kLinearity}}) {
    const std::string name = file->hdus.front().header.Text(keyword).value_or("none");
    if (name != "none" && !name.starts_with("night-sky flat")) masters.push_back({name, type});
  }
  return masters;
}

bool IsSourceOf(const CalibrationGroup& group, const UsedMaster& master) {
  const std::string& name = master.name;
  // The name ends in "(FILE)" or "(COUNT frames from FILE)", with the file of the first frame.
  return group.info().type == master.type && std::ranges::any_of(group.frames, [&](const StoredFrame& frame) {
           const std::string file = ToAscii(frame.info.name.substr(frame.info.name.find_last_of('/') + 1));
           if (name.ends_with(" (" + file + ")")) return true;
           const std::string ending = " frames from " + file + ")";
           if (!name.ends_with(ending)) return false;
           const std::size_t end = name.size() - ending.size();
           std::size_t count = 0;
           std::from_chars(name.data() + (name.rfind('(', end) + 1), name.data() + end, count);
           return count <= group.frames.size();
         });
}

}  // namespace nightjar
