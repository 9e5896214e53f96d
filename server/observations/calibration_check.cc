#include "server/observations/calibration_check.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "pipeline/calibration/master_store.h"
#include "pipeline/fits/text.h"
#include "pipeline/sky/neighbours.h"
#include "server/observations/stored_calibration.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostLossesNamed = 8;

// As the header will have it. "none" for no master.
std::string MasterIn(const Product& product, const std::string& keyword) {
  const auto found = std::ranges::find(product.keywords, keyword, &Keyword::name);
  const auto* name = found == product.keywords.end() ? nullptr : std::get_if<std::string>(&found->value);
  return name ? ToAscii(*name) : "none";
}

// What a master's name does not show: frames that decayed after the library took them, and a flat's own dark.
void FindLossesInWarnings(const StoredCalibration& stored, const Product& product,
                          std::vector<std::string>& losses) {
  const auto flat = stored.masters().find("FLATCOR");
  const bool same_flat = flat != stored.masters().end() && flat->second == MasterIn(product, "FLATCOR");
  for (std::string_view line : product.history) {
    if (!line.starts_with("warning: ")) continue;
    line.remove_prefix(line.find(' ') + 1);
    const bool decayed = Contains(line, "its spool file") &&
                         (Contains(line, "left out of its master") || line.starts_with("the sky frame"));
    if ((decayed || (same_flat && line.starts_with("for the flats, no "))) && !stored.HasInHistory(line))
      losses.emplace_back(line);
  }
}

// Headers do not name off-source skies, so any that is near enough in time may have been used.
bool MayHaveServed(const FrameRecord& sky, const ObservationHistory& history) {
  const absl::Duration reach = absl::Seconds(history.recipe()->idle_time);
  return sky.preferred || std::ranges::any_of(history.KeptFrames(), [&](const auto& frame) {
           return !sky.start || !frame->record.start ||
                  absl::AbsDuration(*sky.start - *frame->record.start) <= reach;
         });
}

// On the worker.
absl::Status FindLossesInLibrary(const StoredCalibration& stored, const ObservationHistory& history,
                                 Calibrations& calibrations, const Product& product,
                                 std::vector<std::string>& losses) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<CalibrationLibrary> library, calibrations.Library());
  for (const auto& [keyword, master] : stored.masters()) {
    const std::string now = MasterIn(product, keyword);
    const auto is_source = [&name = master](const CalibrationGroup& group) {
      return IsSourceOf(group, name);
    };
    // A night-sky flat is made of the observation's own frames.
    const bool at_hand = now == master || master.starts_with("night-sky flat") ||
                         std::ranges::any_of(library->masters().groups(), is_source);
    if (now == "none" || !at_hand) losses.push_back(fmt::format("the {} is missing or damaged", master));
  }
  if (!UsesNeighbours(*history.recipe())) return absl::OkStatus();
  for (const std::shared_ptr<KeptFrame>& frame : calibrations.UnreadableFrames()) {
    if (frame->record.type == FrameType::kSky && MayHaveServed(frame->record, history))
      losses.push_back(fmt::format("the off-source sky {} is missing or damaged", frame->record.name()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCalibrationKept(const Storage& storage, const ObservationHistory& history,
                                  Calibrations& calibrations, const Finished& finished) {
  const std::optional<StoredCalibration> stored = StoredCalibration::Of(storage, history.finish());
  if (!stored) return absl::OkStatus();
  std::vector<std::string> losses;
  if (!finished.products.empty()) {
    const Product& product = finished.products.front();
    NIGHTJAR_RETURN_IF_ERROR(calibrations.worker().Call(
        [&] { return FindLossesInLibrary(*stored, history, calibrations, product, losses); }));
    FindLossesInWarnings(*stored, product, losses);
  } else if (const auto failed =
                 std::ranges::find(finished.frames, FrameStatus::kFailed, &FrameResult::status);
             failed != finished.frames.end()) {
    losses.push_back(fmt::format("no frame can be stacked ({})", failed->reason));
  }
  if (losses.empty()) return absl::OkStatus();
  losses.resize(std::min(losses.size(), kMostLossesNamed));
  return absl::FailedPreconditionError(fmt::format(
      "observation {} keeps its stored product, because a new one would be worse: {}. Submit those frames "
      "again, "
      "or insist with 'nightjar finish --allow-less-calibrated' (allow_less_calibrated in the API)",
      history.id(), absl::StrJoin(losses, "; ")));
}

}  // namespace nightjar
