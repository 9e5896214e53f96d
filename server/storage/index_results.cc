// The latest result of each science frame.
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define RESULT_COLUMNS                                                                                    \
  "frame, status, reason, warnings, provisional, weight, stack_depth, sky_level, sky_noise, star_count, " \
  "fwhm, ellipticity, transparency, registered_by, " AFFINE_COLUMNS                                       \
  ", centre_x, centre_y, shift_x, "                                                                       \
  "shift_y, rotation, shift_error, rotation_error, residual, matched_stars, product, "                    \
  "step_seconds, " LATENCY_COLUMNS ", read_warnings"

const Names<RegisteredBy> kMethods = {{RegisteredBy::kReference, "reference"},
                                      {RegisteredBy::kStars, "stars"},
                                      {RegisteredBy::kCorrelation, "correlation"},
                                      {RegisteredBy::kHeader, "header"},
                                      {RegisteredBy::kOff, "off"}};

StepSeconds ReadStepSeconds(SqlRow& row) {
  const std::vector<std::string> lines = Lines(row.Text());
  StepSeconds seconds = {};
  for (std::size_t k = 0; k < seconds.size() && k < lines.size(); ++k) {
    if (!absl::SimpleAtod(lines[k], &seconds[k])) return {};
  }
  return seconds;
}

StoredResult ReadResult(SqlRow& row) {
  FrameResult result;
  result.id = row.Text();
  result.status = ByName(kFrameStatuses, row.Text()).value_or(FrameStatus::kPending);
  result.reason = row.Text();
  result.warnings = Lines(row.Text());
  result.provisional = row.Integer() != 0;
  result.weight = row.Real();
  result.stack_depth = row.Real();
  result.quality = {.sky_level = row.Real(),
                    .sky_noise = row.Real(),
                    .star_count = row.Int(),
                    .fwhm = row.Real(),
                    .ellipticity = row.Real(),
                    .transparency = row.Real()};
  result.registration = {.method = ByName(kMethods, row.Text()).value_or(RegisteredBy::kNothing),
                         .to_stack = ReadAffine(row),
                         .centre = {row.Real(), row.Real()},
                         .shift = {row.Real(), row.Real()},
                         .rotation = row.Real(),
                         .shift_error = row.Real(),
                         .rotation_error = row.Real(),
                         .residual = row.Real(),
                         .matched_stars = row.Int()};
  result.product = row.Text();
  result.seconds = ReadStepSeconds(row);
  return {std::move(result), ReadLatency(row), Lines(row.Text())};
}

}  // namespace

absl::Status Index::LoadResults(const std::string& id, StoredObservation& o) {
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT " RESULT_COLUMNS ", in_products FROM results WHERE observation = ?", {id}, [&](SqlRow row) {
        const StoredResult stored = ReadResult(row);
        o.results[stored.result.id] = stored;
        if (o.finish && row.Integer() != 0) o.finish->stacked.push_back(stored.result.id);
      }));
  return database_->Run("SELECT frame, name, value FROM figures WHERE observation = ?", {id},
                        [&](SqlRow row) {
                          const auto stored = o.results.find(row.Text());
                          const std::string name = row.Text();
                          if (stored != o.results.end()) stored->second.result.figures[name] = row.Real();
                        });
}

// Whether the frame is in the finished products stays as it is.
absl::Status Index::PutResult(const std::string& observation_id, const StoredResult& stored) {
  const FrameResult& r = stored.result;
  const Quality& q = r.quality;
  const Registration& g = r.registration;
  const Affine& a = g.to_stack;
  const Latency& l = stored.latency;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("INSERT OR REPLACE INTO results (observation, " RESULT_COLUMNS
                                          ", in_products) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                                          "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                                          "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, (SELECT in_products FROM results "
                                          "WHERE observation = ?1 AND frame = ?2))",
                                          // clang-format off
      {observation_id, r.id, Named(kFrameStatuses, r.status), r.reason, absl::StrJoin(r.warnings, "\n"),
       Whole(r.provisional), r.weight, r.stack_depth,
       q.sky_level, q.sky_noise, Whole(q.star_count), q.fwhm, q.ellipticity, q.transparency,
       Named(kMethods, g.method), a.xx, a.xy, a.dx, a.yx, a.yy, a.dy, g.centre.x, g.centre.y,
       g.shift.x, g.shift.y, g.rotation, g.shift_error, g.rotation_error, g.residual, Whole(g.matched_stars),
       r.product, absl::StrJoin(r.seconds, "\n"), l.receive, l.decode, l.queue, l.reduce, l.total,
       absl::StrJoin(stored.read_warnings, "\n")}));
  // clang-format on
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("DELETE FROM figures WHERE observation = ? AND frame = ?", {observation_id, r.id}));
  for (const auto& [name, value] : r.figures) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT INTO figures (observation, frame, name, value) VALUES (?, ?, ?, ?)",
                       {observation_id, r.id, name, value}));
  }
  return absl::OkStatus();
}

}  // namespace nightjar
