// The input is read as a spool file. It is also given a right footer, so that the checksum hides no parsing.
#include "pipeline/base/bytes.h"
#include "server/storage/trailer.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

void CheckSpoolFile(std::string_view text) {
  const SharedBytes copy = ExactCopy(text);
  const std::string_view file = AsText(copy.bytes);
  NIGHTJAR_REQUIRE(TrailerSize(file) <= file.size());
  const std::optional<Trailer> trailer = ParseTrailer(file);
  if (!trailer) return;
  const FrameRecord& frame = trailer->frame;
  NIGHTJAR_REQUIRE(frame.number > 0 && !frame.id.empty() && frame.settings);
  NIGHTJAR_REQUIRE((frame.type == FrameType::kScience) != trailer->observation.id.empty());

  std::string written = EncodeTrailer(*trailer);
  const std::optional<Trailer> again = ParseTrailer("pixels" + written);
  NIGHTJAR_REQUIRE(again && EncodeTrailer(*again) == written);
  NIGHTJAR_REQUIRE(again->frame.id == frame.id && again->frame.layout == frame.layout &&
                   again->frame.start == frame.start && again->frame.settings->SameAs(*frame.settings));
  written[frame.checksum % written.size()] ^= 1;
  NIGHTJAR_REQUIRE(!ParseTrailer(written));
}

}  // namespace

void CheckTrailer(std::string_view input) {
  CheckSpoolFile(input);
  const std::string sealed = SealTrailer(std::string(input));
  NIGHTJAR_REQUIRE(TrailerSize(sealed) == sealed.size());
  CheckSpoolFile(sealed);
}

}  // namespace nightjar::fuzz
