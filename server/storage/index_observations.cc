// The index's observations, with their exclusions, notes, places and candidates.
#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define OBSERVATION_COLUMNS \
  "id, name, workspace, detector, target, filter, recipe, named, opened, updated, kind, night"
#define CANDIDATE_COLUMNS "id, state, x, y, ra, dec, flux, flux_error, snr, magnitude, reason, first_stacked"

const Names<Alert::State> kAlertStates = {{Alert::State::kUnconfirmed, "unconfirmed"},
                                          {Alert::State::kConfirmed, "confirmed"},
                                          {Alert::State::kMoving, "moving"},
                                          {Alert::State::kWithdrawn, "withdrawn"}};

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

Alert ReadAlert(SqlRow& row) {
  return {
      row.Int(),
      ByName(kAlertStates, row.Text()).value_or(Alert::State::kUnconfirmed),
      {{row.Real(), row.Real()}, {row.Real(), row.Real()}, row.Real(), row.Real(), row.Real(), row.Real()},
      row.Text(),
      row.Int()};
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

absl::Status Index::LoadAlerts(const std::string& id, StoredObservation& o) {
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT template, frames, last_id, warnings FROM searches WHERE observation = ?", {id},
                     [&](SqlRow row) {
                       o.alerts = {.template_name = row.Text(),
                                   .frames = row.Int(),
                                   .last_id = row.Int(),
                                   .warnings = Lines(row.Text())};
                     }));
  if (!o.alerts) return absl::OkStatus();
  return database_->Run("SELECT " CANDIDATE_COLUMNS " FROM candidates WHERE observation = ? ORDER BY id",
                        {id}, [&](SqlRow row) { o.alerts->candidates.push_back(ReadAlert(row)); });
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

absl::Status Index::PutAlerts(const std::string& observation_id, const Alerts& alerts) {
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("INSERT OR REPLACE INTO searches (observation, template, frames, last_id, warnings) "
                     "VALUES (?, ?, ?, ?, ?)",
                     {observation_id, alerts.template_name, Whole(alerts.frames), Whole(alerts.last_id),
                      absl::StrJoin(alerts.warnings, "\n")}));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM candidates WHERE observation = ?", {observation_id}));
  for (const Alert& alert : alerts.candidates) {
    const DifferenceFlux& m = alert.measured;
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT INTO candidates (observation, " CANDIDATE_COLUMNS
                       ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {observation_id, Whole(alert.id), Named(kAlertStates, alert.state), m.position.x,
                        m.position.y, m.sky.ra, m.sky.dec, m.flux, m.flux_error, m.snr, m.magnitude,
                        alert.reason, Whole(alert.first_stacked)}));
  }
  return absl::OkStatus();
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
        "DELETE FROM searches WHERE observation = ?", "DELETE FROM candidates WHERE observation = ?"})
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {id}));
  return RemoveFinish(id);
}

}  // namespace nightjar
