#include "server/observations/replacement.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace nightjar {

absl::Status CheckNoWorse(const std::string& observation_id, const Finished& finished,
                          std::vector<std::string> calibration_losses) {
  constexpr std::size_t kMostLossesNamed = 8;
  std::vector<std::string> losses = std::move(calibration_losses);
  losses.resize(std::min(losses.size(), kMostLossesNamed));
  const auto failed = std::ranges::find(finished.frames, FrameStatus::kFailed, &FrameResult::status);
  if (finished.products.empty() && failed != finished.frames.end())
    losses.push_back(fmt::format("no frame can be stacked ({})", failed->reason));
  if (losses.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "observation {} keeps its stored product, because a new one would be worse: {}. Submit those frames "
      "again, or insist with 'nightjar finish --allow-less-calibrated' (allow_less_calibrated in the API)",
      observation_id, absl::StrJoin(losses, "; ")));
}

std::optional<Irreplaceable> FindIrreplaceable(const Storage& storage, const FinishRecord& earlier,
                                               const std::vector<FrameResult>& results) {
  std::set<std::string_view> lost(earlier.stacked.begin(), earlier.stacked.end());
  for (const FrameResult& result : results) {
    if (result.excluded || result.status == FrameStatus::kStacked || result.status == FrameStatus::kRejected)
      lost.erase(result.id);
  }
  const auto is_there = [&](const StoredProduct& product) { return storage.MapStack(product.file).ok(); };
  if (lost.empty() || std::ranges::none_of(earlier.products, is_there)) return std::nullopt;
  const SetAside destination = storage.NewSetAside();
  return Irreplaceable{
      destination,
      fmt::format("{} of the {} frames in the earlier products, such as {}, cannot be used now, so those "
                  "products are kept in {}",
                  lost.size(), earlier.stacked.size(), *lost.begin(), destination.folder().string())};
}

}  // namespace nightjar
