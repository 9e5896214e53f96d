// The little of SQLite that the index needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace nightjar {

// NaN is stored as NULL.
using SqlValue = std::variant<std::nullptr_t, std::int64_t, double, std::string_view>;

// Each call reads the next column.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  std::optional<std::int64_t> OptionalInteger();
  std::int64_t Integer() { return OptionalInteger().value_or(0); }
  int Int() { return static_cast<int>(Integer()); }
  double Real();  // NaN for NULL
  std::string Text();

 private:
  sqlite3_stmt* statement_;
  int column_ = 0;
};

// For one thread at a time. Errors name the file. They are DataLoss when it is damaged, and otherwise
// Unavailable.
class Database {
 public:
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& path);
  ~Database();
  // Writes a new file with the state of one moment, while other processes may be changing `from`.
  static absl::Status Copy(const std::filesystem::path& from, const std::filesystem::path& to);

  const std::string& path() const { return path_; }

  // Several statements, without parameters.
  absl::Status Script(const char* sql);
  // `sql` is a literal: it is prepared once, and found again by its address.
  absl::Status Run(const char* sql, std::initializer_list<SqlValue> parameters = {},
                   const std::function<void(SqlRow)>& on_row = {});
  // All of `work`, or none of it.
  absl::Status Transaction(const std::function<absl::Status()>& work);
  // For `work` that only reads.
  absl::Status Snapshot(const std::function<absl::Status()>& work);
  // Damage can hide rows from a query without making it fail. Cancelled once `abandoned` says so.
  absl::Status CheckIntegrity(std::function<bool()> abandoned = {});

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  absl::Status Failure() const;

  std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace nightjar
