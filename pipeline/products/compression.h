// Products with their images in compressed tiles, as the FITS standard has them: .fits.fz. Any thread.
#pragma once

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"

namespace nightjar {

// Of an encoded product. Each pixel of SCI is rounded to an eighth of its own noise or finer, which adds
// under 0.1% to that noise, and VAR and WHT to 0.4%. Everything else keeps every bit, and so does a SCI
// without a VAR.
absl::StatusOr<SharedBytes> CompressProduct(const SharedBytes& product);

}  // namespace nightjar
