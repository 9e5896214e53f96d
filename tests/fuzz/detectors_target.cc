// The input is a sibling daemon's answer to /page/detectors.
#include "server/web/detector_list.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {

void CheckDetectors(std::string_view input) {
  const auto entries = web::DecodeDetectors(input, "gpu1:7471", "@1");
  if (!entries.ok()) return;
  for (const web::Edition::Entry& entry : *entries) {
    NIGHTJAR_REQUIRE(entry.view.id.ends_with("@1"));
    const std::vector<const web::Edition::Entry*> one = {&entry};
    const auto again = web::DecodeDetectors(web::EncodeDetectors(one), "gpu1:7471", "");
    NIGHTJAR_REQUIRE(again.ok() && again->size() == 1);
    const web::Edition::Entry& read = again->front();
    NIGHTJAR_REQUIRE(read.view.id == entry.view.id && read.view.stack.bounds == entry.view.stack.bounds);
    NIGHTJAR_REQUIRE(read.wcs.has_value() == entry.wcs.has_value());
    NIGHTJAR_REQUIRE(!read.wcs || read.wcs->to_plane.xy == entry.wcs->to_plane.xy);
  }
}

}  // namespace nightjar::fuzz
