// The end of a spool file, which says what the index says of its frame, so that a lost index can be rebuilt.
// It is part of the stored format: lines of KEY=VALUE with C's escapes, and then a footer,
// "nightjar-trailer LENGTH CHECKSUM\n", with the lines' length and XXH3 in 8 and 16 hexadecimal digits.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/storage/records.h"

namespace nightjar {

struct Trailer {
  FrameRecord frame;              // its profile is left as text
  ObservationRecord observation;  // as it was when the frame came; without an id for a calibration frame
};

std::string EncodeTrailer(const Trailer& trailer);
// The bytes that a trailer takes at the end of `file`. 0 if there is none, or if it fails its checksum.
std::size_t TrailerSize(std::string_view file);
// Keys that it does not know are passed over.
std::optional<Trailer> ParseTrailer(std::string_view file);
// Appends the footer.
std::string SealTrailer(std::string lines);

}  // namespace nightjar
