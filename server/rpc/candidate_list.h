// An observation's alerts as the API gives them.
#pragma once

#include <string>

#include "nightjar/v1/insight.pb.h"
#include "pipeline/results/alerts.h"

namespace nightjar {

// It leaves out the candidates that are as they were in `told`, which may be null.
v1::CandidateList CandidateListOf(const std::string& observation_id, const Alerts& alerts,
                                  const Alerts* told);

}  // namespace nightjar
