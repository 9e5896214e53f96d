#include "server/storage/index.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pipeline/base/status.h"
#include "server/storage/migrations.h"
#include "server/storage/stored_names.h"

namespace nightjar {
namespace {

// Each table's columns, in the order in which the code below reads and writes them.
#define FRAME_COLUMNS                                                                                 \
  "number, workspace, detector, id, path, observation, type, named_type, preferred, size, checksum, " \
  "received, start, exposure, pixel_type, big_endian, width, height, planes, settings"
#define OBSERVATION_COLUMNS \
  "id, name, workspace, detector, target, filter, recipe, named, opened, updated, kind"
#define AFFINE_COLUMNS "xx, xy, dx, yx, yy, dy"
#define SOLVED_COLUMNS \
  "solved_ra, solved_dec, solved_scale, solved_angle, mirrored, solved_stars, solved_residual"
#define ZERO_POINT_COLUMNS \
  "zero_point, zero_point_error, colour_term, colour_term_error, median_colour, zero_point_stars"
#define STACK_COLUMNS                                                                                       \
  "observation, revision, current, x, y, width, height, frames, exposure, noise, fwhm, depth, "             \
  "depth_magnitude, warnings, " AFFINE_COLUMNS ", verdict, doubts, " SOLVED_COLUMNS ", " ZERO_POINT_COLUMNS \
  ", masters_recorded"
#define CANDIDATE_COLUMNS \
  "observation, id, state, x, y, ra, dec, flux, flux_error, snr, magnitude, reason, first_stacked"
#define MASTER_COLUMNS "name, type, combined, mismatch, frames, served"
#define RESULT_COLUMNS                                                                                     \
  "observation, frame, status, reason, warnings, provisional, weight, stack_depth, sky_level, sky_noise, " \
  "star_count, fwhm, ellipticity, transparency, registered_by, centre_x, centre_y, shift_x, shift_y, "     \
  "rotation, shift_error, rotation_error, residual, matched_stars, product"

const Names<FrameStatus> kStatuses = {{FrameStatus::kStacked, "stacked"},
                                      {FrameStatus::kRejected, "rejected"},
                                      {FrameStatus::kFailed, "failed"}};
const Names<Alert::State> kAlertStates = {{Alert::State::kUnconfirmed, "unconfirmed"},
                                          {Alert::State::kConfirmed, "confirmed"},
                                          {Alert::State::kMoving, "moving"},
                                          {Alert::State::kWithdrawn, "withdrawn"}};
const Names<Verdict> kVerdicts = {{Verdict::kGood, "good"}, {Verdict::kDoubtful, "doubtful"}};
const Names<RegisteredBy> kMethods = {{RegisteredBy::kReference, "reference"},
                                      {RegisteredBy::kStars, "stars"},
                                      {RegisteredBy::kCorrelation, "correlation"},
                                      {RegisteredBy::kHeader, "header"},
                                      {RegisteredBy::kOff, "off"}};

template <class Enum>
SqlValue Named(const Names<Enum>& names, std::type_identity_t<std::optional<Enum>> value) {
  const std::string_view name = StoredName(names, value);
  return name.empty() ? SqlValue(nullptr) : name;
}

SqlValue Whole(std::int64_t value) {
  return value;
}

SqlValue Nanoseconds(std::optional<absl::Time> time) {
  return time ? Whole(absl::ToUnixNanos(*time)) : nullptr;
}

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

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

// In `stacks`, a further stack goes by "OBSERVATION/PRODUCT". No id has a slash, or a wildcard.
constexpr char kDeleteFurtherStacks[] = "DELETE FROM stacks WHERE observation GLOB ? || '/*'";

Affine ReadAffine(SqlRow& row) {
  return {row.Real(), row.Real(), row.Real(), row.Real(), row.Real(), row.Real()};
}

std::optional<SolvedField> ReadSolvedField(SqlRow& row) {
  const SolvedField field{{row.Real(), row.Real()}, row.Real(), row.Real(),
                          row.Integer() != 0,       row.Int(),  row.Real()};
  return field.stars > 0 ? std::optional(field) : std::nullopt;
}

Alert ReadAlert(SqlRow& row) {
  return {
      row.Int(),
      ByName(kAlertStates, row.Text()).value_or(Alert::State::kUnconfirmed),
      {{row.Real(), row.Real()}, {row.Real(), row.Real()}, row.Real(), row.Real(), row.Real(), row.Real()},
      row.Text(),
      row.Int()};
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

FrameRecord ReadFrameRecord(SqlRow& row) {
  FrameRecord frame;
  frame.number = row.Integer();
  frame.workspace = row.Text();
  frame.detector = row.Text();
  frame.id = row.Text();
  frame.path = row.Text();
  frame.observation_id = row.Text();
  frame.type = ByName(kFrameTypes, row.Text()).value_or(FrameType::kUnknown);
  frame.named_type = ByName(kFrameTypes, row.Text());
  frame.preferred = row.Integer() != 0;
  frame.size = row.Integer();
  frame.checksum = row.Integer();
  frame.received = absl::FromUnixNanos(row.Integer());
  if (const auto start = row.OptionalInteger()) frame.start = absl::FromUnixNanos(*start);
  if (const double exposure = row.Real(); !std::isnan(exposure)) frame.exposure = exposure;
  const std::optional<PixelType> type = ByName(kPixelTypes, row.Text());
  const PixelLayout layout = {type.value_or(PixelType::kUint8), row.Integer() != 0, row.Int(), row.Int(),
                              row.Int()};
  if (type) frame.layout = layout;
  return frame;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Index>> Index::Open(const std::filesystem::path& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::int64_t found_format, Migrate(*database));
  return std::unique_ptr<Index>(new Index(std::move(database), found_format));
}

absl::StatusOr<IndexContents> Index::Load() {
  IndexContents contents;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT starts, highest_removed FROM daemon", {}, [&](SqlRow row) {
    contents.earlier_starts = row.Integer();
    contents.highest_removed = row.Integer();
  }));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT number FROM removals", {},
                                          [&](SqlRow row) { contents.removals.push_back(row.Integer()); }));
  NIGHTJAR_RETURN_IF_ERROR(LoadObservations(&contents.observations));
  NIGHTJAR_RETURN_IF_ERROR(LoadFrames(&contents.frames));
  return contents;
}

absl::Status Index::LoadObservations(std::vector<StoredObservation>* observations) {
  std::map<std::string, std::size_t> places;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " OBSERVATION_COLUMNS " FROM observations ORDER BY rowid", {}, [&](SqlRow row) {
        observations->push_back({{row.Text(), row.Text(), row.Text(), row.Text(), row.Text(), row.Text(),
                                  row.Text(), row.Integer() != 0, absl::FromUnixNanos(row.Integer()),
                                  absl::FromUnixNanos(row.Integer()), row.Text()}});
        places[observations->back().record.id] = observations->size() - 1;
      }));
  // The first column of each of these tables names the observation.
  const auto each = [&](const char* sql, const std::function<void(StoredObservation&, SqlRow&)>& take) {
    return database_->Run(sql, {}, [&](SqlRow row) {
      if (const auto place = places.find(row.Text()); place != places.end()) {
        take((*observations)[place->second], row);
      }
    });
  };
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT " STACK_COLUMNS " FROM stacks",
                                [](StoredObservation& o, SqlRow& row) { o.finish = ReadFinish(row); }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT substr(observation, 1, instr(observation, '/') - 1), " STACK_COLUMNS
                                " FROM stacks WHERE instr(observation, '/')",
                                [](StoredObservation& o, SqlRow& row) {
                                  const std::string product = row.Text().substr(o.record.id.size() + 1);
                                  if (o.finish) o.finish->further[product] = ReadFinish(row).summary;
                                }));
  NIGHTJAR_RETURN_IF_ERROR(
      each("SELECT " RESULT_COLUMNS " FROM results", [](StoredObservation& o, SqlRow& row) {
        const FrameResult result = ReadResult(row);
        o.results[result.id] = result;
        if (o.finish && result.status == FrameStatus::kStacked) o.finish->stacked.push_back(result.id);
      }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT observation, " MASTER_COLUMNS " FROM masters ORDER BY 1, position",
                                [](StoredObservation& o, SqlRow& row) {
                                  if (o.finish && o.finish->masters)
                                    o.finish->masters->push_back(ReadUsedMaster(row));
                                }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT observation, frame FROM exclusions",
                                [](StoredObservation& o, SqlRow& row) { o.excluded.insert(row.Text()); }));
  NIGHTJAR_RETURN_IF_ERROR(
      each("SELECT observation, name, collection, file FROM products ORDER BY 1, position",
           [](StoredObservation& o, SqlRow& row) {
             if (o.finish) o.finish->products.push_back({row.Text(), row.Text(), row.Text()});
           }));
  NIGHTJAR_RETURN_IF_ERROR(
      each("SELECT observation, frame, name, value FROM figures", [](StoredObservation& o, SqlRow& row) {
        const auto result = o.results.find(row.Text());
        const std::string name = row.Text();
        if (result != o.results.end()) result->second.figures[name] = row.Real();
      }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT observation, frame, " AFFINE_COLUMNS " FROM places",
                                [](StoredObservation& o, SqlRow& row) {
                                  const std::string frame_id = row.Text();
                                  o.places[frame_id] = ReadAffine(row);
                                }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT observation, template, frames, last_id, warnings FROM searches",
                                [](StoredObservation& o, SqlRow& row) {
                                  o.alerts = {.template_name = row.Text(),
                                              .frames = row.Int(),
                                              .last_id = row.Int(),
                                              .warnings = Lines(row.Text())};
                                }));
  NIGHTJAR_RETURN_IF_ERROR(each("SELECT " CANDIDATE_COLUMNS " FROM candidates ORDER BY observation, id",
                                [](StoredObservation& o, SqlRow& row) {
                                  if (o.alerts) o.alerts->candidates.push_back(ReadAlert(row));
                                }));
  return each("SELECT observation, key, value FROM notes", [](StoredObservation& o, SqlRow& row) {
    const std::string key = row.Text();
    o.notes[key] = row.Text();
  });
}

absl::Status Index::LoadFrames(std::vector<FrameRecord>* frames) {
  std::map<std::int64_t, std::shared_ptr<const Settings>> settings;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT recipe, instrument, number FROM settings", {}, [&](SqlRow row) {
        Settings stored = {row.Text(), row.Text()};
        stored.profile = ResolveProfile(stored.instrument);
        settings[row.Integer()] = std::make_shared<const Settings>(std::move(stored));
      }));
  return database_->Run("SELECT " FRAME_COLUMNS
                        " FROM frames WHERE settings IN (SELECT number FROM settings) ORDER BY number",
                        {}, [&](SqlRow row) {
                          frames->push_back(ReadFrameRecord(row));
                          frames->back().settings = settings[row.Integer()];
                        });
}

absl::Status Index::Put(const ObservationRecord& o) {
  // An observation that a client opened learns the rest from its first frame.
  return database_->Run("INSERT INTO observations (" OBSERVATION_COLUMNS
                        ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT (id) DO UPDATE "
                        "SET name = ?2, detector = ?4, target = ?5, filter = ?6, recipe = ?7, updated = ?10, "
                        "kind = ?11 WHERE ?7 != ''",
                        {o.id, o.name, o.workspace, o.detector, o.target, o.filter, o.recipe, Whole(o.named),
                         Nanoseconds(o.opened), Nanoseconds(o.updated), o.kind});
}

absl::Status Index::Put(const FrameRecord& f) {
  const Settings& settings = *f.settings;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("INSERT OR IGNORE INTO settings (recipe, instrument) VALUES (?, ?)",
                                          {settings.recipe, settings.instrument}));
  const PixelLayout layout = f.layout.value_or(PixelLayout());
  return database_->Run("INSERT OR REPLACE INTO frames (" FRAME_COLUMNS
                        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                        "(SELECT number FROM settings WHERE recipe = ? AND instrument = ?))",
                        {f.number,
                         f.workspace,
                         f.detector,
                         f.id,
                         f.path,
                         f.observation_id,
                         Named(kFrameTypes, f.type),
                         Named(kFrameTypes, f.named_type),
                         Whole(f.preferred),
                         Whole(f.size),
                         Whole(f.checksum),
                         Nanoseconds(f.received),
                         Nanoseconds(f.start),
                         f.exposure.value_or(NAN),
                         f.layout ? Named(kPixelTypes, layout.type) : nullptr,
                         Whole(layout.big_endian),
                         Whole(layout.width),
                         Whole(layout.height),
                         Whole(layout.planes),
                         settings.recipe,
                         settings.instrument});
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

absl::Status Index::PutFinish(const std::string& observation_id, const FinishRecord& finish,
                              const std::vector<FrameResult>& results) {
  for (const char* sql :
       {"DELETE FROM results WHERE observation = ?", "DELETE FROM figures WHERE observation = ?",
        "DELETE FROM products WHERE observation = ?", "DELETE FROM masters WHERE observation = ?",
        kDeleteFurtherStacks})
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {observation_id}));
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
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(
        "INSERT INTO candidates (" CANDIDATE_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {observation_id, Whole(alert.id), Named(kAlertStates, alert.state), m.position.x, m.position.y,
         m.sky.ra, m.sky.dec, m.flux, m.flux_error, m.snr, m.magnitude, alert.reason,
         Whole(alert.first_stacked)}));
  }
  return absl::OkStatus();
}

absl::Status Index::Reopen(const std::string& observation_id) {
  return database_->Run("UPDATE stacks SET current = 0 WHERE observation = ? AND current", {observation_id});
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

absl::Status Index::SetStarts(std::int64_t starts) {
  return database_->Run("UPDATE daemon SET starts = ?", {starts});
}

absl::Status Index::RemoveFrame(std::int64_t number) {
  for (const char* sql : {"DELETE FROM frames WHERE number = ?", "INSERT OR IGNORE INTO removals VALUES (?)",
                          "UPDATE daemon SET highest_removed = max(highest_removed, ?)"}) {
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {number}));
  }
  return absl::OkStatus();
}

absl::Status Index::ForgetRemovals(const std::vector<std::int64_t>& numbers) {
  for (const std::int64_t number : numbers)
    NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM removals WHERE number = ?", {number}));
  return absl::OkStatus();
}

absl::Status Index::Checkpoint() {
  bool busy = false;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("PRAGMA wal_checkpoint(TRUNCATE)", {}, [&](SqlRow row) { busy = row.Integer() != 0; }));
  return busy ? absl::UnavailableError("another process is reading " + database_->path()) : absl::OkStatus();
}

std::set<std::string> StackFilesOf(const IndexContents& contents) {
  std::set<std::string> files;
  for (const StoredObservation& observation : contents.observations) {
    if (!observation.finish) continue;
    for (const StoredProduct& product : observation.finish->products) files.insert(product.file);
  }
  return files;
}

absl::Status Index::RemoveObservation(const std::string& id) {
  for (const char* sql :
       {"DELETE FROM observations WHERE id = ?", "DELETE FROM stacks WHERE observation = ?",
        "DELETE FROM results WHERE observation = ?", "DELETE FROM exclusions WHERE observation = ?",
        "DELETE FROM notes WHERE observation = ?", "DELETE FROM products WHERE observation = ?",
        "DELETE FROM figures WHERE observation = ?", "DELETE FROM places WHERE observation = ?",
        "DELETE FROM masters WHERE observation = ?", "DELETE FROM searches WHERE observation = ?",
        "DELETE FROM candidates WHERE observation = ?", kDeleteFurtherStacks}) {
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {id}));
  }
  return absl::OkStatus();
}

}  // namespace nightjar
