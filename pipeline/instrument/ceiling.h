// Where a camera's values stop, which for a converter of 12 or 14 bits is not where their type does.
#pragma once

#include "pipeline/instrument/fields.h"
#include "pipeline/instrument/pixel_sample.h"

namespace nightjar {

// Lowers each amplifier's ceiling and saturation to what the header and the pixels show. `sample` and
// `frame.values.step` are the frame's own.
void FindCeilings(const Fields& fields, const PixelSample& sample, RawFrame& frame);

}  // namespace nightjar
