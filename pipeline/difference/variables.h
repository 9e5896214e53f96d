// Stars that flare or are eclipsed during the observation. The stack rejects their cores in the frames of
// the rarer state, and what that leaves in the difference is no point source, so only the frames can show
// them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/difference/sightings.h"

namespace nightjar::difference {

class VariableSearch {
 public:
  // The subtraction, which must outlive this, its `peaks` and `weight` are those of a stack of so many
  // frames. Waits for the device.
  VariableSearch(Backend& backend, const Recipe& recipe, const Subtraction& subtraction,
                 std::span<const Candidate> peaks, const Plane<float>& weight, int frames);

  // The stack's frames, in order of time. The arguments are as for LookInFrame. Waits for the device.
  void Add(const Reduction& frame, const FrameResult& result, const Affine& to_pixels);

  // Those that successive frames show changed, unless one of the stack's candidates has the change.
  std::vector<Candidate> Found(std::span<const Candidate> of_stack) const;

 private:
  // A star in one frame.
  struct Look {
    Flux change;  // since the template
    Point on_detector;
    bool changed = false;  // clearly, and unlike the stars around it
  };

  struct Suspect {
    Point place;
    std::vector<Point> neighbours;
    std::vector<Look> looks;  // in each frame that shows it whole
    double strongest = 0;     // sigmas, in the frame of the next two
    double template_flux = NAN;
    Cutouts cutouts;
  };

  bool IsClear(Flux change, double template_flux) const;
  Look BesideNeighbours(const Sighting& own, std::span<const Sighting> neighbours) const;
  std::optional<Candidate> CandidateOf(const Suspect& suspect) const;

  Backend& backend_;
  const double threshold_;  // sigmas
  const Subtraction& subtraction_;
  std::vector<Suspect> suspects_;
};

}  // namespace nightjar::difference
