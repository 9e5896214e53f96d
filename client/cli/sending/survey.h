// Reading files' headers, to decide what is sent and in which order.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/sending/unread_images.h"
#include "pipeline/instrument/reader.h"

namespace nightjar::cli {

struct InputFile {
  std::string path;
  std::optional<FrameType> type;       // the user's word
  std::vector<FrameInfo> frames;       // one for each detector; empty for a file that cannot be read
  std::vector<FileSummary::Run> runs;  // as in FileSummary; with any, the file is sent in parts
  absl::Status problem;                // why it cannot be read
  bool fails_unsent = false;           // as FailsUnsent says
  // Where the file is now, if it is unchanged. With this, frames that are refused for now are sent again.
  std::function<std::optional<std::string>()> locate;

  bool is_template() const { return type == FrameType::kTemplate && !frames.empty(); }
  // Otherwise it is read part by part, or not at all.
  bool needs_contents() const { return runs.empty() && !fails_unsent; }
  // Of frames[index].
  int exposures(std::size_t index) const {
    return runs.empty() ? std::max(frames[index].series_length, 1) : runs[index].exposures;
  }
};

// A file that cannot be read goes to the daemon, so that its log and its page tell of it. But a long one that
// is cut short or too large is not worth the memory.
bool FailsUnsent(const absl::Status& problem, std::size_t bytes);

// Whether a file that gave no frames shows no sign of being one, like the log that `night/*` brings along.
bool IsOtherFile(const InputFile& file);

// Biases, darks, flats and then science frames, each by start time and then path.
void SortForSending(std::vector<InputFile>& files);

// Fills in `frames`, and sorts. Nightjar's own products are dropped, and so is each for which IsOtherFile
// holds: into `unread`, or else with a note. The remaining unreadable files stay, to fail by name.
std::vector<InputFile> Survey(std::vector<InputFile> files, const ReadOptions& options, UnreadImages& unread);

}  // namespace nightjar::cli
