// What finishing leaves in the index: stacks, products, masters and the frames' results.
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define SOLVED_COLUMNS \
  "solved_ra, solved_dec, solved_scale, solved_angle, mirrored, solved_stars, solved_residual"
#define ZERO_POINT_COLUMNS \
  "zero_point, zero_point_error, colour_term, colour_term_error, median_colour, zero_point_stars"
#define STACK_COLUMNS                                                                                       \
  "observation, revision, current, x, y, width, height, frames, exposure, noise, fwhm, depth, "             \
  "depth_magnitude, warnings, " AFFINE_COLUMNS ", verdict, doubts, " SOLVED_COLUMNS ", " ZERO_POINT_COLUMNS \
  ", masters_recorded"
#define MASTER_COLUMNS "name, type, combined, mismatch, frames, served"
#define RESULT_COLUMNS                                                                                     \
  "observation, frame, status, reason, warnings, provisional, weight, stack_depth, sky_level, sky_noise, " \
  "star_count, fwhm, ellipticity, transparency, registered_by, centre_x, centre_y, shift_x, shift_y, "     \
  "rotation, shift_error, rotation_error, residual, matched_stars, product"

const Names<FrameStatus> kStatuses = {{FrameStatus::kStacked, "stacked"},
                                      {FrameStatus::kRejected, "rejected"},
                                      {FrameStatus::kFailed, "failed"}};
const Names<Verdict> kVerdicts = {{Verdict::kGood, "good"}, {Verdict::kDoubtful, "doubtful"}};
const Names<RegisteredBy> kMethods = {{RegisteredBy::kReference, "reference"},
                                      {RegisteredBy::kStars, "stars"},
                                      {RegisteredBy::kCorrelation, "correlation"},
                                      {RegisteredBy::kHeader, "header"},
                                      {RegisteredBy::kOff, "off"}};

// In `stacks`, a further stack goes by "OBSERVATION/PRODUCT". No id has a slash, and '0' comes next to it.
#define OF_FURTHER_STACKS "observation > ?1 || '/' AND observation < ?1 || '0'"

std::set<std::uint64_t> Checksums(const std::string& text) {
  std::set<std::uint64_t> checksums;
  for (const std::string& line : Lines(text)) {
    if (std::uint64_t checksum = 0; absl::SimpleAtoi(line, &checksum)) checksums.insert(checksum);
  }
  return checksums;
}

UsedMaster ReadUsedMaster(SqlRow& row) {
  return {.name = row.Text(),
          .type = ByName(kFrameTypes, row.Text()).value_or(FrameType::kUnknown),
          .combined = row.Integer() != 0,
          .mismatch = row.Real(),
          .frames = Checksums(row.Text()),
          .served = Checksums(row.Text())};
}

FrameResult ReadResult(SqlRow& row) {
  FrameResult result;
  result.id = row.Text();
  result.status = ByName(kStatuses, row.Text()).value_or(FrameStatus::kPending);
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
                         .centre = {row.Real(), row.Real()},
                         .shift = {row.Real(), row.Real()},
                         .rotation = row.Real(),
                         .shift_error = row.Real(),
                         .rotation_error = row.Real(),
                         .residual = row.Real(),
                         .matched_stars = row.Int()};
  result.product = row.Text();
  return result;
}

std::optional<SolvedField> ReadSolvedField(SqlRow& row) {
  const SolvedField field{{row.Real(), row.Real()}, row.Real(), row.Real(),
                          row.Integer() != 0,       row.Int(),  row.Real()};
  return field.stars > 0 ? std::optional(field) : std::nullopt;
}

FinishRecord ReadFinish(SqlRow& row) {
  return {.revision = static_cast<std::uint64_t>(row.Integer()),
          .current = row.Integer() != 0,
          .summary = {.bounds = {row.Int(), row.Int(), row.Int(), row.Int()},
                      .frames = row.Int(),
                      .exposure = row.Real(),
                      .noise = row.Real(),
                      .fwhm = row.Real(),
                      .depth = row.Real(),
                      .depth_magnitude = row.Real(),
                      .warnings = Lines(row.Text()),
                      .to_observation = ReadAffine(row),
                      .verdict = ByName(kVerdicts, row.Text()).value_or(Verdict::kUnchecked),
                      .doubts = Lines(row.Text()),
                      .solved = ReadSolvedField(row),
                      .zero_point = {row.Real(), row.Real(), row.Real(), row.Real(), row.Real(), row.Int()}},
          .masters = row.Integer() != 0 ? std::make_shared<std::vector<UsedMaster>>() : nullptr};
}

}  // namespace

absl::Status Index::LoadFinish(const std::string& id, StoredObservation& o) {
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " STACK_COLUMNS " FROM stacks WHERE observation = ?", {id}, [&](SqlRow row) {
        row.Text();
        o.finish = ReadFinish(row);
      }));
  if (!o.finish) return absl::OkStatus();
  FinishRecord& finish = *o.finish;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " STACK_COLUMNS " FROM stacks WHERE " OF_FURTHER_STACKS, {id}, [&](SqlRow row) {
        const std::string product = row.Text().substr(id.size() + 1);
        finish.further[product] = ReadFinish(row).summary;
      }));
  if (finish.masters) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("SELECT " MASTER_COLUMNS " FROM masters WHERE observation = ? ORDER BY position", {id},
                       [&](SqlRow row) { finish.masters->push_back(ReadUsedMaster(row)); }));
  }
  return database_->Run("SELECT name, collection, file FROM products WHERE observation = ? ORDER BY position",
                        {id}, [&](SqlRow row) {
                          finish.products.push_back({row.Text(), row.Text(), row.Text()});
                        });
}

absl::Status Index::LoadResults(const std::string& id, StoredObservation& o) {
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT " RESULT_COLUMNS " FROM results WHERE observation = ? ORDER BY rowid", {id}, [&](SqlRow row) {
        row.Text();
        const FrameResult result = ReadResult(row);
        o.results[result.id] = result;
        if (o.finish && result.status == FrameStatus::kStacked) o.finish->stacked.push_back(result.id);
      }));
  return database_->Run("SELECT frame, name, value FROM figures WHERE observation = ?", {id},
                        [&](SqlRow row) {
                          const auto result = o.results.find(row.Text());
                          const std::string name = row.Text();
                          if (result != o.results.end()) result->second.figures[name] = row.Real();
                        });
}

absl::StatusOr<std::vector<std::string>> Index::ProductFiles() {
  std::vector<std::string> files;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT file FROM products", {}, [&](SqlRow row) { files.push_back(row.Text()); }));
  return files;
}

absl::Status Index::PutResult(const std::string& observation_id, const FrameResult& r) {
  const Quality& q = r.quality;
  const Registration& g = r.registration;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("INSERT OR REPLACE INTO results (" RESULT_COLUMNS ") VALUES "
                     "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {observation_id,
                      r.id,
                      Named(kStatuses, r.status),
                      r.reason,
                      absl::StrJoin(r.warnings, "\n"),
                      Whole(r.provisional),
                      r.weight,
                      r.stack_depth,
                      q.sky_level,
                      q.sky_noise,
                      Whole(q.star_count),
                      q.fwhm,
                      q.ellipticity,
                      q.transparency,
                      Named(kMethods, g.method),
                      g.centre.x,
                      g.centre.y,
                      g.shift.x,
                      g.shift.y,
                      g.rotation,
                      g.shift_error,
                      g.rotation_error,
                      g.residual,
                      Whole(g.matched_stars),
                      r.product}));
  for (const auto& [name, value] : r.figures) {
    NIGHTJAR_RETURN_IF_ERROR(
        database_->Run("INSERT OR REPLACE INTO figures (observation, frame, name, value) VALUES (?, ?, ?, ?)",
                       {observation_id, r.id, name, value}));
  }
  return absl::OkStatus();
}

absl::Status Index::RemoveFinish(const std::string& observation_id) {
  for (const char* sql :
       {"DELETE FROM results WHERE observation = ?", "DELETE FROM figures WHERE observation = ?",
        "DELETE FROM products WHERE observation = ?", "DELETE FROM masters WHERE observation = ?",
        "DELETE FROM stacks WHERE observation = ?", ("DELETE FROM stacks WHERE " OF_FURTHER_STACKS)})
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {observation_id}));
  return absl::OkStatus();
}

absl::Status Index::PutFinish(const std::string& observation_id, const FinishRecord& finish,
                              const std::vector<FrameResult>& results) {
  NIGHTJAR_RETURN_IF_ERROR(RemoveFinish(observation_id));
  for (const FrameResult& result : results) NIGHTJAR_RETURN_IF_ERROR(PutResult(observation_id, result));
  std::int64_t position = 0;
  for (const StoredProduct& product : finish.products) {
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(
        "INSERT INTO products (observation, position, name, collection, file) VALUES (?, ?, ?, ?, ?)",
        {observation_id, position++, product.name, product.collection, product.file}));
  }
  for (std::size_t k = 0; finish.masters && k < finish.masters->size(); ++k) {
    const UsedMaster& m = (*finish.masters)[k];
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(
        "INSERT INTO masters (observation, position, " MASTER_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {observation_id, Whole(k), m.name, Named(kFrameTypes, m.type), Whole(m.combined), m.mismatch,
         absl::StrJoin(m.frames, "\n"), absl::StrJoin(m.served, "\n")}));
  }
  for (const auto& [product, summary] : finish.further)
    NIGHTJAR_RETURN_IF_ERROR(PutStack(observation_id + "/" + product, finish, summary));
  return PutStack(observation_id, finish, finish.summary);
}

absl::Status Index::PutStack(const std::string& key, const FinishRecord& finish, const StackSummary& s) {
  const Affine& a = s.to_observation;
  const SolvedField solved = s.solved.value_or(SolvedField());
  return database_->Run(
      "INSERT OR REPLACE INTO stacks (" STACK_COLUMNS
      ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
      ", ?, ?, ?, ?, ?, ?)",
      {key,
       Whole(finish.revision),
       Whole(finish.current),
       Whole(s.bounds.x),
       Whole(s.bounds.y),
       Whole(s.bounds.width),
       Whole(s.bounds.height),
       Whole(s.frames),
       s.exposure,
       s.noise,
       s.fwhm,
       s.depth,
       s.depth_magnitude,
       absl::StrJoin(s.warnings, "\n"),
       a.xx,
       a.xy,
       a.dx,
       a.yx,
       a.yy,
       a.dy,
       Named(kVerdicts, s.verdict),
       absl::StrJoin(s.doubts, "\n"),
       solved.centre.ra,
       solved.centre.dec,
       solved.scale,
       solved.angle,
       Whole(solved.mirrored),
       Whole(solved.stars),
       solved.residual,
       s.zero_point.magnitude,
       s.zero_point.error,
       s.zero_point.colour_term,
       s.zero_point.colour_term_error,
       s.zero_point.colour,
       Whole(s.zero_point.stars),
       Whole(finish.masters != nullptr)});
}

absl::Status Index::Reopen(const std::string& observation_id) {
  return database_->Run("UPDATE stacks SET current = 0 WHERE observation = ? AND current", {observation_id});
}

}  // namespace nightjar
