// A file of any format that Nightjar reads, known by its first bytes.
#pragma once

#include <filesystem>
#include <optional>

#include "pipeline/fits/file.h"
#include "pipeline/formats/ser.h"

namespace nightjar {

struct ImageFile {
  FitsFile fits;  // the file itself, or an XISF file's images; without HDUs for a video
  std::optional<SerVideo> video;
};

// With `any_length`, a file whose pixels lie in it uncompressed, and so take no memory, may have more bytes
// and planes than `limits` allow. Errors are as ParseFits's.
absl::StatusOr<ImageFile> ParseImageFile(SharedBytes bytes, const FitsLimits& limits = {},
                                         bool any_length = false);

// The same for a caller that has no use for a video.
absl::StatusOr<FitsFile> ParseStillImages(SharedBytes bytes, const FitsLimits& limits = {});

// Whether an error of the parsers, or of a reader built on them, means that the file is past a limit.
bool IsPastLimit(const absl::Status& status);
// That error, if the first bytes of a file already show it.
absl::Status CheckLimitsOfBeginning(SharedBytes beginning);

// Each array of the file as it is stored, with its HDU's index: good for a mean or a hash. A video is one,
// whose colours are not sorted into planes.
absl::StatusOr<std::vector<std::pair<int, RawImage>>> StoredArrays(const ImageFile& file);

// Whether the bytes begin as those of a FITS, XISF or SER file do.
bool BeginsAsImageFile(std::span<const std::byte> bytes);

// Whether IsFitsName holds, or the name ends in .xisf or .ser.
bool IsImageFileName(const std::filesystem::path& path);

// The suffix, such as ".cr2", if it is that of an image or a video which Nightjar does not read.
std::optional<std::string> UnreadImageSuffix(const std::filesystem::path& path);

}  // namespace nightjar
