#include "pipeline/calibration/matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "pipeline/calibration/light_path.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

// Evening and morning frames make one master, and those of the next evening another.
constexpr double kSecondsBetweenNights = 16 * 3600;

const char* KindOf(const FrameInfo& info) {
  switch (info.type) {
    case FrameType::kBias:
      return "bias";
    case FrameType::kDark:
      return "dark";
    case FrameType::kFlat:
      return info.flat_kind == FlatKind::kLampOff    ? "lamp-off flat"
             : info.flat_kind == FlatKind::kTwilight ? "twilight flat"
                                                     : "flat";
    case FrameType::kBadPixels:
      return "bad-pixel map";
    case FrameType::kLinearity:
      return "linearity cube";
    case FrameType::kArc:
      return "arc";
    case FrameType::kStandard:
      return "standard";
    case FrameType::kTemplate:
      return "template";
    default:
      return "sky";
  }
}

bool IsLampOff(const FrameInfo& info) {
  return info.type == FrameType::kFlat && info.flat_kind == FlatKind::kLampOff;
}

bool IsUnlit(const FrameInfo& info) {
  return info.type == FrameType::kBias || info.type == FrameType::kDark;
}

bool HaveSameSize(const FrameInfo& a, const FrameInfo& b) {
  return a.width == b.width && a.height == b.height && a.rgb == b.rgb;
}

std::string ShapeText(const FrameInfo& info) {
  return fmt::format("{}x{}{}", info.width, info.height, info.rgb ? " RGB" : "");
}

bool HaveSameWindow(const FrameInfo& a, const FrameInfo& b) {
  return std::tie(a.bin_x, a.bin_y, a.window_x, a.window_y) ==
         std::tie(b.bin_x, b.bin_y, b.window_x, b.window_y);
}

// What one of them does not state cannot differ.
bool Differ(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && !absl::EqualsIgnoreCase(a, b);
}

bool AreOfOneCamera(const FrameInfo& a, const FrameInfo& b) {
  return !Differ(a.instrument, b.instrument) && !Differ(a.sensor, b.sensor);
}

bool AreAlike(double seconds, double other_seconds) {
  return !(std::abs(seconds - other_seconds) > 0.01 * std::max(seconds, other_seconds));
}

double DegreesApart(const FrameInfo& a, const FrameInfo& b) {
  return a.temperature && b.temperature ? std::abs(*a.temperature - *b.temperature) : 0;
}

double SecondsApart(const FrameInfo& a, const FrameInfo& b) {
  return a.start && b.start ? std::abs(absl::ToDoubleSeconds(*a.start - *b.start)) : 0;
}

// A rotator that follows the sky turns on from flat to flat.
bool IsAtAngleOf(const CalibrationGroup& group, const FrameInfo& info) {
  return std::ranges::any_of(group.frames,
                             [&](const StoredFrame& frame) { return RotatorTurn(frame.info, info) == 0; });
}

bool Belongs(const CalibrationGroup& group, const FrameInfo& info, const Recipe& recipe) {
  const FrameInfo& first = group.info();
  const bool combines = !IsReadyMade(first) && !IsReadyMade(info);
  if (!combines || first.type != info.type || !AreOfOneCamera(first, info) || !HaveSameSize(first, info) ||
      !HaveSameWindow(first, info) || first.read_mode != info.read_mode ||
      first.gain_setting != info.gain_setting || Differ(first.serial_number, info.serial_number) ||
      TelescopesDiffer(first, info) ||
      std::max(SecondsApart(first, info), SecondsApart(group.frames.back().info, info)) >
          kSecondsBetweenNights) {
    return false;
  }
  if (IsSlitCalibration(first) || IsSlitCalibration(info)) return AreOfOneSeries(first, info);
  const bool same_timing =
      first.coadds == info.coadds && (info.type == FrameType::kBias || HaveSameExposure(first, info));
  if (IsUnlit(info)) return same_timing && DegreesApart(first, info) <= recipe.temperature_tolerance;
  if (first.flat_kind != info.flat_kind || MatchFilters(first, info) != FilterMatch::kSame) return false;
  if (IsLampOff(info)) return same_timing;
  return info.type != FrameType::kFlat || IsAtAngleOf(group, info);
}

// In all but time. Lower is better, by the first element that differs.
auto SetupDistance(const CalibrationGroup& group, const FrameInfo& frame, const Recipe& recipe) {
  const FrameInfo& info = group.info();
  const bool unlit = IsUnlit(info);
  double exposure = 0;
  if (info.type == FrameType::kDark) {
    // Scaling a dark down shrinks its noise, and scaling one up magnifies it.
    const double ratio = std::log(std::max(CoaddSeconds(info), 1e-3) / std::max(CoaddSeconds(frame), 1e-3));
    exposure = std::isnan(ratio) ? 1e-3 : HaveSameExposure(info, frame) ? 0 : ratio > 0 ? ratio : -3 * ratio;
  }
  const bool flat = info.type == FrameType::kFlat;
  const bool wants_twilight = flat && recipe.flat_source == FlatSource::kTwilightDifferences;
  const FilterMatch filter = flat ? MatchFilters(info, frame) : FilterMatch::kSame;
  const bool lit = flat && !IsLampOff(info);
  return std::tuple(
      !group.preferred, filter == FilterMatch::kOther, !AreOfOneCamera(info, frame),
      Differ(info.serial_number, frame.serial_number), !HaveSameWindow(info, frame),
      unlit && Differ(info.read_mode, frame.read_mode),
      unlit && Differ(info.gain_setting, frame.gain_setting), lit && TelescopesDiffer(info, frame), filter,
      lit && !IsAtAngleOf(group, frame) ? std::round(RotatorTurn(info, frame)) : 0,
      wants_twilight && info.flat_kind != FlatKind::kTwilight,
      info.type == FrameType::kDark && DegreesApart(info, frame) > recipe.temperature_tolerance, exposure,
      // Two telescopes may each have a camera of one model, or share one.
      TelescopesDiffer(info, frame),
      unlit ? std::round(DegreesApart(info, frame) / std::max(recipe.temperature_tolerance, 0.1)) : 0);
}

auto Distance(const CalibrationGroup& group, const FrameInfo& frame, const Recipe& recipe) {
  return std::tuple(SetupDistance(group, frame, recipe),
                    std::floor(SecondsApart(group.info(), frame) / kSecondsBetweenNights),
                    !group.info().is_master, -std::ssize(group.frames), SecondsApart(group.info(), frame));
}

// Whether the group may serve the frame, if it has the right size.
bool Qualifies(const CalibrationGroup& group, const FrameInfo& frame) {
  const FrameInfo& info = group.info();
  if (IsSlitCalibration(info)) return false;
  const bool has_filter = info.type == FrameType::kFlat || info.type == FrameType::kSky;
  return group.preferred ||
         (AreOfOneCamera(info, frame) && (!has_filter || MatchFilters(info, frame) != FilterMatch::kOther));
}

// A master's header often says nothing of binning or window, so only raw flats are held to them.
bool HasShapeOf(const CalibrationGroup& group, const FrameInfo& frame) {
  const FrameInfo& info = group.info();
  return HaveSameSize(info, frame) &&
         (group.preferred || info.is_master || info.type != FrameType::kFlat || HaveSameWindow(info, frame));
}

// Empty unless the group is too far in time from the frame.
std::string AgeDoubt(const CalibrationGroup& group, const FrameInfo& frame, const Recipe& recipe) {
  const FrameInfo& info = group.info();
  const bool flat = info.type == FrameType::kFlat;
  const double limit = flat ? recipe.max_flat_age : IsUnlit(info) ? recipe.max_dark_age : 0;
  const double days = SecondsFrom(group, frame) / 86400;
  // A flat is so bright that what has changed in an old bias is lost in it.
  if (limit == 0 || days <= limit || !info.start || frame.type == FrameType::kFlat) return "";
  return fmt::format("the {} is of {}, {:.0f} days {} than the frame: take new ones, or raise {}",
                     group.Name(), IsoTime(*info.start).substr(0, 10), days,
                     info.start < frame.start ? "older" : "newer",
                     flat ? "flat.max_age" : "calibration.max_age");
}

class Chooser {
 public:
  Chooser(const CalibrationGroups& groups, const FrameInfo& frame, const Recipe& recipe,
          std::vector<std::string>& warnings)
      : groups_(groups), frame_(frame), recipe_(recipe), warnings_(warnings) {}

  const CalibrationGroup* Best(FrameType type, bool lamp_off = false) const {
    const CalibrationGroup *best = nullptr, *misfit = nullptr, *equal = nullptr;
    std::vector<const CalibrationGroup*> fitting;
    for (const CalibrationGroup& group : groups_) {
      const FrameInfo& info = group.info();
      if (info.type != type || IsLampOff(info) != lamp_off || (lamp_off && !HaveSameExposure(info, frame_)) ||
          !Qualifies(group, frame_))
        continue;
      if (HasShapeOf(group, frame_)) {
        fitting.push_back(&group);
      } else if (!misfit || group.preferred) {
        misfit = &group;
      }
    }
    if (type == FrameType::kFlat) KeepNearestNight(fitting);
    decltype(Distance(*best, frame_, recipe_)) least;
    for (const CalibrationGroup* group : fitting) {
      const auto distance = Distance(*group, frame_, recipe_);
      if (!best || distance < least) {
        best = group, equal = nullptr, least = distance;
      } else if (distance == least) {
        equal = std::exchange(best, group);
      }
    }
    if (misfit && (!best || (misfit->preferred && !best->preferred))) {
      warnings_.push_back(fmt::format("the {} is not used: it does not fit frames of {} in their window",
                                      misfit->Name(), ShapeText(frame_)));
    }
    // Raw frames that were taken for masters end up here too, and would go unused without a word.
    if (equal && best->info().is_master) {
      warnings_.push_back(
          fmt::format("the master {} is used, and not the {}, which fits as well but came earlier",
                      best->Name(), equal->Name()));
    }
    if (best) std::ranges::move(DoubtsAbout(*best, frame_, recipe_), std::back_inserter(warnings_));
    return best;
  }

 private:
  // Dust moves and cameras are remounted, so no number of frames makes up for being of another night.
  void KeepNearestNight(std::vector<const CalibrationGroup*>& flats) const {
    if (flats.size() < 2) return;
    const CalibrationGroup* nearest = std::ranges::min(flats, {}, [&](const CalibrationGroup* group) {
      return std::pair(SetupDistance(*group, frame_, recipe_), SecondsFrom(*group, frame_));
    });
    std::erase_if(flats, [&](const CalibrationGroup* group) {
      return SecondsApart(group->info(), nearest->info()) > kSecondsBetweenNights;
    });
  }

  const CalibrationGroups& groups_;
  const FrameInfo& frame_;
  const Recipe& recipe_;
  std::vector<std::string>& warnings_;
};

}  // namespace

std::string CalibrationGroup::Kind() const {
  return KindOf(info());
}

std::string CalibrationGroup::Name() const {
  std::string name = Kind();
  if (info().type == FrameType::kDark && info().exposure) name += fmt::format(" {:g} s", *info().exposure);
  if (info().type == FrameType::kFlat && !FilterNameOf(info()).empty()) name += " " + FilterNameOf(info());
  name += " " + ShapeText(info()) + " ";
  const std::string file = info().name.substr(info().name.find_last_of('/') + 1);
  return name + (frames.size() == 1 ? fmt::format("({})", file)
                                    : fmt::format("({} frames from {})", frames.size(), file));
}

bool IsReadyMade(const FrameInfo& info) {
  return info.is_master || info.type == FrameType::kBadPixels || info.type == FrameType::kLinearity;
}

bool IsEarlier(const StoredFrame& a, const StoredFrame& b) {
  return std::tie(a.info.start, a.id) < std::tie(b.info.start, b.id);
}

double CoaddSeconds(const FrameInfo& info) {
  return info.exposure.value_or(NAN) / info.coadds;
}

int CoaddsOf(const FrameInfo& calibration, const FrameInfo& frame) {
  const bool says_nothing = (calibration.is_master || !calibration.exposure) && calibration.coadds == 1;
  return says_nothing && AreAlike(calibration.exposure.value_or(NAN), frame.exposure.value_or(NAN))
             ? frame.coadds
             : calibration.coadds;
}

bool HaveSameExposure(const FrameInfo& calibration, const FrameInfo& frame) {
  return AreAlike(calibration.exposure.value_or(NAN) / CoaddsOf(calibration, frame), CoaddSeconds(frame));
}

CalibrationGroup& AddToGroups(CalibrationGroups& groups, StoredFrame frame, const Recipe& recipe,
                              bool preferred) {
  const std::optional<absl::Time> start = frame.info.start;
  const absl::Time too_early =
      start ? *start - absl::Seconds(kSecondsBetweenNights + 1) : absl::InfinitePast();
  const auto near = std::ranges::lower_bound(groups, too_early, {}, &CalibrationGroup::horizon);
  const auto found = std::find_if(near, groups.end(), [&](const CalibrationGroup& group) {
    return group.preferred == preferred && Belongs(group, frame.info, recipe);
  });
  const absl::Time last_horizon = groups.empty() ? absl::InfinitePast() : groups.back().horizon;
  CalibrationGroup& group =
      found != groups.end()
          ? *found
          : groups.emplace_back(CalibrationGroup{
                .id = static_cast<int>(groups.size()), .preferred = preferred, .horizon = last_horizon});
  // A frame without a time is near to every other.
  const absl::Time horizon =
      IsReadyMade(frame.info) ? absl::InfinitePast() : start.value_or(absl::InfiniteFuture());
  for (auto later = groups.begin() + group.id; later != groups.end() && later->horizon < horizon; ++later)
    later->horizon = horizon;
  const auto place = std::upper_bound(group.frames.begin(), group.frames.end(), frame, IsEarlier);
  group.frames.insert(place, std::move(frame));
  group.recipe = recipe;
  return group;
}

double SecondsFrom(const CalibrationGroup& group, const FrameInfo& frame) {
  double least = INFINITY;
  for (const StoredFrame& own : group.frames) least = std::min(least, SecondsApart(own.info, frame));
  return least;
}

std::vector<std::string> DoubtsAbout(const CalibrationGroup& group, const FrameInfo& frame,
                                     const Recipe& recipe) {
  const FrameInfo& info = group.info();
  std::vector<std::string> doubts;
  if (info.type == FrameType::kFlat &&
      (!IsLampOff(info) || MatchFilters(info, frame) == FilterMatch::kOther)) {
    const StoredFrame& least_turned = *std::ranges::min_element(
        group.frames, {}, [&](const StoredFrame& flat) { return RotatorTurn(flat.info, frame); });
    doubts = LightPathDoubts(least_turned.info, frame, group.preferred);
  }
  const auto report = [&](const char* what, const auto& theirs, const auto& ours) {
    doubts.push_back(fmt::format("the {} has {} {}, but the frame has {}", KindOf(info), what, theirs, ours));
  };
  if (Differ(info.serial_number, frame.serial_number))
    report("the camera's serial number", info.serial_number, frame.serial_number);
  if (std::string age = AgeDoubt(group, frame, recipe); !age.empty()) doubts.push_back(std::move(age));
  if (frame.row_order == RowOrder::kTopDown && info.row_order == RowOrder::kUnstated) {
    doubts.push_back(fmt::format(
        "the frame is TOP-DOWN, but the {} has no ROWORDER and is taken as BOTTOM-UP; if it is "
        "stored like the frame, give an --instrument profile with values.row_order = \"TOP-DOWN\"",
        group.Name()));
  }
  const auto is_top_down = [](const StoredFrame& own) { return own.info.row_order == RowOrder::kTopDown; };
  if (frame.row_order == RowOrder::kUnstated && !IsReadyMade(info) &&
      std::ranges::all_of(group.frames, is_top_down)) {
    doubts.push_back(fmt::format(
        "the {} is TOP-DOWN, but the frame has no ROWORDER and is taken as BOTTOM-UP; if they are "
        "stored alike, give an --instrument profile with values.row_order = \"TOP-DOWN\"",
        group.Name()));
  }
  if (!IsUnlit(info)) return doubts;
  if (!info.is_master && !HaveSameWindow(info, frame))
    doubts.push_back(fmt::format("the {} has another binning or window", KindOf(info)));
  if (Differ(info.read_mode, frame.read_mode)) report("read mode", info.read_mode, frame.read_mode);
  if (Differ(info.gain_setting, frame.gain_setting))
    report("gain setting", info.gain_setting, frame.gain_setting);
  if (info.type == FrameType::kDark && DegreesApart(info, frame) > recipe.temperature_tolerance) {
    report("a temperature of", fmt::format("{:.0f} C", *info.temperature),
           fmt::format("{:.0f} C", *frame.temperature));
  }
  return doubts;
}

std::vector<const CalibrationGroup*> RivalFlats(const CalibrationGroups& groups,
                                                const CalibrationGroup& chosen, const FrameInfo& frame,
                                                const Recipe& recipe) {
  constexpr std::size_t kMostRivals = 4;
  std::vector<const CalibrationGroup*> rivals;
  for (const CalibrationGroup& group : groups) {
    if (&group != &chosen && group.info().type == FrameType::kFlat && !IsLampOff(group.info()) &&
        Qualifies(group, frame) && HasShapeOf(group, frame) &&
        SetupDistance(group, frame, recipe) == SetupDistance(chosen, frame, recipe))
      rivals.push_back(&group);
  }
  std::ranges::sort(rivals, {}, [&](const CalibrationGroup* group) {
    return std::pair(SecondsFrom(*group, frame), group->frames.front().id);
  });
  rivals.resize(std::min(rivals.size(), kMostRivals));
  return rivals;
}

CalibrationChoice ChooseCalibration(const CalibrationGroups& groups, const FrameInfo& frame,
                                    const Recipe& recipe) {
  CalibrationChoice choice;
  const Chooser chooser(groups, frame, recipe, choice.warnings);
  choice.linearity = chooser.Best(FrameType::kLinearity);
  if (IsUnlit(frame) || IsLampOff(frame)) return choice;
  if (frame.type == FrameType::kFlat) {
    choice.lamp_off = frame.flat_kind == FlatKind::kLampOn ? chooser.Best(FrameType::kFlat, true) : nullptr;
    if (choice.lamp_off) return choice;
  } else {
    // A spectrum's flat is no master: see slit_matching.h.
    if (!frame.is_spectrum()) choice.flat = chooser.Best(FrameType::kFlat);
    choice.bad_pixels = chooser.Best(FrameType::kBadPixels);
    if (!choice.flat && !frame.is_spectrum() && recipe.flat_source != FlatSource::kNightSky) {
      const std::string& filter = FilterNameOf(frame);
      choice.warnings.push_back(filter.empty() ? "no flat" : "no flat for filter " + filter);
    }
  }
  choice.bias = chooser.Best(FrameType::kBias);
  choice.dark = chooser.Best(FrameType::kDark);
  if (!choice.dark) {
    // A flat is too short and bright for dark current to matter, and in a spectrum it goes with the sky.
    if (!choice.bias || (frame.type != FrameType::kFlat && !frame.is_spectrum()))
      choice.warnings.push_back(choice.bias ? "no dark" : "no dark and no bias");
  } else if (!choice.bias && !HaveSameExposure(choice.dark->info(), frame)) {
    choice.warnings.push_back(fmt::format(
        "no dark of {:g} s, and no bias with which to scale one: the dark of {:g} s is subtracted unscaled",
        CoaddSeconds(frame), CoaddSeconds(choice.dark->info())));
  }
  return choice;
}

std::vector<const StoredFrame*> ChooseOffSourceSky(const CalibrationGroups& groups, const FrameInfo& frame,
                                                   const Recipe& recipe) {
  std::vector<const StoredFrame*> skies;
  for (const CalibrationGroup& group : groups) {
    const FrameInfo& info = group.info();
    if (info.type != FrameType::kSky || !HaveSameSize(info, frame) || !Qualifies(group, frame)) continue;
    for (const StoredFrame& sky : group.frames) {
      if (group.preferred || SecondsApart(sky.info, frame) <= recipe.idle_time) skies.push_back(&sky);
    }
  }
  std::stable_sort(skies.begin(), skies.end(), [&](const StoredFrame* a, const StoredFrame* b) {
    return SecondsApart(a->info, frame) < SecondsApart(b->info, frame);
  });
  skies.resize(std::min<std::size_t>(skies.size(), recipe.sky_frames));
  return skies;
}

}  // namespace nightjar
