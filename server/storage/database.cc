#include "server/storage/database.h"

#include <sqlite3.h>

#include <cmath>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

int Bind(sqlite3_stmt* statement, int place, const SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, place, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) return sqlite3_bind_double(statement, place, *real);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, place, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, place);
}

}  // namespace

std::optional<std::int64_t> SqlRow::OptionalInteger() {
  const int column = column_++;
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(statement_, column);
}

double SqlRow::Real() {
  const int column = column_++;
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return NAN;
  return sqlite3_column_double(statement_, column);
}

std::string SqlRow::Text() {
  const int column = column_++;
  const auto* text = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return text ? std::string(text, sqlite3_column_bytes(statement_, column)) : std::string();
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& path) {
  // An absolute path cannot be taken for a "file:" URI.
  std::unique_ptr<Database> database(new Database(std::filesystem::absolute(path).string()));
  // Only one thread has it at a time, so SQLite need not lock it for each column of each row.
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  if (sqlite3_open_v2(database->path_.c_str(), &database->connection_, kFlags, nullptr) != SQLITE_OK)
    return database->Failure();
  sqlite3_busy_timeout(database->connection_, 5000);
  // Closing a damaged file must not change it, or delete its write-ahead log.
  sqlite3_db_config(database->connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return database;
}

absl::Status Database::Copy(const std::filesystem::path& from, const std::filesystem::path& to) {
  Database source(std::filesystem::absolute(from).string());
  if (sqlite3_open_v2(source.path_.c_str(), &source.connection_, SQLITE_OPEN_READONLY, nullptr) != SQLITE_OK)
    return source.Failure();
  sqlite3_busy_timeout(source.connection_, 5000);
  return source.Run("VACUUM INTO ?", {std::filesystem::absolute(to).string()});
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Failure() const {
  const std::string message = fmt::format("{}: {}", path_, sqlite3_errmsg(connection_));
  // The statements are fixed, so SQLITE_ERROR means that a table or a column has gone.
  const int code = sqlite3_errcode(connection_);
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  return damaged ? absl::DataLossError(message) : absl::UnavailableError(message);
}

absl::Status Database::Script(const char* sql) {
  return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK ? absl::OkStatus()
                                                                                : Failure();
}

absl::Status Database::Run(const char* sql, std::initializer_list<SqlValue> parameters,
                           const std::function<void(SqlRow)>& on_row) {
  sqlite3_stmt*& statement = statements_[sql];
  if (!statement && sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr) != SQLITE_OK) {
    return Failure();
  }
  int place = 0;
  for (const SqlValue& value : parameters) {
    if (Bind(statement, ++place, value) != SQLITE_OK) return Failure();
  }
  int outcome = SQLITE_ROW;
  while ((outcome = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row(SqlRow(statement));
  }
  absl::Status status = outcome == SQLITE_DONE ? absl::OkStatus() : Failure();
  sqlite3_reset(statement);
  return status;
}

absl::Status Database::Transaction(const std::function<absl::Status()>& work) {
  NIGHTJAR_RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = work();
  if (status.ok()) status = Run("COMMIT");
  if (!status.ok()) Run("ROLLBACK").IgnoreError();  // some errors have rolled back already
  return status;
}

absl::Status Database::Snapshot(const std::function<absl::Status()>& work) {
  NIGHTJAR_RETURN_IF_ERROR(Run("BEGIN"));
  absl::Status status = work();
  Run("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Database::CheckIntegrity(std::function<bool()> abandoned) {
  constexpr int kStepsBetweenAsking = 10'000;
  const auto ask = [](void* question) { return (*static_cast<std::function<bool()>*>(question))() ? 1 : 0; };
  if (abandoned) sqlite3_progress_handler(connection_, kStepsBetweenAsking, ask, &abandoned);
  std::string verdict;
  const absl::Status ran = Run("PRAGMA integrity_check(1)", {}, [&](SqlRow row) { verdict = row.Text(); });
  sqlite3_progress_handler(connection_, 0, nullptr, nullptr);
  if (abandoned && abandoned()) return absl::CancelledError("the index was not checked to its end");
  NIGHTJAR_RETURN_IF_ERROR(ran);
  return verdict == "ok" ? absl::OkStatus() : absl::DataLossError(path_ + " fails SQLite's integrity check");
}

}  // namespace nightjar
