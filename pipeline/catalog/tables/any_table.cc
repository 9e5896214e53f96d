#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

class AnyTableParser final : public TableParser {
 public:
  explicit AnyTableParser(StarRows& rows) : rows_(rows) {}

  absl::Status Feed(std::string_view bytes) override {
    if (parser_) return Forward(bytes);
    held_ += bytes;
    return held_.size() < kTellingBytes ? absl::OkStatus() : Choose();
  }

  absl::Status Finish() override {
    if (!parser_) NIGHTJAR_RETURN_IF_ERROR(Choose());
    return parser_->Finish();
  }

 private:
  static constexpr std::size_t kTellingBytes = 64;

  absl::Status Choose() {
    std::string start = std::exchange(held_, {});
    const std::string text = DecodeTextFile(std::string_view(start).substr(0, kTellingBytes));
    if (start.starts_with("SIMPLE  =")) {
      parser_ = MakeFitsTableParser(rows_);
    } else if (Trimmed(text).starts_with('<')) {
      parser_ = MakeVotableParser(rows_);
    } else {
      parser_ = MakeTextTableParser(rows_);
      if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) utf16_mark_ = start.substr(0, 2);
      start.erase(0, utf16_mark_.size());
    }
    return Forward(start);
  }

  absl::Status Forward(std::string_view bytes) {
    if (utf16_mark_.empty()) return parser_->Feed(bytes);
    // A piece must end with a whole character, and not between the halves of a CRLF.
    held_ += bytes;
    std::size_t whole = held_.size() / 2 * 2;
    if (whole > 0 && (held_[whole - 1] == '\r' || held_[whole - 2] == '\r')) whole -= 2;
    const std::string text = DecodeTextFile(utf16_mark_ + held_.substr(0, whole));
    held_.erase(0, whole);
    return parser_->Feed(text);
  }

  StarRows& rows_;
  std::unique_ptr<TableParser> parser_;
  std::string held_, utf16_mark_;
};

}  // namespace

std::unique_ptr<TableParser> MakeTableParser(StarRows& rows) {
  return std::make_unique<AnyTableParser>(rows);
}

}  // namespace nightjar
