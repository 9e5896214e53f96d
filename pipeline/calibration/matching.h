// Which calibration frames belong together, and which suit a frame. Headers alone decide.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "pipeline/frame/frame.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar {

// The frames of one master.
struct CalibrationGroup {
  int id = 0;
  bool preferred = false;
  std::vector<StoredFrame> frames;  // never empty; by start time and then id
  Recipe recipe;                    // that came with the latest
  double raw_level = NAN;           // ADU of the latest, before any correction
  // No frame much later than this can join the group or any before it, so AddToGroups need not try them.
  absl::Time horizon = absl::InfinitePast();

  const FrameInfo& info() const { return frames.front().info; }
  std::string Kind() const;  // such as "twilight flat"
  std::string Name() const;
  bool Holds(const StoredFrame* frame) const {
    return !std::less()(frame, frames.data()) && std::less()(frame, frames.data() + frames.size());
  }
};

// Groups are never removed, so pointers to them stay good.
using CalibrationGroups = std::deque<CalibrationGroup>;

// A master, a map or a cube that another program wrote, and so no exposure of the camera's.
bool IsReadyMade(const FrameInfo& info);

// The order of finishing and of combining.
bool IsEarlier(const StoredFrame& a, const StoredFrame& b);

CalibrationGroup& AddToGroups(CalibrationGroups& groups, StoredFrame frame, const Recipe& recipe,
                              bool preferred);

// Null for what is missing.
struct CalibrationChoice {
  const CalibrationGroup* bias = nullptr;
  const CalibrationGroup* dark = nullptr;
  const CalibrationGroup* flat = nullptr;      // not for a flat
  const CalibrationGroup* lamp_off = nullptr;  // only for a flat
  const CalibrationGroup* bad_pixels = nullptr;
  const CalibrationGroup* linearity = nullptr;
  std::vector<std::string> warnings;  // what is missing, or taken although it does not quite match

  auto groups() const { return std::array{bias, dark, flat, lamp_off, bad_pixels, linearity}; }
};

CalibrationChoice ChooseCalibration(const CalibrationGroups& groups, const FrameInfo& frame,
                                    const Recipe& recipe);

// Sentences on where the group does not quite match the frame.
std::vector<std::string> DoubtsAbout(const CalibrationGroup& group, const FrameInfo& frame,
                                     const Recipe& recipe);

// A few other flats that suit the frame's header as well as `chosen` does but for their time, the nearest
// first.
std::vector<const CalibrationGroup*> RivalFlats(const CalibrationGroups& groups,
                                                const CalibrationGroup& chosen, const FrameInfo& frame,
                                                const Recipe& recipe);

// From the frame to the nearest of the group's; 0 when either has no time.
double SecondsFrom(const CalibrationGroup& group, const FrameInfo& frame);

// Up to recipe.sky_frames off-source frames, the nearest in time first.
std::vector<const StoredFrame*> ChooseOffSourceSky(const CalibrationGroups& groups, const FrameInfo& frame,
                                                   const Recipe& recipe);

// How many coadds a calibration frame holds. A master whose header has no exposure, or only the total of
// `frame`, is taken to be for such frames.
int CoaddsOf(const FrameInfo& calibration, const FrameInfo& frame);
// Seconds in one coadd; NaN when unknown.
double CoaddSeconds(const FrameInfo& info);
// Of one coadd. True as well when either is unknown.
bool HaveSameExposure(const FrameInfo& calibration, const FrameInfo& frame);

}  // namespace nightjar
