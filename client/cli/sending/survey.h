// Reading files' headers, to decide what is sent and in which order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/instrument/reader.h"

namespace nightjar::cli {

struct InputFile {
  std::string path;
  std::optional<FrameType> type;  // the user's word
  std::vector<FrameInfo> frames;  // one for each detector; empty for a file that cannot be read
};

// Whether a file that gave no frames shows no sign of being one, like the log that `night/*` brings along.
bool IsOtherFile(const InputFile& file);

// Biases, darks, flats and then science frames, each by start time and then path.
void SortForSending(std::vector<InputFile>& files);

// Fills in `frames`, and sorts. Nightjar's own products are dropped, and so, with a note, is each for which
// IsOtherFile holds. The remaining unreadable files stay, to fail by name.
std::vector<InputFile> Survey(std::vector<InputFile> files, const std::shared_ptr<const Profile>& profile);

}  // namespace nightjar::cli
