// The calls of the Insight service, apart from their transport: gRPC and the page both come here.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "nightjar/v1/insight.pb.h"
#include "server/base/clock.h"
#include "server/observations/observatory.h"

namespace nightjar::insight {

class Inspector;

// Any thread but a worker may call these.
class Insight {
 public:
  explicit Insight(Observatory& observatory);
  ~Insight();

  absl::Status MarkTarget(const v1::MarkTargetRequest& request, v1::MarkTargetResponse& response);
  absl::Status RemoveTarget(const v1::RemoveTargetRequest& request, v1::RemoveTargetResponse& response);
  absl::Status ListTargets(const v1::ListTargetsRequest& request, v1::ListTargetsResponse& response);
  absl::Status MeasureStar(const v1::MeasureStarRequest& request, v1::MeasureStarResponse& response);
  absl::Status GetLightCurve(const v1::GetLightCurveRequest& request, v1::GetLightCurveResponse& response);
  absl::Status IdentifyStar(const v1::IdentifyStarRequest& request, v1::IdentifyStarResponse& response);
  absl::Status GetSpectrum(const v1::GetSpectrumRequest& request, v1::GetSpectrumResponse& response);
  absl::Status PlaceObject(const v1::PlaceObjectRequest& request, v1::PlaceObjectResponse& response);
  absl::Status ListCandidates(const v1::ListCandidatesRequest& request, v1::ListCandidatesResponse& response);
  absl::Status InspectCandidate(const v1::InspectCandidateRequest& request,
                                v1::InspectCandidateResponse& response);

 private:
  absl::StatusOr<std::shared_ptr<Inspector>> InspectorOf(const std::string& observation_id);
  // Keeps the targets' growth.
  void Follow(const std::stop_token& stop);
  // Lets go of the others: those that were removed, and finished ones that nobody asks about any more.
  std::vector<std::shared_ptr<Inspector>> InspectorsInUse();

  Observatory& observatory_;
  std::mutex mutex_;
  struct Asked {
    std::shared_ptr<Inspector> inspector;
    Clock::time_point last;
  };
  std::map<std::string, Asked> inspectors_;  // by observation
  std::jthread follower_;
};

// Each call, with the role that it needs.
#define NIGHTJAR_INSIGHT_CALLS(X) \
  X(MarkTarget, Role::kSubmit)    \
  X(RemoveTarget, Role::kSubmit)  \
  X(ListTargets, Role::kWatch)    \
  X(MeasureStar, Role::kWatch)    \
  X(GetLightCurve, Role::kWatch)  \
  X(IdentifyStar, Role::kSubmit)  \
  X(GetSpectrum, Role::kWatch)    \
  X(PlaceObject, Role::kSubmit)   \
  X(ListCandidates, Role::kWatch) \
  X(InspectCandidate, Role::kWatch)

}  // namespace nightjar::insight
