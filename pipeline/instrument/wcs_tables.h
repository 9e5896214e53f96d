// Distortions that a file gives as lookup tables, in extensions of their own.
#pragma once

#include <array>
#include <optional>

#include "absl/status/statusor.h"
#include "pipeline/fits/file.h"
#include "pipeline/geometry/transform.h"

namespace nightjar {

// Offsets in x and y, at zero-based pixels of the stored array.
class WcsTables {
 public:
  enum class Stage {
    kDetector,  // D2IMDIS: the pixels' own places, corrected before all else
    kPrior,     // CPDIS: added to SIP's offsets
  };

  // `file` may be null. An error means that the header names a distortion which cannot be followed.
  static absl::StatusOr<WcsTables> Read(const Header& header, const FitsFile* file, Stage stage);
  static bool IsTable(const Hdu& hdu);

  bool empty() const { return !axes_[0] && !axes_[1]; }
  Point OffsetAt(Point pixel) const;

 private:
  struct Table {
    Image<float> offsets;
    Affine from_pixel;
  };
  static absl::StatusOr<Table> ReadTable(const FitsFile* file, std::string_view name, double version,
                                         bool transposed);

  std::array<std::optional<Table>, 2> axes_;
};

}  // namespace nightjar
