// A camera by detector: which daemon has each, and which are on two.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "nightjar/v1/observation.pb.h"

namespace nightjar::cli {

// A detector with open observations in one workspace on several daemons, so that none has all its frames.
struct Split {
  std::string detector, workspace;
  std::vector<std::string> servers;

  auto operator<=>(const Split&) const = default;
  std::string InWords() const;
  Json ToJson() const;
};

// A `server` is a daemon's address. Two that have the same observation count as one daemon.
class DetectorTable {
 public:
  // Adds or replaces it. One that has no detector yet is passed over.
  void Note(const std::string& server, const v1::Observation& observation);
  // Gives the detector a row, unless an observation has.
  void NoteDetector(const std::string& server, const std::string& detector);
  void Forget(const std::string& server, const std::string& observation_id);

  std::vector<std::string> DetectorsOn(const std::string& server) const;
  std::optional<Split> SplitOf(const std::string& detector, const std::string& workspace) const;
  std::vector<Split> Splits() const;

  // Both have a row for each detector, workspace and daemon, with the observation that last had a frame.
  void Print() const;
  Json ToJson() const;

 private:
  struct Key {
    std::string detector, workspace;
    // Chip 2 comes before chip 10.
    bool operator<(const Key& other) const;
  };
  using Observations = std::map<std::string, v1::Observation>;  // by id

  std::map<Key, std::map<std::string, Observations>> rows_;  // and then by server
};

}  // namespace nightjar::cli
