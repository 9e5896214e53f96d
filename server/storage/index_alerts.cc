// Each observation's latest comparison with a template.
#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define DIFFERENCE_COLUMNS "x, y, ra, dec, flux, flux_error, snr, magnitude"
#define CANDIDATE_COLUMNS "id, state, " DIFFERENCE_COLUMNS ", reason, first_stacked"
#define FORCED_COLUMNS "name, " DIFFERENCE_COLUMNS ", flux_limit, limit_magnitude"

const Names<Alert::State> kAlertStates = {{Alert::State::kUnconfirmed, "unconfirmed"},
                                          {Alert::State::kConfirmed, "confirmed"},
                                          {Alert::State::kMoving, "moving"},
                                          {Alert::State::kWithdrawn, "withdrawn"}};

DifferenceFlux ReadDifference(SqlRow& row) {
  return {{row.Real(), row.Real()}, {row.Real(), row.Real()}, row.Real(), row.Real(), row.Real(), row.Real()};
}

Alert ReadAlert(SqlRow& row) {
  return {row.Int(), ByName(kAlertStates, row.Text()).value_or(Alert::State::kUnconfirmed),
          ReadDifference(row), row.Text(), row.Int()};
}

// `candidates` are by id.
const Alert* CandidateNumbered(const std::vector<Alert>& candidates, int id) {
  const auto found = std::ranges::lower_bound(candidates, id, {}, &Alert::id);
  return found != candidates.end() && found->id == id ? &*found : nullptr;
}

bool IsUnchanged(const Alert& now, const Alert* before) {
  // By their bits, since NaN differs from itself.
  using Bits = std::array<std::byte, sizeof(DifferenceFlux)>;
  return before && now.state == before->state && now.reason == before->reason &&
         now.first_stacked == before->first_stacked &&
         std::bit_cast<Bits>(now.measured) == std::bit_cast<Bits>(before->measured);
}

}  // namespace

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
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " FORCED_COLUMNS " FROM forced_fluxes WHERE observation = ? ORDER BY position",
                     {id}, [&](SqlRow row) {
                       o.alerts->targets.push_back({row.Text(), ReadDifference(row), row.Real(), row.Real()});
                     }));
  return database_->Run("SELECT " CANDIDATE_COLUMNS " FROM candidates WHERE observation = ? ORDER BY id",
                        {id}, [&](SqlRow row) { o.alerts->candidates.push_back(ReadAlert(row)); });
}

absl::Status Index::PutCandidates(const std::string& observation_id, const Alerts& alerts,
                                  const Alerts* stored) {
  if (!stored) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("DELETE FROM candidates WHERE observation = ?", {observation_id}));
  }
  const std::vector<Alert> none, &earlier = stored ? stored->candidates : none;
  for (const Alert& alert : earlier) {
    if (CandidateNumbered(alerts.candidates, alert.id)) continue;
    NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM candidates WHERE observation = ? AND id = ?",
                                            {observation_id, Whole(alert.id)}));
  }
  for (const Alert& alert : alerts.candidates) {
    if (IsUnchanged(alert, CandidateNumbered(earlier, alert.id))) continue;
    const DifferenceFlux& m = alert.measured;
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT OR REPLACE INTO candidates (observation, " CANDIDATE_COLUMNS
                       ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {observation_id, Whole(alert.id), Named(kAlertStates, alert.state), m.position.x,
                        m.position.y, m.sky.ra, m.sky.dec, m.flux, m.flux_error, m.snr, m.magnitude,
                        alert.reason, Whole(alert.first_stacked)}));
  }
  return absl::OkStatus();
}

absl::Status Index::PutAlerts(const std::string& observation_id, const Alerts& alerts, const Alerts* stored) {
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("INSERT OR REPLACE INTO searches (observation, template, frames, last_id, warnings) "
                     "VALUES (?, ?, ?, ?, ?)",
                     {observation_id, alerts.template_name, Whole(alerts.frames), Whole(alerts.last_id),
                      absl::StrJoin(alerts.warnings, "\n")}));
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("DELETE FROM forced_fluxes WHERE observation = ?", {observation_id}));
  std::int64_t position = 0;
  for (const auto& [name, m, limit, limit_magnitude] : alerts.targets) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT INTO forced_fluxes (observation, position, " FORCED_COLUMNS
                       ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {observation_id, position++, name, m.position.x, m.position.y, m.sky.ra, m.sky.dec,
                        m.flux, m.flux_error, m.snr, m.magnitude, limit, limit_magnitude}));
  }
  return PutCandidates(observation_id, alerts, stored);
}

}  // namespace nightjar
