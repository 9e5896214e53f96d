// The light curve of one star, made again as frames come.
#pragma once

#include <memory>
#include <vector>

#include "nightjar/v1/insight.pb.h"
#include "server/observations/observation_host.h"

namespace nightjar::insight {

// The curves that were last asked for, of one observation. Not thread-safe.
class CurveTracks {
 public:
  CurveTracks();
  ~CurveTracks();

  // Gives what is ready, and has any new frames measured in the worker's idle time.
  absl::Status Read(const std::shared_ptr<ObservationHost>& host, const v1::GetLightCurveRequest& request,
                    v1::GetLightCurveResponse& response);

 private:
  class Track;

  std::vector<std::unique_ptr<Track>> tracks_;  // the last read is last
};

}  // namespace nightjar::insight
