// Asking all the daemons of a camera at once, so that a dead one does not hold up the rest.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/library/client.h"

namespace nightjar::cli {

using Daemons = std::vector<client::ClientOptions>;

// Clients may give one id to observations on several daemons, but these are not opened in the same instant.
bool IsSameObservation(const v1::Observation& a, const v1::Observation& b);

// Calls `work` with each daemon's index, each on a thread of its own, and waits for all.
void OnEachDaemon(const Daemons& daemons, const std::function<void(std::size_t)>& work);

template <class T>
struct Located {
  std::size_t daemon;  // an index into Daemons
  T item;
};

template <class T>
struct Listing {
  std::vector<Located<T>> found;
  bool complete = true;   // every daemon answered
  bool narrowed = false;  // to one detector
};

// These warn of each daemon that fails, and fail only if all do. A daemon's `detector` narrows them.
// Oldest first, and brief unless `whole`.
absl::StatusOr<Listing<v1::Observation>> ListObservations(const Daemons& daemons,
                                                          v1::ListObservationsRequest request = {},
                                                          bool whole = false);
absl::StatusOr<Listing<v1::Master>> ListMasters(const Daemons& daemons, const std::string& workspace);

// The observation with this id, or else the newest with this name or target, which empty text always matches.
// One in another workspace is somebody else's work, and is chosen only if the shared workspace has no match.
// It warns when another daemon has a namesake from the same detector.
absl::StatusOr<Located<v1::Observation>> FindObservation(const Listing<v1::Observation>& observations,
                                                         const std::string& text);
absl::StatusOr<Located<v1::Observation>> FindObservation(const Daemons& daemons, const std::string& text);

// For calls about an observation or a master, which a proxy can then route.
template <class T>
client::ClientOptions ServerOf(const Daemons& daemons, const Located<T>& located) {
  client::ClientOptions server = daemons[located.daemon];
  if (!located.item.detector().empty()) server.detector = located.item.detector();
  return server;
}

}  // namespace nightjar::cli
