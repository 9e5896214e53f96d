// A template as a frame: a deep image with a WCS, which is one of our stacks or a survey's.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "pipeline/fits/file.h"
#include "pipeline/frame/frame.h"

namespace nightjar {

// The first of the frame's images is the extension SCI, or else the file's first image. It has no amplifiers,
// and of `info` only the names, the size, the filter, the start, the WCS and the distortion. Without
// `with_pixels` there are no images. Of three colours it takes the grey image. The error has no name.
absl::StatusOr<RawFrame> ReadTemplate(const FitsFile& file, std::string_view name, bool with_pixels = true);
// The same for one bare array.
absl::StatusOr<RawFrame> ReadTemplate(const RawImage& image, const Header& header, std::string_view name);

// Of a template's size, or null. Only our own stacks' flags are known to mean anything.
const RawImage* TemplateVariance(const RawFrame& frame);
const RawImage* TemplateFlags(const RawFrame& frame);

}  // namespace nightjar
