// The index's observations, with their exclusions, notes and places.
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define OBSERVATION_COLUMNS \
  "id, name, workspace, detector, target, filter, recipe, named, opened, updated, kind, night"

ObservationRecord ReadObservationRecord(SqlRow& row) {
  return {.id = row.Text(),
          .name = row.Text(),
          .workspace = row.Text(),
          .detector = row.Text(),
          .target = row.Text(),
          .filter = row.Text(),
          .recipe = row.Text(),
          .named = row.Integer() != 0,
          .opened = absl::FromUnixNanos(row.Integer()),
          .updated = absl::FromUnixNanos(row.Integer()),
          .kind = row.Text(),
          .night = row.Text()};
}

ObservationOutline ReadOutline(SqlRow& row) {
  ObservationOutline outline = {ReadObservationRecord(row), row.Integer() != 0};
  if (const std::int64_t frames = row.Integer(); frames > 0) {
    outline.extent = {.frames = static_cast<std::size_t>(frames),
                      .last_frame = row.Integer(),
                      .earliest = absl::FromUnixNanos(row.Integer()),
                      .latest = absl::FromUnixNanos(row.Integer()),
                      .longest_exposure = row.Real(),
                      .has_undated = row.Integer() != 0};
  }
  return outline;
}

}  // namespace

absl::StatusOr<std::vector<ObservationOutline>> Index::Outlines() {
  std::vector<ObservationOutline> outlines;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " OBSERVATION_COLUMNS
                     ", (SELECT current FROM stacks WHERE stacks.observation = id), "
                     "frames, last_frame, earliest, latest, longest_exposure, has_undated "
                     "FROM observations LEFT JOIN "
                     "(SELECT observation, frames, last_frame, earliest, latest, longest_exposure, "
                     "has_undated FROM extents) "
                     "ON observation = id ORDER BY observations.rowid",
                     {}, [&](SqlRow row) { outlines.push_back(ReadOutline(row)); }));
  return outlines;
}

absl::StatusOr<std::optional<ObservationRecord>> Index::FindObservation(const std::string& id) {
  std::optional<ObservationRecord> record;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT " OBSERVATION_COLUMNS " FROM observations WHERE id = ?",
                                          {id}, [&](SqlRow row) { record = ReadObservationRecord(row); }));
  return record;
}

absl::StatusOr<StoredObservation> Index::LoadObservation(const std::string& id) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::optional<ObservationRecord> record, FindObservation(id));
  if (!record) return absl::NotFoundError(fmt::format("there is no observation '{}'", id));
  StoredObservation o = {*std::move(record)};
  NIGHTJAR_RETURN_IF_ERROR(LoadFinish(id, o));
  NIGHTJAR_RETURN_IF_ERROR(LoadResults(id, o));
  NIGHTJAR_RETURN_IF_ERROR(LoadLive(id, o));
  NIGHTJAR_RETURN_IF_ERROR(LoadTracks(id, o));
  NIGHTJAR_RETURN_IF_ERROR(LoadAlerts(id, o));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT frame FROM exclusions WHERE observation = ?", {id},
                                          [&](SqlRow row) { o.excluded.insert(row.Text()); }));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT frame, " AFFINE_COLUMNS " FROM places WHERE observation = ?", {id}, [&](SqlRow row) {
        const std::string frame_id = row.Text();
        o.places[frame_id] = ReadAffine(row);
      }));
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT key, value FROM notes WHERE observation = ?", {id}, [&](SqlRow row) {
        const std::string key = row.Text();
        o.notes[key] = row.Text();
      }));
  return o;
}

absl::Status Index::Put(const ObservationRecord& o) {
  // An observation that a client opened learns the rest from its first frame.
  return database_->Run(
      "INSERT INTO observations (" OBSERVATION_COLUMNS
      ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT (id) DO UPDATE "
      "SET name = ?2, detector = ?4, target = ?5, filter = ?6, recipe = ?7, updated = ?10, "
      "kind = ?11, night = ?12 WHERE ?7 != ''",
      {o.id, o.name, o.workspace, o.detector, o.target, o.filter, o.recipe, Whole(o.named),
       Nanoseconds(o.opened), Nanoseconds(o.updated), o.kind, o.night});
}

absl::Status Index::PutPlace(const std::string& observation_id, const std::string& frame_id,
                             const Affine& to_stack) {
  const Affine& a = to_stack;
  return database_->Run("INSERT OR REPLACE INTO places (observation, frame, " AFFINE_COLUMNS
                        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        {observation_id, frame_id, a.xx, a.xy, a.dx, a.yx, a.yy, a.dy});
}

absl::Status Index::SetExcluded(const std::string& observation_id, const std::string& frame_id,
                                bool excluded) {
  return database_->Run(excluded ? "INSERT OR IGNORE INTO exclusions (observation, frame) VALUES (?, ?)"
                                 : "DELETE FROM exclusions WHERE observation = ? AND frame = ?",
                        {observation_id, frame_id});
}

absl::Status Index::SetNote(const std::string& observation_id, const std::string& key,
                            const std::optional<std::string>& value) {
  if (!value)
    return database_->Run("DELETE FROM notes WHERE observation = ? AND key = ?", {observation_id, key});
  return database_->Run("INSERT OR REPLACE INTO notes (observation, key, value) VALUES (?, ?, ?)",
                        {observation_id, key, *value});
}

absl::Status Index::RemoveObservation(const std::string& id) {
  for (const char* sql :
       {"DELETE FROM observations WHERE id = ?", "DELETE FROM exclusions WHERE observation = ?",
        "DELETE FROM notes WHERE observation = ?", "DELETE FROM places WHERE observation = ?",
        "DELETE FROM searches WHERE observation = ?", "DELETE FROM candidates WHERE observation = ?",
        "DELETE FROM forced_fluxes WHERE observation = ?", "DELETE FROM tracks WHERE observation = ?",
        "DELETE FROM growth WHERE observation = ?"})
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {id}));
  return RemoveFinish(id);
}

}  // namespace nightjar
