// From the fits and the device's measures to sources with errors and flags.
#pragma once

#include "pipeline/census/crowd.h"

namespace nightjar::census {

// Without its apertures. With `wide`, it was found only as a wide summit.
Source DescribeSource(const Crowd& crowd, std::size_t index, const SourceMeasures& measures, const Psf& psf,
                      bool wide);

// One source for each of the crowd's, the dropped ones too. `wide` may be empty.
Census DescribeCrowd(const Crowd& crowd, const Psf& psf, std::vector<double> apertures,
                     const std::vector<bool>& wide);

}  // namespace nightjar::census
