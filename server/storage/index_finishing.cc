// What finishing leaves in the index: stacks, products and masters.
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
#define WCS_COLUMNS "wcs_ra, wcs_dec, wcs_xx, wcs_xy, wcs_dx, wcs_yx, wcs_yy, wcs_dy, wcs_system, wcs_equinox"
#define STACK_COLUMNS                                                                                \
  "observation, revision, current, x, y, width, height, frames, exposure, noise, fwhm, depth, "      \
  "depth_magnitude, " WCS_COLUMNS ", warnings, " AFFINE_COLUMNS ", verdict, doubts, " SOLVED_COLUMNS \
  ", " ZERO_POINT_COLUMNS ", masters_recorded, notes_checksum"
#define MASTER_COLUMNS "name, type, combined, mismatch, frames, served"

const Names<Verdict> kVerdicts = {{Verdict::kGood, "good"}, {Verdict::kDoubtful, "doubtful"}};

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

std::optional<Wcs> ReadWcs(SqlRow& row) {
  const Wcs wcs{{row.Real(), row.Real()}, ReadAffine(row), row.Text(), row.Real()};
  return std::isnan(wcs.tangent_point.ra) ? std::nullopt : std::optional(wcs);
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
                      .wcs = ReadWcs(row),
                      .warnings = Lines(row.Text()),
                      .to_observation = ReadAffine(row),
                      .verdict = ByName(kVerdicts, row.Text()).value_or(Verdict::kUnchecked),
                      .doubts = Lines(row.Text()),
                      .solved = ReadSolvedField(row),
                      .zero_point = {row.Real(), row.Real(), row.Real(), row.Real(), row.Real(), row.Int()}},
          .masters = row.Integer() != 0 ? std::make_shared<std::vector<UsedMaster>>() : nullptr,
          .notes_checksum = static_cast<std::uint64_t>(row.Integer())};
}

}  // namespace

absl::StatusOr<std::optional<FinishRecord>> Index::LoadStack(const std::string& key) {
  std::optional<FinishRecord> stack;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " STACK_COLUMNS " FROM stacks WHERE observation = ?", {key}, [&](SqlRow row) {
        row.Text();
        stack = ReadFinish(row);
      }));
  return stack;
}

absl::Status Index::LoadFinish(const std::string& id, StoredObservation& o) {
  NIGHTJAR_ASSIGN_OR_RETURN(o.finish, LoadStack(id));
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

absl::StatusOr<std::vector<std::string>> Index::ProductFiles() {
  std::vector<std::string> files;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT file FROM products", {}, [&](SqlRow row) { files.push_back(row.Text()); }));
  return files;
}

absl::Status Index::RemoveFinish(const std::string& observation_id) {
  for (const char* sql :
       {"DELETE FROM results WHERE observation = ?", "DELETE FROM figures WHERE observation = ?",
        "DELETE FROM products WHERE observation = ?", "DELETE FROM masters WHERE observation = ?",
        "DELETE FROM stacks WHERE observation = ?", ("DELETE FROM stacks WHERE " OF_FURTHER_STACKS)})
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {observation_id}));
  return RemoveLive(observation_id);
}

absl::Status Index::PutFinish(const std::string& observation_id, const FinishRecord& finish,
                              const std::vector<StoredResult>& results) {
  NIGHTJAR_RETURN_IF_ERROR(RemoveFinish(observation_id));
  for (const StoredResult& result : results) NIGHTJAR_RETURN_IF_ERROR(PutResult(observation_id, result));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "UPDATE results SET in_products = 1 WHERE observation = ? AND status = 'stacked'", {observation_id}));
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
  const Wcs wcs = s.wcs.value_or(Wcs{{NAN, NAN}});
  const Affine& p = wcs.to_plane;
  const SolvedField solved = s.solved.value_or(SolvedField());
  return database_->Run(
      "INSERT OR REPLACE INTO stacks (" STACK_COLUMNS
      ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
      ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      // clang-format off
      {key, Whole(finish.revision), Whole(finish.current),
       Whole(s.bounds.x), Whole(s.bounds.y), Whole(s.bounds.width), Whole(s.bounds.height),
       Whole(s.frames), s.exposure, s.noise, s.fwhm, s.depth, s.depth_magnitude,
       wcs.tangent_point.ra, wcs.tangent_point.dec, p.xx, p.xy, p.dx, p.yx, p.yy, p.dy, wcs.system, wcs.equinox,
       absl::StrJoin(s.warnings, "\n"), a.xx, a.xy, a.dx, a.yx, a.yy, a.dy,
       Named(kVerdicts, s.verdict), absl::StrJoin(s.doubts, "\n"),
       solved.centre.ra, solved.centre.dec, solved.scale, solved.angle, Whole(solved.mirrored),
       Whole(solved.stars), solved.residual,
       s.zero_point.magnitude, s.zero_point.error, s.zero_point.colour_term, s.zero_point.colour_term_error,
       s.zero_point.colour, Whole(s.zero_point.stars), Whole(finish.masters != nullptr),
       Whole(finish.notes_checksum)});
  // clang-format on
}

absl::Status Index::Reopen(const std::string& observation_id) {
  return database_->Run("UPDATE stacks SET current = 0 WHERE observation = ? AND current", {observation_id});
}

}  // namespace nightjar
