#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "server/observations/observatory.h"

namespace nightjar {

struct NightProduct {
  std::string observation_id;
  bool live = false;
  // Its file name is unlike the others', even to a disk that ignores case. An error names the observation.
  absl::StatusOr<ProductFile> file;

  // Whether it should be there, unlike the stack of an observation without frames.
  bool lost() const {
    return !file.ok() && !absl::IsFailedPrecondition(file.status()) && !absl::IsNotFound(file.status());
  }
};

// The products of a night's observations, one at a time, so that a night takes no more memory than its
// largest. Between calls it holds no observation.
class NightProducts {
 public:
  // NotFound when no observation answers the query, which must name a night.
  static absl::StatusOr<NightProducts> Of(const Observatory& observatory, const ObservationQuery& query,
                                          bool compress);

  // nullopt after the last. It fails only when it is abandoned, or the daemon is stopping.
  absl::StatusOr<std::optional<NightProduct>> Next(const Abandoned& abandoned);

 private:
  struct Wanted {
    std::string observation_id, observation_name;
    std::string product;  // empty for the main one
  };

  NightProducts(const Observatory& observatory, bool compress)
      : observatory_(&observatory), compress_(compress) {}

  absl::StatusOr<ProductFile> Make(const Wanted& wanted, const Abandoned& abandoned, bool& live);
  std::string ClaimName(const Wanted& wanted, bool live);

  const Observatory* observatory_;
  bool compress_;
  std::deque<Wanted> left_;
  std::set<std::string> stems_;  // that are taken, in lower case
};

}  // namespace nightjar
