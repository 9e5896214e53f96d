// From the sections in a detector's headers to its amplifiers, joined into one trimmed frame.
#pragma once

#include <span>

#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

// Sets the amplifiers and the trimmed size, from `frame.images` and the header of each.
absl::Status LayOutAmplifiers(std::span<const Fields> headers, RawFrame& frame);

// Whether the detector sections of these headers fill a rectangle, without gap or overlap.
bool SectionsAbut(std::span<const Fields> headers);

// From pixels of the trimmed frame to pixels of the amplifier's array.
Affine ToArray(const Amplifier& amplifier);

// Where the file's whole array lies, in pixels of the trimmed frame. For a frame that is put together from
// several arrays, or from pieces that move or turn, this is only the trimmed frame.
Rect UntrimmedBounds(const RawFrame& frame);
// The pixels within those bounds, as a frame of their own.
RawFrame Untrimmed(RawFrame frame);

}  // namespace nightjar
