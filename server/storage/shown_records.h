// What the index holds only so that a restart changes nothing that a user can see. No product rests on it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "pipeline/frame/frame.h"
#include "pipeline/photometry/forecast.h"
#include "pipeline/results/results.h"
#include "server/base/latency.h"

namespace nightjar {

// A science frame's latest result: live, refined or finished.
struct StoredResult {
  FrameResult result;
  Latency latency;
  std::vector<std::string> read_warnings;  // those from reading it, which each later result gets too
};

// The live stack of an unfinished observation.
struct LiveRecord {
  StackSummary summary;
  std::size_t frames = 0;   // that the observation had then, stacked or not
  bool resident = false;    // it was being refined unasked, which a restart takes up again
  bool rebuilding = false;  // as in ObservationView
};

// Tells which frames a stack holds.
struct Lineup {
  std::size_t frames = 0;
  std::uint64_t checksum = 0;  // of their numbers in order of arrival

  bool operator==(const Lineup&) const = default;
};

// How a marked target has grown.
struct TrackRecord {
  Point place;    // where it was last looked for; in a spectrum, x is the slit position
  Lineup lineup;  // of the stack at that time
  std::vector<photometry::GrowthPoint> growth;  // empty when that stack had no data there
  bool complete = true;                         // it has the frames from before the marking
};
using TrackRecords = std::map<std::string, TrackRecord>;

// A calibration frame, or a file that was refused.
struct LooseRecord {
  std::int64_t number = 0;  // in order of their answers
  std::string workspace, detector, id, path;
  FrameType type = FrameType::kUnknown;
  std::optional<absl::Time> start;
  std::optional<double> exposure;
  absl::Time received;
  FrameStatus status = FrameStatus::kFailed;
  std::string reason;
  std::vector<std::string> warnings;
  Latency latency;
  bool unused = false;  // it could not be used, and no other file has come in its place
};

}  // namespace nightjar
