#pragma once

namespace nightjar {

enum class CombineMethod { kMedian, kMean, kSum };
enum class Rejection { kNone, kMinMax, kSigmaClip, kMad };

struct CombineOptions {
  CombineMethod method = CombineMethod::kMedian;
  Rejection rejection = Rejection::kMad;
  float low = 3, high = 3;  // sigmas; for kMinMax, counts
};

}  // namespace nightjar
