// What differs between an observation's stack and its template, as it is told to others.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "pipeline/geometry/wcs.h"

namespace nightjar {

// A point source in the stack less the template. NaN means not measured.
struct DifferenceFlux {
  Point position;  // in the observation's stack coordinates
  SkyPosition sky;
  double flux = NAN, flux_error = NAN;  // ADU/s; the flux is negative for what faded
  double snr = NAN;
  double magnitude = NAN;  // of the flux's size
};

struct Alert {
  enum class State {
    kUnconfirmed,  // the single frames cannot yet tell it from a cosmic ray
    kConfirmed,
    kMoving,
    kWithdrawn,
  };

  int id = 0;  // from 1, and never given twice in one observation
  State state = State::kUnconfirmed;
  DifferenceFlux measured;  // as it was last seen
  std::string reason;       // why it was withdrawn, or that only single frames show it
  int first_stacked = 0;    // frames in the stack when it was first found

  bool stands() const { return state != State::kWithdrawn; }
};

// Forced photometry at a marked target.
struct ForcedFlux {
  std::string name;
  DifferenceFlux measured;
  double limit = NAN, limit_magnitude = NAN;  // upper limits; NaN for one that is detected
};

struct Alerts {
  std::string template_name;
  int frames = 0;                 // in the stack that was compared
  int last_id = 0;                // that was given out
  std::vector<Alert> candidates;  // by id
  std::vector<ForcedFlux> targets;
  std::vector<std::string> warnings;
};

}  // namespace nightjar
