#include "server/observations/stored_calibration.h"

#include <algorithm>
#include <charconv>

#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

// As MakeCalibrationSet writes them.
constexpr const char* kMasterKeywords[] = {"BIASCOR", "DARKCOR", "FLATCOR", "BPMCOR", "LINCOR"};

std::string WithoutBlanks(std::string text) {
  std::erase(text, ' ');
  return text;
}

}  // namespace

StoredCalibration::StoredCalibration(const Header& header) {
  for (const char* keyword : kMasterKeywords) {
    if (const std::string name = header.Text(keyword).value_or("none"); name != "none")
      masters_[keyword] = name;
  }
  for (const HeaderEntry& entry : header.Entries()) {
    if (entry.keyword == "HISTORY") history_ += WithoutBlanks(entry.text);
  }
}

bool StoredCalibration::HasInHistory(std::string_view text) const {
  return Contains(history_, WithoutBlanks(ToAscii(text)));
}

std::optional<StoredCalibration> StoredCalibration::Of(const Storage& storage,
                                                       const std::optional<FinishRecord>& finish) {
  if (!finish || finish->products.empty()) return std::nullopt;
  const absl::StatusOr<SharedBytes> bytes = storage.MapStack(finish->products.front().file);
  const absl::StatusOr<FitsFile> file = bytes.ok() ? ParseFits(*bytes) : bytes.status();
  if (!file.ok() || file->hdus.empty()) return std::nullopt;
  return StoredCalibration(file->hdus.front().header);
}

bool IsSourceOf(const CalibrationGroup& group, const std::string& master) {
  if (!master.starts_with(group.Kind() + " ")) return false;
  // The name ends in "(FILE)" or "(COUNT frames from FILE)", with the file of the first frame.
  return std::ranges::any_of(group.frames, [&](const StoredFrame& frame) {
    const std::string file = ToAscii(frame.info.name.substr(frame.info.name.find_last_of('/') + 1));
    if (master.ends_with(" (" + file + ")")) return true;
    const std::string ending = " frames from " + file + ")";
    if (!master.ends_with(ending)) return false;
    const std::size_t end = master.size() - ending.size();
    std::size_t count = 0;
    std::from_chars(master.data() + (master.rfind('(', end) + 1), master.data() + end, count);
    return count <= group.frames.size();
  });
}

}  // namespace nightjar
