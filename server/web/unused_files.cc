#include "server/web/unused_files.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace nightjar::web {
namespace {

const std::string& FileKeyOf(const FrameView& frame) {
  return frame.path.empty() ? frame.result.id : frame.path;
}

}  // namespace

void UnusedFiles::TakeLoose(std::span<const FrameView> loose) {
  const std::map<std::string, File> before = std::exchange(files_, {});
  for (const FrameView& frame : loose) {
    if (frame.result.status == FrameStatus::kCalibration) {
      TakeUsed(frame);
      continue;
    }
    const auto known = before.find(FileKeyOf(frame));
    const bool same = known != before.end() && known->second.frame.received == frame.received;
    files_[FileKeyOf(frame)] = {frame, same && known->second.replaced};
  }
}

bool UnusedFiles::Awaits(absl::Time received) const {
  return std::ranges::any_of(files_, [&](const auto& file) {
    return !file.second.replaced && file.second.frame.received < received;
  });
}

void UnusedFiles::TakeUsed(const FrameView& frame) {
  // The parts of one file come at one time, and do not replace each other.
  const auto file = files_.find(FileKeyOf(frame));
  if (file != files_.end() && file->second.frame.received < frame.received) file->second.replaced = true;
}

std::vector<const FrameView*> UnusedFiles::Frames() const {
  std::vector<const FrameView*> frames;
  for (const auto& [key, file] : files_) {
    if (!file.replaced) frames.push_back(&file.frame);
  }
  std::ranges::stable_sort(frames, std::greater(), &FrameView::received);
  return frames;
}

}  // namespace nightjar::web
