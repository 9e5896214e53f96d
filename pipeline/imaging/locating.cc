// How imaging says where a stack will lie, before it is made.
#include <algorithm>

#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/sky/neighbours.h"

namespace nightjar {
namespace {

// So many of the usable ones, spread evenly from the first on.
std::vector<SweptFrame> SomeOf(std::vector<SweptFrame> records, std::size_t most) {
  std::erase_if(records, [](const SweptFrame& record) { return !record.usable(); });
  if (records.size() <= most) return records;
  std::vector<SweptFrame> chosen;
  for (std::size_t k = 0; k < most; ++k) chosen.push_back(records[k * records.size() / most]);
  return chosen;
}

}  // namespace

CoroutineJob ImagingEngine::FindOnSky(bool all_frames, std::optional<Grid>& found) {
  constexpr std::size_t kSecondTry = 5;  // the first frame may be clouded
  if (!catalog() || !recipe().solve || !recipe().motion.empty() || !all_kept()) co_return absl::OkStatus();
  std::vector<SweptFrame> records = UnreducedRecords();
  // Frames may have come in any order, and the grid must not depend on that.
  std::ranges::sort(records, IsEarlier, &SweptFrame::stored);
  std::size_t count = all_frames ? records.size() : UsesNeighbours(recipe()) ? kSecondTry : 1;
  for (;; count = kSecondTry) {
    Finisher finisher(context_, SomeOf(records, count), {.on_own_pixels = true});
    for (CoroutineJob job = finisher.Locate(found); job.Resume();) co_yield {};
    if (found || count >= std::min(kSecondTry, records.size())) co_return absl::OkStatus();
  }
}

}  // namespace nightjar
