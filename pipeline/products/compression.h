// Products with their planes as Rice-coded tiles, as the FITS standard has them: .fits.fz. Any thread.
#pragma once

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"

namespace nightjar {

// Of an encoded product. SCI is rounded to a quarter of its noise, with a dither that readers take out again,
// which adds 0.3% to that noise. VAR and WHT keep 0.4%, and DQ every bit. All else is copied, and so is a
// plane that cannot be rounded so, such as a SCI without a VAR. The same bytes always give the same bytes.
absl::StatusOr<SharedBytes> CompressProduct(const SharedBytes& product);

}  // namespace nightjar
