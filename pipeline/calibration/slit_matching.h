// Which flats, arcs and standards suit a spectrum. Headers alone decide.
#pragma once

#include <string>
#include <vector>

#include "pipeline/calibration/matching.h"

namespace nightjar {

struct SlitCalibration {
  const CalibrationGroup* flat = nullptr;
  // Taken together, with several lamps or exposures. By their lamps, and then the shortest first.
  std::vector<const CalibrationGroup*> arcs;
  std::vector<const CalibrationGroup*> standards;  // the night's, or a few; the nearest in time first
  std::vector<std::string> warnings;               // of the flat and the arcs

  std::vector<const CalibrationGroup*> groups() const;
};

// Empty unless `frame` is a spectrum of the sky. A standard gets no standards.
SlitCalibration ChooseSlitCalibration(const CalibrationGroups& groups, const FrameInfo& frame,
                                      const Recipe& recipe);

// True too where a time is unknown.
bool IsOfSameNight(const CalibrationGroup& group, const FrameInfo& frame);

// Whether the frame is a spectrograph's flat, arc or standard, which get no master in the library.
bool IsSlitCalibration(const FrameInfo& info);

// False for a spectrograph's frames, skies and templates.
inline bool HasMaster(const CalibrationGroup& group) {
  const FrameType type = group.info().type;
  return type != FrameType::kSky && type != FrameType::kTemplate && !IsSlitCalibration(group.info());
}

// Whether two of a spectrograph's frames of one type, camera and night go into one group.
bool AreOfOneSeries(const FrameInfo& first, const FrameInfo& frame);

}  // namespace nightjar
