#include "server/registry/calibration_needs.h"

#include <algorithm>
#include <tuple>

#include "pipeline/calibration/light_path.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/calibration/templates.h"
#include "pipeline/instrument/spectrograph.h"
#include "pipeline/recipe/layers.h"
#include "server/observations/stored_masters.h"
#include "server/storage/stored_header.h"

namespace nightjar {
namespace {

// Of two masters that suit a frame alike, the chooser takes the nearer in time, and one without a time is
// near to every frame. After that it takes one that came combined, the one of more frames, and the later
// arrival.
auto RankOf(const CalibrationGroup& group) {
  return std::tuple(group.info().start.value_or(absl::InfiniteFuture()), group.info().is_master,
                    group.frames.size(), group.id);
}

// Whether `later` serves the frames to come wherever `earlier` would.
bool Replaces(const CalibrationGroup& later, const CalibrationGroup& earlier) {
  const FrameInfo &a = later.info(), &b = earlier.info();
  if (b.type == FrameType::kTemplate) return later.id > earlier.id && SupersedesTemplate(a, b);
  const auto setup = [](const FrameInfo& f) {
    return std::tie(f.type, f.instrument, f.sensor, f.width, f.height, f.bin_x, f.bin_y, f.window_x,
                    f.window_y, f.read_mode, f.gain_setting, f.serial_number);
  };
  if (later.id < earlier.id || later.preferred < earlier.preferred || setup(a) != setup(b) ||
      TelescopesDiffer(a, b))
    return false;
  if (IsSlitCalibration(a) || IsSlitCalibration(b)) {
    // Arcs of several lamps or exposures serve together, so only those of a later night replace them.
    const bool later_night = a.start && b.start && *a.start - *b.start > absl::Hours(16);
    return later_night && a.is_spectrum() == b.is_spectrum() && a.flat_kind == b.flat_kind &&
           a.filter == b.filter && !DispersersDiffer(a, b) && !SlitsDiffer(a, b);
  }
  const bool same_timing =
      a.coadds == b.coadds && a.exposure.has_value() == b.exposure.has_value() && HaveSameExposure(a, b);
  const bool same_temperature = a.temperature && b.temperature ? std::abs(*a.temperature - *b.temperature) <=
                                                                     earlier.recipe.temperature_tolerance
                                                               : a.temperature == b.temperature;
  switch (a.type) {
    case FrameType::kBias:
      return same_temperature;
    case FrameType::kDark:
      return same_temperature && same_timing;
    case FrameType::kFlat:
      return a.filter == b.filter && a.possible_filter == b.possible_filter && a.flat_kind == b.flat_kind &&
             RotatorTurn(a, b) == 0 && (a.flat_kind != FlatKind::kLampOff || same_timing);
    case FrameType::kSky:
      return a.filter == b.filter && a.possible_filter == b.possible_filter;
    default:
      return true;
  }
}

}  // namespace

CalibrationNeeds::CalibrationNeeds(const std::vector<Calibrations::Judged>& frames, absl::Time oldest) {
  std::vector<absl::Time> last_received;
  std::vector<std::pair<CalibrationChoice, Recipe>> judges;
  for (const auto& [frame, header, status] : frames) {
    const FrameRecord& record = frame->record;
    const std::optional<FrameInfo> info = ParseStoredHeader(header);
    // One that cannot be read stays: the fault may pass, and nothing tells what it is needed for.
    if (!info) continue;
    const absl::StatusOr<Recipe> recipe = ResolveRecipe(record.settings->recipe, *info);
    if (!recipe.ok()) continue;
    if (status == FrameStatus::kCalibration) {
      const std::size_t group = AddToGroups(groups_, {record.id, *info}, *recipe, record.preferred).id;
      frames_.resize(groups_.size());
      frames_[group].push_back(frame);
      groups_by_checksum_.emplace(record.checksum, group);
      last_received.resize(groups_.size(), record.received);
      last_received[group] = std::max(last_received[group], record.received);
    } else if (status == FrameStatus::kRejected && record.received < oldest) {
      unused_.push_back({fmt::format("the rejected calibration frame {}", record.name()), {frame}});
    } else if (status == FrameStatus::kRejected) {
      next_to_age_ = std::min(next_to_age_, record.received);
      // Without the bias that showed it to be empty, a rebuilt library would accept it.
      if (info->type == FrameType::kFlat)
        judges.emplace_back(ChooseCalibration(groups_, *info, *recipe), *recipe);
    }
  }
  FindReplaced(last_received, oldest);
  for (const auto& [choice, recipe] : judges) Keep(choice, recipe);
  for (const CalibrationGroup& group : groups_) {
    if (!replacements_.contains(group.id)) Keep(&group, group.recipe);
  }
}

void CalibrationNeeds::FindReplaced(const std::vector<absl::Time>& last_received, absl::Time oldest) {
  std::vector<const CalibrationGroup*> newest_first, current;
  for (const CalibrationGroup& group : groups_) newest_first.push_back(&group);
  std::ranges::sort(newest_first, [](const auto* a, const auto* b) { return RankOf(*a) > RankOf(*b); });
  for (const CalibrationGroup* group : newest_first) {
    // Only one that stays can replace another, or a drifting temperature would leave no dark for its start.
    const auto replacement =
        std::ranges::find_if(current, [&](const auto* later) { return Replaces(*later, *group); });
    if (replacement == current.end()) {
      current.push_back(group);
    } else if (last_received[group->id] < oldest) {
      replacements_[group->id] = *replacement;
    } else {
      next_to_age_ = std::min(next_to_age_, last_received[group->id]);
    }
  }
}

void CalibrationNeeds::Keep(const CalibrationGroup* group, const Recipe& recipe) {
  if (!group) return;
  replacements_.erase(group->id);
  // A master made elsewhere needs nothing, and a sky frame is calibrated only for the frame that it serves.
  if (!has_candidates() || group->info().is_master || group->info().type == FrameType::kSky) return;
  // The choice for a calibration frame depends on no other option.
  if (!followed_.emplace(group->id, recipe.temperature_tolerance, recipe.flat_source).second) return;
  for (const StoredFrame& frame : group->frames) Keep(ChooseCalibration(groups_, frame.info, recipe), recipe);
  for (const CalibrationGroup* lamp : ChooseSlitCalibration(groups_, group->info(), recipe).groups())
    Keep(lamp, recipe);
}

void CalibrationNeeds::Keep(const CalibrationChoice& c, const Recipe& recipe) {
  for (const CalibrationGroup* group : c.groups()) Keep(group, recipe);
}

void CalibrationNeeds::KeepFor(const FrameInfo& frame, const Recipe& recipe) {
  const CalibrationChoice choice = ChooseCalibration(groups_, frame, recipe);
  Keep(choice, recipe);
  for (const CalibrationGroup* group : ChooseSlitCalibration(groups_, frame, recipe).groups())
    Keep(group, recipe);
  // The pixels may prefer a flat of the nights around. One from further off stays if a product names it.
  constexpr double kSecondsOfRivalry = 48 * 3600;
  if (choice.flat) {
    for (const CalibrationGroup* rival : RivalFlats(groups_, *choice.flat, frame, recipe)) {
      if (frame.start && SecondsFrom(*rival, frame) < kSecondsOfRivalry) Keep(rival, recipe);
    }
  }
  for (const StoredFrame* sky : ChooseOffSourceSky(groups_, frame, recipe)) {
    std::erase_if(replacements_, [&](const auto& candidate) { return groups_[candidate.first].Holds(sky); });
    Keep(ChooseCalibration(groups_, sky->info, recipe), recipe);
  }
}

void CalibrationNeeds::KeepUsed(const UsedMaster& master) {
  if (!has_candidates()) return;
  for (const std::uint64_t checksum : master.frames) {
    for (auto [member, end] = groups_by_checksum_.equal_range(checksum); member != end; ++member)
      Keep(&groups_[member->second], groups_[member->second].recipe);
  }
  if (!master.frames.empty()) return;
  const CalibrationGroup* named = nullptr;
  for (const CalibrationGroup& group : groups_) {
    if (!IsSourceOf(group, master)) continue;
    // A camera may use the same file names every night, and then one that stays anyway is as likely.
    if (!replacements_.contains(group.id)) return;
    named = &group;
  }
  if (named) Keep(named, named->recipe);
}

std::vector<CalibrationNeeds::Removal> CalibrationNeeds::Removals() const {
  std::vector<Removal> removals = unused_;
  for (const auto& [group, replacement] : replacements_) {
    removals.push_back(
        {fmt::format("the {}, which the {} has replaced,", groups_[group].Name(), replacement->Name()),
         frames_[group], frames_[replacement->id]});
  }
  return removals;
}

}  // namespace nightjar
