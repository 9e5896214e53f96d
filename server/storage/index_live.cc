// The figures of unfinished observations' live stacks, and the tracks of targets.
#include <algorithm>

#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define GROWTH_COLUMNS                                                                                 \
  "frames, exposure, weight, seeing_weight, seeing_sum, x, y, depth, radius, flux, sky_noise, noise, " \
  "noise_error, snr_error"

// Its row in `stacks`. No id has a colon.
std::string KeyOfLiveStack(const std::string& observation_id) {
  return observation_id + ":live";
}

photometry::GrowthPoint ReadGrowthPoint(SqlRow& row) {
  return {{row.Int(), row.Real(), row.Real(), row.Real(), row.Real()},
          {{row.Real(), row.Real()},
           row.Real(),
           row.Real(),
           row.Real(),
           row.Real(),
           row.Real(),
           row.Real(),
           row.Real()}};
}

// How many points at the start of a target's growth the index has already.
std::size_t PointsStored(const std::string& name, const TrackRecord& track, const TrackRecords* stored) {
  if (!stored || !stored->contains(name)) return 0;
  const auto same = [](const photometry::GrowthPoint& a, const photometry::GrowthPoint& b) {
    return a.stack.weight == b.stack.weight && a.detection.flux == b.detection.flux &&
           a.detection.noise == b.detection.noise;
  };
  return std::ranges::mismatch(track.growth, stored->at(name).growth, same).in1 - track.growth.begin();
}

}  // namespace

absl::Status Index::LoadLive(const std::string& id, StoredObservation& o) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<FinishRecord> stack, LoadStack(KeyOfLiveStack(id)));
  if (!stack) return absl::OkStatus();
  return database_->Run("SELECT frames, resident, rebuilding FROM live WHERE observation = ?", {id},
                        [&](SqlRow row) {
                          o.live = {stack->summary, static_cast<std::size_t>(row.Integer()),
                                    row.Integer() != 0, row.Integer() != 0};
                        });
}

absl::Status Index::PutLive(const std::string& observation_id, const LiveRecord& live) {
  NIGHTJAR_RETURN_IF_ERROR(Reopen(observation_id));
  NIGHTJAR_RETURN_IF_ERROR(PutStack(KeyOfLiveStack(observation_id), {}, live.summary));
  return database_->Run(
      "INSERT OR REPLACE INTO live (observation, frames, resident, rebuilding) VALUES (?, ?, ?, ?)",
      {observation_id, Whole(live.frames), Whole(live.resident), Whole(live.rebuilding)});
}

absl::Status Index::RemoveLive(const std::string& observation_id) {
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM live WHERE observation = ?", {observation_id}));
  return database_->Run("DELETE FROM stacks WHERE observation = ?", {KeyOfLiveStack(observation_id)});
}

absl::Status Index::LoadTracks(const std::string& id, StoredObservation& o) {
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT target, x, y, frames, lineup, complete FROM tracks WHERE observation = ?", {id},
      [&](SqlRow row) {
        const std::string name = row.Text();
        o.tracks[name] = {
            .place = {row.Real(), row.Real()},
            .lineup = {static_cast<std::size_t>(row.Integer()), static_cast<std::uint64_t>(row.Integer())},
            .complete = row.Integer() != 0};
      }));
  return database_->Run("SELECT target, " GROWTH_COLUMNS
                        " FROM growth WHERE observation = ? ORDER BY target, position",
                        {id}, [&](SqlRow row) {
                          const auto track = o.tracks.find(row.Text());
                          if (track != o.tracks.end()) track->second.growth.push_back(ReadGrowthPoint(row));
                        });
}

absl::Status Index::PutGrowth(const std::string& observation_id, const std::string& target,
                              const TrackRecord& track, std::size_t first) {
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("DELETE FROM growth WHERE observation = ? AND target = ? AND position >= ?",
                     {observation_id, target, Whole(first)}));
  for (std::size_t k = first; k < track.growth.size(); ++k) {
    const auto& [s, d] = track.growth[k];
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT INTO growth (observation, target, position, " GROWTH_COLUMNS
                       ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {observation_id, target, Whole(k), Whole(s.frames), s.exposure, s.weight,
                        s.seeing_weight, s.seeing_sum, d.centre.x, d.centre.y, d.depth, d.radius, d.flux,
                        d.sky_noise, d.noise, d.noise_error, d.snr_error}));
  }
  return absl::OkStatus();
}

absl::Status Index::PutTracks(const std::string& observation_id, const TrackRecords& tracks,
                              const TrackRecords* stored) {
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM tracks WHERE observation = ?", {observation_id}));
  for (const auto& [name, track] : tracks) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT INTO tracks (observation, target, x, y, frames, lineup, complete) VALUES (?, "
                       "?, ?, ?, ?, ?, ?)",
                       {observation_id, name, track.place.x, track.place.y, Whole(track.lineup.frames),
                        Whole(track.lineup.checksum), Whole(track.complete)}));
    NIGHTJAR_RETURN_IF_ERROR(PutGrowth(observation_id, name, track, PointsStored(name, track, stored)));
  }
  return database_->Run(
      "DELETE FROM growth WHERE observation = ?1 AND target NOT IN "
      "(SELECT target FROM tracks WHERE observation = ?1)",
      {observation_id});
}

}  // namespace nightjar
