// The input is read as a calibration frame's header, as the index stores it with the frame's judgement.
#include "pipeline/base/bytes.h"
#include "pipeline/frame/names.h"
#include "server/storage/stored_header.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {

void CheckJudgement(std::string_view input) {
  const SharedBytes copy = ExactCopy(input);
  const std::optional<FrameInfo> info = ParseStoredHeader(AsText(copy.bytes));
  if (!info) return;
  NIGHTJAR_REQUIRE(!NameOf(info->type).empty());
  const std::string written = EncodeHeader(*info);
  NIGHTJAR_REQUIRE(written.size() == input.size() && ParseStoredHeader(written));
}

}  // namespace nightjar::fuzz
