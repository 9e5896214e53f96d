// An engine's search for what differs between its live stack and a template. It is for the engine's thread.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "pipeline/base/image.h"
#include "pipeline/results/alerts.h"

namespace nightjar {

class Search {
 public:
  // A candidate's id, or a marked target's name.
  using Subject = std::variant<int, std::string>;

  struct CurvePoint {
    std::string frame_id;
    double mjd = NAN;                     // at mid-exposure
    double flux = NAN, flux_error = NAN;  // ADU/s in that frame less the template
  };

  // Squares of one size, in ADU/s.
  struct Cutouts {
    Rect region;  // in stack coordinates
    Image<float> science, reference, difference;
  };

  virtual ~Search() = default;

  // Whether the live stack, the template or the marks have changed since they were compared, or single frames
  // are still to be measured.
  virtual bool due() = 0;
  // One slice. With `settled`, the candidates stay those of the last finishing, and only the layers, the
  // curves and the targets are brought up to date.
  virtual absl::Status Advance(bool settled) = 0;

  // Null until there has been a template. Each comparison and each finishing replaces it.
  virtual std::shared_ptr<const Alerts> alerts() const = 0;
  // Whoever keeps an observation for longer than its engine stores the alerts, and restores them.
  virtual void Restore(std::shared_ptr<const Alerts> alerts) = 0;

  // As far as it has been measured, in order of arrival.
  virtual std::vector<CurvePoint> CurveOf(const Subject& subject) const = 0;
  // Of the stack, or of the latest frame for a candidate that the stack lacks. None until there has been a
  // comparison. It may throw what a back end throws.
  virtual std::optional<Cutouts> CutoutsOf(const Subject& subject) const = 0;
};

}  // namespace nightjar
