// What the index holds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "pipeline/frame/frame.h"
#include "pipeline/instrument/profile.h"
#include "pipeline/results/alerts.h"
#include "pipeline/results/results.h"
#include "server/base/log.h"
#include "server/storage/shown_records.h"

namespace nightjar {

// A client's recipe and instrument profile, as it sent them; the profile may be the site's instead.
struct Settings {
  std::string recipe, instrument;
  absl::StatusOr<std::shared_ptr<const Profile>> profile = nullptr;  // parsed from `instrument`

  bool SameAs(const Settings& other) const {
    return recipe == other.recipe && instrument == other.instrument;
  }
};

// Of a frame that came as bare pixels.
struct PixelLayout {
  PixelType type = PixelType::kUint16;
  bool big_endian = false;
  int width = 0, height = 0, planes = 1;

  bool operator==(const PixelLayout&) const = default;
};

// One detector's frame.
struct FrameRecord {
  // From the client.
  std::string workspace, id, path;
  std::shared_ptr<const Settings> settings;
  std::optional<FrameType> named_type;
  bool preferred = false;
  std::optional<PixelLayout> layout;  // absent for a FITS file
  std::uint64_t size = 0;             // bytes, without cards
  std::uint64_t checksum = 0;
  // In its place, for a frame that is reduced from the client's memory and never stored: that is summed
  // while the worker has it.
  std::shared_future<std::uint64_t> late_checksum;
  absl::Time received;

  // From its header, and from the daemon.
  std::int64_t number = 0;  // orders frames by arrival, and names the spool file
  std::string detector;
  std::string observation_id;  // empty for a calibration frame
  FrameType type = FrameType::kUnknown;
  std::optional<absl::Time> start;
  std::optional<double> exposure;

  std::uint64_t AwaitChecksum() const { return late_checksum.valid() ? late_checksum.get() : checksum; }
  // What messages call it.
  const std::string& name() const { return path.empty() ? id : path; }
  LogFields log_fields() const {
    return {.frame = id,
            .path = path,
            .detector = detector,
            .observation = observation_id,
            .workspace = workspace};
  }
};

struct ObservationRecord {
  std::string id, name, workspace, detector, target, filter;
  std::string recipe;  // its name
  bool named = false;  // opened by a client, so it takes only frames that name it
  absl::Time opened, updated;
  std::string kind;   // empty before the first frame
  std::string night;  // of the first frame, as NightOf names it; empty before that

  LogFields log_fields() const { return {.detector = detector, .observation = id, .workspace = workspace}; }
};

// How far an observation's frames reach.
struct FrameExtent {
  std::size_t frames = 0;
  std::int64_t last_frame = 0;  // its number
  // Of the frames' starts. A frame without one counts at its arrival.
  absl::Time earliest = absl::InfiniteFuture(), latest = absl::InfinitePast();
  double longest_exposure = 0;  // seconds
  bool has_undated = false;

  void Add(const FrameRecord& frame) {
    const absl::Time time = frame.start.value_or(frame.received);
    ++frames, last_frame = frame.number;
    earliest = std::min(earliest, time), latest = std::max(latest, time);
    longest_exposure = std::max(longest_exposure, frame.exposure.value_or(0));
    has_undated |= !frame.start;
  }
};

// What is known of an observation without loading it.
struct ObservationOutline {
  ObservationRecord record;
  bool finished = false;
  FrameExtent extent;
  std::uint64_t revision = 0;  // as in its view

  // When its first and last frames began, or when it was opened if it has none.
  absl::Time first() const { return extent.frames > 0 ? extent.earliest : record.opened; }
  absl::Time last() const { return extent.frames > 0 ? extent.latest : record.opened; }
};

// What a calibration library made of a frame, which spares the next library from reading it.
struct Judgement {
  std::string header;  // see stored_header.h; empty for a frame that has not been judged
  std::string fault;   // why it is rejected; empty for one that is in a master
  double level = NAN;  // raw ADU
  std::vector<std::string> warnings;
};

// Of one detector.
struct StoredCalibrations {
  std::vector<FrameRecord> frames;
  std::vector<Judgement> judgements;  // one for each frame
  std::vector<std::string> excluded;  // the ids of science frames, which may be standards too
};

struct StoredProduct {
  std::string name, collection;  // as in ProductType
  std::string file;              // under stacks/
};

// A master that a finishing was given, or a set of off-source skies. Frames go by their checksums, which they
// keep when they are removed and submitted again.
struct UsedMaster {
  std::string name;  // for messages
  FrameType type = FrameType::kUnknown;
  bool combined = false;           // it came as a master
  double mismatch = 0;             // with the frame that it suits least; 0 is the best
  std::set<std::uint64_t> frames;  // that it was made from
  std::set<std::uint64_t> served;  // science frames, and the frames of other masters
};

// The outcome of the last finishing.
struct FinishRecord {
  std::vector<StoredProduct> products;  // the main one first; none when no frame could be used
  std::uint64_t revision = 0;
  bool current = false;  // neither a frame nor an exclusion has come since
  bool durable = true;   // otherwise it is in memory alone, and the index knows nothing of it
  StackSummary summary;
  std::vector<std::string> stacked;  // the ids of the frames in the products
  // Shared, since a record is copied for each download. Null for a finishing of stored format 1.
  std::shared_ptr<std::vector<UsedMaster>> masters;
  std::map<std::string, StackSummary> further;  // the same of the further products, by name
  std::uint64_t notes_checksum = 0;             // of those it was made with; 0 for earlier stored formats

  const StackSummary& SummaryOf(const std::string& product) const {
    const auto found = further.find(product);
    return found == further.end() ? summary : found->second;
  }
};

struct StoredObservation {
  ObservationRecord record;
  std::optional<FinishRecord> finish;
  std::map<std::string, StoredResult> results;  // by frame id
  std::set<std::string> excluded;
  Notes notes;
  std::map<std::string, Affine> places;  // of its frames in its stack coordinates, by id
  std::optional<Alerts> alerts;
  std::optional<LiveRecord> live;
  TrackRecords tracks;
};

// Each start of a daemon on a folder gives out revisions from the next multiple of this.
inline constexpr std::uint64_t kRevisionsInOneRun = 1'000'000'000;

// What a daemon needs to start. It has no list of the frames, since a year has too many.
struct IndexContents {
  std::int64_t earlier_starts = 0;               // of a daemon on this folder
  std::vector<ObservationOutline> observations;  // oldest first
  std::vector<FrameRecord> last_frames;          // of each workspace's detectors, by number
  std::vector<std::int64_t> removals;            // frames whose files may not have been deleted yet
  std::int64_t highest_number = 0;               // of any frame, ever
  std::int64_t frame_count = 0, frame_bytes = 0;
};

}  // namespace nightjar
