#pragma once

namespace nightjar {

// A Gaussian's full width at half maximum, in its standard deviations.
inline constexpr double kFwhmPerSigma = 2.3548;

}  // namespace nightjar
