// Several stars as one comparison star. Each one's brightness is solved together with each frame's
// transparency (Honeycutt 1992, PASP 104, 435), so a star that comes or goes makes no step.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/curves/photometry.h"

namespace nightjar::curves {

class Ensemble {
 public:
  struct Member {
    Series light;
    double weight = 1;  // 0 leaves it out
    double excess = 0;  // relative variance beyond that of `light`
  };

  // `transparency` is a first guess for each frame, and gives the result its scale.
  Ensemble(std::vector<Member> members, const std::vector<double>& transparency);

  // Leaves out the points in which one member disagrees with the rest, as under a satellite.
  void RejectOutliers();

  // A star's light as a frame of transparency 1 would show it, with the ensemble's variance added. NaN in
  // frames that have no member. A star that is a member gives its index, and is held against the others.
  Series Correct(const Series& star, std::optional<std::size_t> member = std::nullopt) const;

  // NaN in frames that have no member.
  std::vector<double> Transparency() const;

 private:
  // Over the members that a frame shows, with their weights.
  struct Totals {
    double weight = 0, light = 0, variance = 0, excess = 0;
    int members = 0;

    double transparency() const { return members > 0 ? light / weight : NAN; }
    double transparency_variance() const;
  };

  bool Shows(std::size_t member, std::size_t frame) const;
  // `sign` is 1 to add the member, and -1 to take it out.
  void Count(std::size_t member, std::size_t frame, int sign, Totals& totals) const;
  Totals Without(std::optional<std::size_t> member, std::size_t frame) const;
  void AddUp();
  void SolveLevels();
  std::optional<std::size_t> OutlierIn(std::size_t frame) const;

  std::vector<Member> members_;
  std::vector<double> levels_;  // their flux at a transparency of 1
  std::vector<Totals> totals_;  // by frame
};

}  // namespace nightjar::curves
