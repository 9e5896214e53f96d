// The sources that are fitted together, and drawn out of an image's `fittable`.
#pragma once

#include "pipeline/census/search.h"
#include "pipeline/geometry/point_grid.h"
#include "pipeline/kernels/source_measures.h"

namespace nightjar::census {

class Crowd {
 public:
  // All three must outlive it.
  Crowd(const SkyFree& image, PsfFit& fit, const SourceSearch& search);

  // A source that is not in the crowd yet. With `held` it will not move.
  SourceFit SourceAt(Point place, double flux, bool held) const;
  // These take effect at the next Fit. A dropped source keeps its index.
  void Add(const SourceFit& source);
  void Drop(std::size_t index);
  // Only the wings of a saturated star can be fitted, so it gets a wider box.
  void WidenSaturated();
  // Those that have settled stay as they are, unless a source near them has come or gone.
  void Fit(int rounds);
  // Improves the PSF by what the latest Fit has left of its stars, and fits again. It does so again if the
  // fluxes have changed much, since the neighbours' wings were then wrong too.
  void RefitWithBetterPsf(int rounds);

  const std::vector<SourceFit>& fits() const { return fits_; }
  Point PlaceOf(std::size_t index) const { return {fits_[index].light.x, fits_[index].light.y}; }
  // Where the latest Fit left those that it had, the dropped ones too.
  const PointGrid& places() const { return places_; }
  // The factor by which its neighbours raise a source's variances.
  double BlendingOf(std::size_t index) const;

  // `sources` are as the latest Fit left them, or have no flux.
  Pending<SourceMeasures> StartMeasuring(std::span<const SourceFit> sources, bool shapes,
                                         std::span<const double> apertures) const;

 private:
  SourcePixels Pixels() const;
  double ImprovePsf();
  void Unsettle(const SourceFit& changed);
  void IndexPlaces();
  std::pair<Plane<int>, Plane<int>> ListByTiles() const;

  const SkyFree& image_;
  PsfFit& fit_;
  const SourceSearch& search_;
  Plane<float> profile_;
  std::vector<SourceFit> fits_, drawn_;
  PointGrid places_{{}, 0};
};

}  // namespace nightjar::census
