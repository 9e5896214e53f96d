// What the reference stars show together: which of them are steady, how clear each frame is, how the detector
// responds, and how much noise there is beyond that of the photons.
#pragma once

#include <vector>

#include "pipeline/curves/ensemble.h"
#include "pipeline/curves/response.h"
#include "pipeline/curves/scatter.h"

namespace nightjar::curves {

// A star's light in one aperture, divided by the response. Points with any of `unusable` flags are NaN.
Series SeriesOf(const Photometry& photometry, std::size_t star, int aperture, const Response& response,
                int unusable = ~0);

// The reference stars as one aperture shows them. The lists have an entry for each of them.
struct ApertureSurvey {
  std::vector<Ensemble::Member> members;  // weighted by how steady they are, and 0 for a variable star
  std::vector<Scatter> scatters;
  std::vector<double> transparency;  // by frame
  std::vector<double> frame_excess;  // by frame: relative variance that its stars have and other frames' lack
  NoiseModel noise, white_noise;     // of the whole scatter, and of that from point to point
};

struct References {
  std::vector<std::size_t> stars;  // in the photometry
  FittedResponse response;
  std::vector<ApertureSurvey> surveys;  // by aperture
  int usual_aperture = 0;               // in which steadiness and the response are judged
};

References SurveyReferences(const Photometry& photometry);

}  // namespace nightjar::curves
