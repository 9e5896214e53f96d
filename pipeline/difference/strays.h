// Strays are the stars of a frame that the stack lacks. The stack rejects as outliers what moves fast, and
// what appears late in the observation, so only the frames can show those.
#pragma once

#include <vector>

#include "pipeline/difference/sightings.h"

namespace nightjar::difference {

class StraySearch {
 public:
  // The subtraction is the stack's, and must outlive this.
  StraySearch(Backend& backend, const Recipe& recipe, const Subtraction& subtraction)
      : backend_(backend), recipe_(recipe), subtraction_(subtraction) {}

  // The stack's frames, in order of time. The arguments are as for LookInFrame. Waits for the device.
  void Add(const Reduction& frame, const FrameResult& result, const Affine& to_pixels);

  // The strays that successive frames show in one place, or along one track.
  std::vector<Candidate> Link();

 private:
  struct Stray {
    Sighting sighting;
    Point on_detector;
    Cutouts cutouts;
    bool taken = false;
  };
  using Chain = std::vector<Stray*>;

  void SetBlemishesAside();
  // From the first two, of which the second is in frame number `second_in`.
  Chain Extended(Chain chain, std::size_t second_in);
  bool IsBeyondChance(const Chain& chain, std::size_t first_in) const;

  Backend& backend_;
  const Recipe& recipe_;
  const Subtraction& subtraction_;
  std::vector<std::vector<Stray>> frames_;
};

// Puts `strays` among the stack's own candidates. Whatever the stack has left of one object, or has broken it
// into, is weeded out but for one candidate. The frames span `hours`.
void JoinCandidates(const Match& match, double hours, std::vector<Candidate> strays,
                    std::vector<Candidate>& candidates);

}  // namespace nightjar::difference
