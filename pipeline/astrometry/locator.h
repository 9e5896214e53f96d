// Says where on the sky each frame of an observation is, searching for as few of them as it can.
#pragma once

#include "pipeline/astrometry/solution.h"
#include "pipeline/registration/registrar.h"

namespace nightjar {
class StarCatalog;
}

namespace nightjar::astrometry {

class Locator {
 public:
  enum class Method {
    kFollow,  // a frame that is registered to a solved one takes its place from that, at almost no cost
    kFit,     // each frame is fitted to the catalogue
  };

  // For another registrar's placements. It keeps where the field was, and how often a search has failed.
  Locator Restarted() const;

  // Null when the frame does not solve. Otherwise the result gets its figures. The
  // solution is of the frame's distortion-free pixels; one that follows another has no matches.
  std::shared_ptr<const Solution> Locate(const StarCatalog& catalog, const FrameInfo& frame,
                                         const StarList& stars, const Placement& placement, Method method,
                                         int max_order, FrameResult& result);
  // A search, unless so many have failed that this frame is not due for one.
  std::shared_ptr<const Solution> Find(const StarCatalog& catalog, const Field& field, Hint hint,
                                       int max_order);

 private:
  struct Anchor {
    int field;
    Affine from_field;  // the registrar's coordinates to the solved frame's pixels
    std::shared_ptr<const Solution> solution;
  };

  std::optional<Anchor> anchor_;
  Hint last_;       // from the latest solution
  int misses_ = 0;  // frames with stars since then
};

}  // namespace nightjar::astrometry
