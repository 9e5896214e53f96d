#include "pipeline/calibration/master_store.h"

#include <algorithm>
#include <iterator>

#include "pipeline/base/status.h"
#include "pipeline/calibration/remaining.h"
#include "pipeline/calibration/row_order.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/detector/channels.h"
#include "pipeline/frame/failed_load.h"
#include "pipeline/instrument/bayer.h"
#include "pipeline/registration/dither.h"

namespace nightjar {
namespace {

constexpr std::size_t kCachedMasters = 8, kCachedSets = 3, kCachedShadings = 128, kCachedStrips = 16;

// Moves the first entry that fits to the front, or puts a new one there.
template <class Entry, class Fits, class Make>
const Entry& Cached(std::list<Entry>& cache, std::size_t capacity, Fits fits, Make make) {
  if (const auto found = std::find_if(cache.begin(), cache.end(), fits); found != cache.end()) {
    cache.splice(cache.begin(), cache, found);
  } else {
    cache.push_front(make());
    if (cache.size() > capacity) cache.pop_back();
  }
  return cache.front();
}

// Recipes that differ only in later steps share their masters.
bool CalibrateAlike(const Recipe& a, const Recipe& b) {
  const auto options = [](const Recipe& r) {
    return std::tie(r.gain, r.read_noise, r.reference_pixels, r.readout, r.fowler_pairs, r.overscan_method,
                    r.overscan_order, r.linearity, r.amplifier_linearity, r.hot_pixel_sigma, r.hot_pixel_rate,
                    r.flat_source, r.flat_low, r.flat_high, r.bayer_pattern);
  };
  return options(a) == options(b);
}

bool IsFlatField(const FrameInfo& info) {
  return info.type == FrameType::kFlat && info.flat_kind != FlatKind::kLampOff;
}

std::string Version(const CalibrationGroup* group) {
  return group ? fmt::format("{}.{} ", group->id, group->frames.size()) : "- ";
}

std::string Versions(const CalibrationChoice& c) {
  return Version(c.bias) + Version(c.dark) + Version(c.flat) + Version(c.lamp_off) + Version(c.bad_pixels) +
         Version(c.linearity);
}

// The group that has the master's first frame, or else `fallback`.
const CalibrationGroup& GroupOf(const CalibrationGroups& groups, const Master& master,
                                const CalibrationGroup& fallback) {
  const auto is_first = [&](const StoredFrame& frame) {
    return frame.info.name == master.info.name && frame.info.start == master.info.start;
  };
  for (const CalibrationGroup& group : groups) {
    if (std::ranges::any_of(group.frames, is_first)) return group;
  }
  return fallback;
}

// A lamp or the twilight changes its colour from flat to flat, so each colour is scaled by its own level.
LoadedCalibration Balanced(Backend& backend, LoadedCalibration flat, const FrameInfo& info) {
  if (!IsColour(info)) return flat;
  const std::array<double, kColours> levels = BalanceColours(backend, flat.adu, info);
  flat.green = GreenChannelOf(info), flat.bayer_pattern = info.bayer_pattern;
  for (int k = 0; k < kColours; ++k) {
    if (const double share = levels[k] / levels[kGreen]; share > 0 && std::isfinite(share))
      flat.colours[k] = share;
  }
  return flat;
}

}  // namespace

CalibrationGroup& MasterStore::Add(StoredFrame frame, const Recipe& recipe, bool preferred) {
  OnFailedLoad(frame, [count = failed_reads_] { ++*count; });
  CalibrationGroup& group = AddToGroups(groups_, std::move(frame), recipe, preferred);
  ++revision_;
  if (group.info().type == FrameType::kTemplate) return group;  // it calibrates nothing
  sets_.clear();
  signatures_.clear();
  if (HasMaster(group) && std::find(outdated_.begin(), outdated_.end(), &group) == outdated_.end()) {
    outdated_.push_back(&group);
  }
  return group;
}

std::string MasterStore::SignatureOf(const CalibrationGroup* group, const Recipe& recipe) const {
  if (!group || group->info().is_master) return Version(group);
  std::string of_part, previous;
  std::string& signature = group == &groups_[group->id]
                               ? signatures_[{group->id, recipe.temperature_tolerance, recipe.flat_source}]
                               : of_part;
  if (!signature.empty()) return signature;
  signature = Version(group);
  for (const StoredFrame& frame : group->frames) {
    std::string needs = Versions(ChooseCalibration(groups_, frame.info, recipe));
    if (needs != previous) signature += needs;
    previous = std::move(needs);
  }
  return signature;
}

std::string MasterStore::Signature(const FrameInfo& frame, const Recipe& recipe) const {
  const CalibrationChoice choice = ChooseCalibration(groups_, frame, recipe);
  std::string signature = Versions(choice) + SignatureOf(choice.flat, recipe);
  if (choice.flat) {
    for (const CalibrationGroup* rival : RivalFlats(groups_, *choice.flat, frame, recipe))
      signature += Version(rival);
  }
  for (const StoredFrame* sky : ChooseOffSourceSky(groups_, frame, recipe)) signature += sky->id;
  for (const CalibrationGroup* group : ChooseSlitCalibration(groups_, frame, recipe).groups())
    signature += Version(group) + Signature(group->info(), recipe);
  return signature;
}

// Of the group's middle frame. Empty where it cannot be compared with `frame`'s.
std::vector<Strip> MasterStore::StripsOf(const CalibrationGroup* group, const FrameInfo& frame,
                                         const Recipe& recipe) {
  if (!group) return {};
  const FrameInfo& info = group->info();
  if (info.is_master || std::tie(info.read_mode, info.gain_setting, info.coadds) !=
                            std::tie(frame.read_mode, frame.gain_setting, frame.coadds))
    return {};
  const auto measure = [&] {
    CachedStrips entry{Version(group), recipe};
    const absl::StatusOr<std::shared_ptr<const RawFrame>> raw =
        group->frames[group->frames.size() / 2].load();
    if (!raw.ok() || std::ranges::all_of((*raw)->amplifiers, &Rect::empty, &Amplifier::overscan))
      return entry;
    if (const auto uploaded = UploadedFrame::Make(backend_, **raw, recipe); uploaded.ok())
      entry.strips = uploaded->strips();
    return entry;
  };
  const auto fits = [&](const CachedStrips& entry) {
    return entry.key == Version(group) && CalibrateAlike(entry.recipe, recipe);
  };
  return Cached(strips_, kCachedStrips, fits, measure).strips;
}

KnownStrips MasterStore::StripsFor(const CalibrationChoice& choice, const FrameInfo& frame,
                                   const Recipe& recipe) {
  // A strip that gets light gets dark current too, so the unlit frames of the same exposure are the best
  // guide.
  const bool timed = choice.dark && HaveSameExposure(choice.dark->info(), frame);
  KnownStrips known;
  for (const CalibrationGroup* group :
       {choice.lamp_off, timed ? choice.dark : nullptr, choice.bias, choice.dark}) {
    if (known.unlit.empty()) known.unlit = StripsOf(group, frame, recipe);
  }
  known.flat = StripsOf(choice.flat, frame, recipe);
  return known;
}

// With `flat_warnings`, the frame is to go into a flat: it loses its bias and dark, and what is amiss with
// those is noted there.
absl::StatusOr<LoadedCalibration> MasterStore::Load(const StoredFrame& frame, const Recipe& recipe,
                                                    std::vector<std::string>* flat_warnings) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<const RawFrame> raw, frame.load());
  FrameInfo info = frame.info;
  // The night sky is no lamp, so no lamp-off frame belongs to it.
  if (flat_warnings && info.type != FrameType::kFlat)
    info.type = FrameType::kFlat, info.flat_kind = FlatKind::kTwilight;
  const CalibrationChoice choice = Remaining(ChooseCalibration(groups_, info, recipe), info);
  const bool is_cube = info.type == FrameType::kLinearity;
  const LinearityCube linearity =
      is_cube ? LinearityCube{} : CubeOf(StoredLike(backend_, MasterOf(choice.linearity, recipe), info));
  NIGHTJAR_ASSIGN_OR_RETURN(UploadedFrame uploaded, UploadedFrame::Make(backend_, *raw, recipe, linearity));
  if (flat_warnings) uploaded.CheckStrips(StripsFor(choice, info, recipe));
  LoadedCalibration loaded{is_cube ? uploaded.Planes() : uploaded.Linear(), uploaded.Model({}),
                           uploaded.pedestal()};
  if (!flat_warnings) return loaded;
  const FrameInfo coloured = WithRecipePattern(raw->info, recipe);
  if (info.is_master) return Balanced(backend_, std::move(loaded), coloured);

  const std::shared_ptr<const Master> lamp_off =
      StoredLike(backend_, MasterOf(choice.lamp_off, recipe), info);
  if (lamp_off && lamp_off->image) {
    const double scale = static_cast<double>(info.coadds) / CoaddsOf(lamp_off->info, info);
    backend_.Run(AddScaled{loaded.adu, 1, lamp_off->image, static_cast<float>(-scale), 0, loaded.adu});
  } else {
    const std::shared_ptr<const CalibrationSet> set = SetFrom(choice, info, recipe, nullptr);
    backend_.Run(AddScaled{loaded.adu, 1, set->planes.offset, -1,
                           static_cast<float>(uploaded.OffsetShift(set->planes)), loaded.adu});
  }
  for (const std::string& warning : choice.warnings) {
    const std::string sentence = "for the flats, " + warning;
    if (std::find(flat_warnings->begin(), flat_warnings->end(), sentence) == flat_warnings->end())
      flat_warnings->push_back(sentence);
  }
  return Balanced(backend_, std::move(loaded), coloured);
}

Master MasterStore::MakeFlat(std::string name, std::span<const StoredFrame> frames, MasterKind kind,
                             const Recipe& recipe) {
  std::vector<std::string> warnings;
  Master master = MakeMaster(backend_, std::move(name), frames, kind,
                             [&](const StoredFrame& frame) { return Load(frame, recipe, &warnings); });
  if (kind != MasterKind::kDifferences)
    master.warnings.insert(master.warnings.end(), warnings.begin(), warnings.end());
  return master;
}

Master MasterStore::Make(const CalibrationGroup& group, const Recipe& recipe) {
  const FrameInfo& info = group.info();
  if (!IsFlatField(info)) {
    return MakeMaster(backend_, group.Name(), group.frames, MasterKind::kLevel,
                      [&](const StoredFrame& frame) { return Load(frame, recipe, nullptr); });
  }
  MasterKind kind = info.flat_kind == FlatKind::kTwilight ? MasterKind::kSkyFlat : MasterKind::kLampFlat;
  if (recipe.flat_source == FlatSource::kTwilightDifferences && !info.is_master)
    kind = MasterKind::kDifferences;
  return MakeFlat(group.Name(), group.frames, kind, recipe);
}

std::shared_ptr<const Master> MasterStore::MasterOf(const CalibrationGroup* group, const Recipe& recipe) {
  if (!group) return nullptr;
  const std::string signature = SignatureOf(group, recipe);
  std::erase(outdated_, group);
  return CachedMasterOf(*group, signature, recipe);
}

std::shared_ptr<const Master> MasterStore::MasterOfPart(const CalibrationGroup& part, const Recipe& recipe) {
  const std::string signature =
      "from " + part.frames.front().id + " of " + Version(&groups_[part.id]) + SignatureOf(&part, recipe);
  return CachedMasterOf(part, signature, recipe);
}

std::shared_ptr<const Master> MasterStore::CachedMasterOf(const CalibrationGroup& group,
                                                          const std::string& signature,
                                                          const Recipe& recipe) {
  const auto fits = [&](const CachedMaster& entry) {
    return entry.signature == signature && CalibrateAlike(entry.recipe, recipe);
  };
  const auto make = [&] {
    return CachedMaster{signature, recipe, std::make_shared<const Master>(Make(group, recipe))};
  };
  return Cached(masters_, kCachedMasters, fits, make).master;
}

Shading MasterStore::ShadingOf(const StoredFrame& frame, const Recipe& recipe) {
  const std::string key = frame.id + " " + Versions(ChooseCalibration(groups_, frame.info, recipe));
  const auto measure = [&] {
    std::vector<std::string> known_warnings;
    const absl::StatusOr<LoadedCalibration> loaded = Load(frame, recipe, &known_warnings);
    if (!loaded.ok()) return CachedShading{key, recipe};
    // Each colour has its own vignetting, and a cell of several has no one level.
    const Plane<float> image = loaded->green ? TakeOut(backend_, loaded->adu, *loaded->green) : loaded->adu;
    return CachedShading{key, recipe, MeasureShading(backend_, image, {frame.info.width, frame.info.height})};
  };
  // Another observation may have a science frame of the same id.
  if (frame.info.type != FrameType::kFlat) return measure().shading;
  const auto fits = [&](const CachedShading& entry) {
    return entry.key == key && CalibrateAlike(entry.recipe, recipe);
  };
  return Cached(shadings_, kCachedShadings, fits, measure).shading;
}

// Judged by four frames, since some may be at one point of a pattern that repeats.
bool MasterStore::StarsMove(std::span<const StoredFrame> frames, const Recipe& recipe) {
  std::optional<SkyFrame> first;
  for (const std::size_t k : {std::size_t{0}, frames.size() / 3, frames.size() / 2, frames.size() - 1}) {
    std::vector<std::string> known_warnings;
    const absl::StatusOr<LoadedCalibration> loaded = Load(frames[k], recipe, &known_warnings);
    if (!loaded.ok()) return true;
    SkyFrame frame{frames[k].info, loaded->adu, MeasureLevel(backend_, loaded->adu)};
    if (first && AreDithered(backend_, *first, frame)) return true;
    if (!first) first = std::move(frame);
  }
  return false;
}

std::shared_ptr<const Master> MasterStore::NightSkyFlat(std::span<const StoredFrame> frames,
                                                        const Recipe& recipe) {
  Master master = MakeFlat(fmt::format("night-sky flat ({} frames)", frames.size()), frames,
                           MasterKind::kSkyFlat, recipe);
  if (!StarsMove(frames, recipe))
    master.warnings.emplace_back(
        "the frames seem not to be dithered: their stars stay in the night-sky flat, which erases them");
  return std::make_shared<const Master>(std::move(master));
}

std::shared_ptr<const CalibrationSet> MasterStore::SetFrom(const CalibrationChoice& choice,
                                                           const FrameInfo& frame, const Recipe& recipe,
                                                           const std::shared_ptr<const Master>& own_flat) {
  std::string key = fmt::format("{}{} {} {}x{} {} {} {}", Versions(choice), frame.exposure.value_or(-1),
                                frame.coadds, frame.width, frame.height,
                                frame.row_order == RowOrder::kUnstated, frame.read_mode, frame.gain_setting);
  if (frame.spectrograph) key += " of a spectrum";
  if (frame.applied.bias) key += " without bias";
  if (IsColour(frame)) key += " in colour " + frame.bayer_pattern;
  for (const std::string& warning : choice.warnings) key += warning;
  const auto make = [&] {
    ChosenMasters masters{MasterOf(choice.bias, recipe), MasterOf(choice.dark, recipe),
                          own_flat ? own_flat : MasterOf(choice.flat, recipe),
                          MasterOf(choice.bad_pixels, recipe), MasterOf(choice.linearity, recipe)};
    for (auto* master :
         {&masters.bias, &masters.dark, &masters.flat, &masters.bad_pixels, &masters.linearity})
      *master = StoredLike(backend_, *master, frame);
    CalibrationSet set = MakeCalibrationSet(backend_, masters, frame, recipe);
    set.strips = StripsFor(choice, frame, recipe);
    set.warnings.insert(set.warnings.begin(), choice.warnings.begin(), choice.warnings.end());
    return CachedSet{key, recipe, own_flat, std::make_shared<const CalibrationSet>(std::move(set))};
  };
  return Cached(
             sets_, kCachedSets,
             [&](const CachedSet& entry) {
               return entry.key == key && entry.own_flat == own_flat && CalibrateAlike(entry.recipe, recipe);
             },
             make)
      .set;
}

std::shared_ptr<const CalibrationSet> MasterStore::SetFor(const FrameInfo& frame, const Recipe& recipe,
                                                          const std::shared_ptr<const Master>& own_flat) {
  return SetWith(frame, recipe, own_flat, {});
}

std::shared_ptr<const CalibrationSet> MasterStore::SetWith(const FrameInfo& frame, const Recipe& recipe,
                                                           const std::shared_ptr<const Master>& own_flat,
                                                           std::span<const FittedFlat> fitted) {
  CalibrationChoice choice = Remaining(ChooseCalibration(groups_, frame, recipe), frame);
  std::shared_ptr<const Master> flat = own_flat;
  for (const FittedFlat& entry : fitted) {
    if (entry.chosen == choice.flat && entry.from <= frame.start)
      flat = entry.master ? entry.master : own_flat;
  }
  // A flat that is not the headers' choice brings its own doubts.
  if (flat && choice.flat) {
    for (const std::string& doubt : DoubtsAbout(*choice.flat, frame, recipe))
      std::erase(choice.warnings, doubt);
    if (flat->info.type == FrameType::kFlat) {
      const CalibrationGroup& group = GroupOf(groups_, *flat, *choice.flat);
      std::ranges::move(DoubtsAbout(group, frame, recipe), std::back_inserter(choice.warnings));
    }
  }
  return SetFrom(choice, frame, recipe, flat);
}

}  // namespace nightjar
