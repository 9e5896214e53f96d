#include <algorithm>
#include <map>

#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

using TextCells = std::vector<std::string_view>;

// A blank as `separator` stands for any run of blanks and tabs. False when the line ends within quotes.
bool SplitCells(std::string_view line, char separator, TextCells& cells) {
  const auto parts = [&](char c) { return separator == ' ' ? IsBlank(c) : c == separator; };
  cells.clear();
  if (separator == ' ') line = Trimmed(line);
  for (std::size_t at = 0; at <= line.size(); ++at) {
    while (at < line.size() && (separator == ' ' ? IsBlank(line[at]) : line[at] == ' ')) ++at;
    const bool quoted = at < line.size() && line[at] == '"';
    const std::size_t begin = quoted ? at + 1 : at;
    std::size_t end = begin;
    if (quoted) {
      while ((end = line.find('"', end)) != std::string_view::npos && line.substr(end, 2) == "\"\"") end += 2;
      if (end == std::string_view::npos) return false;
      at = end;
    }
    while (at < line.size() && !parts(line[at])) ++at;
    cells.push_back(line.substr(begin, (quoted ? end : at) - begin));
  }
  return true;
}

// What follows "key: " in a line of ECSV's YAML; empty for nothing.
std::string_view YamlValue(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  if (at == std::string_view::npos) return {};
  const std::vector<std::string_view> pieces = Split(line.substr(at + key.size()), ",}'\"");
  return pieces.empty() ? std::string_view() : Trimmed(pieces.front());
}

// Whether any cell is a number or a sexagesimal angle, as none is in a line of names, units or dashes.
bool HasNumber(const TextCells& cells) {
  return std::ranges::any_of(cells, [](std::string_view cell) {
    return ParseNumber(cell.substr(0, cell.find_first_of(":h "))) || ParseNumber(cell);
  });
}

class TextTableParser final : public TableParser {
 public:
  explicit TextTableParser(StarRows& rows) : rows_(rows) {}

  absl::Status Feed(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (std::exchange(after_return_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
      const auto end = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
      line_.append(bytes.begin(), end);
      if (line_.size() > kLongestTableRow)
        return BadInput("line {} is too long for a table, or has a quote that is not closed", number_);
      if (end == bytes.end()) break;
      after_return_ = *end == '\r';
      bytes = {end + 1, bytes.end()};
      NIGHTJAR_RETURN_IF_ERROR(EndLine(false));
    }
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    NIGHTJAR_RETURN_IF_ERROR(EndLine(true));
    if (!line_.empty()) return BadInput("it ends within quotes");
    return header_.empty() ? no_header_ : absl::OkStatus();
  }

 private:
  static constexpr std::string_view kSeparators = ",;\t| ";
  static constexpr std::size_t kMostLinesInCell = 200;

  absl::Status EndLine(bool last) {
    if (std::ranges::any_of(line_, [](unsigned char c) { return c > '~' || c == 0x1a; }))
      line_ = DecodeTextFile(line_);
    const std::string_view text = Trimmed(line_);
    if (text.starts_with('#') || text.starts_with('\\')) {
      if (header_.empty()) NoteComment(text.substr(1));
    } else if (!text.empty()) {
      if (header_.empty()) NIGHTJAR_RETURN_IF_ERROR(LookForHeader());
      if (!header_.empty() && !SplitCells(line_, separator_, cells_)) {
        // Each further line splits the whole row again.
        if (++continued_ > kMostLinesInCell)
          return BadInput("line {} has a quote that is not closed", number_ - kMostLinesInCell);
        line_ += ' ', ++number_;  // the cell goes on in the next line
        return absl::OkStatus();
      }
      if (const absl::Status taken = header_.empty() ? absl::OkStatus() : TakeRow(last); !taken.ok())
        return About(fmt::format("line {}", number_), taken);
    }
    line_.clear(), ++number_, continued_ = 0;
    return absl::OkStatus();
  }

  void NoteComment(std::string_view comment) {
    last_comment_ = comment;
    if (const std::string_view name = YamlValue(comment, "name: "); !name.empty()) described_ = name;
    if (const std::string_view unit = YamlValue(comment, "unit: ");
        !unit.empty() && units_.size() < kMostTableFields)
      units_[described_] = unit;
  }

  // Keeps the complaint about the line with the most cells, which is the likeliest to be the header.
  bool TryHeader(std::string_view line, char separator) {
    const bool ipac = separator == '|' && line.starts_with('|');
    TextCells cells;
    if (!SplitCells(ipac ? Trimmed(line).substr(1) : line, separator, cells) || HasNumber(cells))
      return false;
    if (ipac) cells.pop_back();
    std::vector<TableField> fields;
    for (const std::string_view cell : cells) {
      TableField& field = fields.emplace_back(TableField{std::string(Trimmed(cell))});
      if (const auto unit = units_.find(field.name); unit != units_.end()) field.unit = unit->second;
    }
    absl::Status begun = rows_.BeginTable(fields);
    if (begun.ok()) {
      header_ = line, width_ = fields.size(), separator_ = ipac ? ' ' : separator;
    } else if (const std::size_t merit =
                   separator == ' ' ? std::min<std::size_t>(fields.size(), 2) : fields.size();
               merit > widest_) {
      widest_ = merit, no_header_ = std::move(begun);
    }
    return !header_.empty();
  }

  // Titles may come before the header. It may also be the last comment, or be left out of three columns.
  absl::Status LookForHeader() {
    constexpr int kMostTitles = 100;
    for (const char separator : kSeparators) {
      if (TryHeader(line_, separator)) return absl::OkStatus();
    }
    for (const char separator : kSeparators) {
      const auto is_number = [](std::string_view cell) { return HasNumber({cell}); };
      if (!SplitCells(line_, separator, cells_) || std::ranges::count_if(cells_, is_number) < 3) continue;
      if (TryHeader(Trimmed(last_comment_), separator)) return absl::OkStatus();
      const bool bare = cells_.size() == 3 && titles_ == 0;
      return bare && TryHeader(fmt::format("ra{0}dec{0}mag", separator), separator) ? absl::OkStatus()
                                                                                    : no_header_;
    }
    return ++titles_ > kMostTitles ? no_header_ : absl::OkStatus();
  }

  absl::Status TakeRow(bool last) {
    // Files that were joined repeat the header. Under it may come units, types and a rule.
    if (line_ == header_) in_rows_ = false;
    if (!in_rows_ && !HasNumber(cells_)) return absl::OkStatus();
    in_rows_ = true;
    if (std::ranges::all_of(cells_, &std::string_view::empty)) return absl::OkStatus();
    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    // Spreadsheets may drop a row's last cells when they are empty.
    if (cells_.size() > width_ || (cells_.size() < width_ && (last || separator_ == ' ')))
      return BadInput("it has {} cells, but the header has {}", cells_.size(), width_);
    for (std::size_t field = 0; field < cells_.size(); ++field) {
      if (rows_.Wants(field)) NIGHTJAR_RETURN_IF_ERROR(rows_.SetText(field, cells_[field]));
    }
    return rows_.EndRow();
  }

  StarRows& rows_;
  std::string line_;
  std::size_t number_ = 1;
  std::size_t continued_ = 0;  // earlier lines that the row has
  bool after_return_ = false;
  TextCells cells_;

  std::string last_comment_, described_;
  std::map<std::string, std::string> units_;  // by column, from an ECSV header
  int titles_ = 0;
  std::size_t widest_ = 1;
  absl::Status no_header_ = BadInput("no line of it names the columns, such as ra, dec and mag");

  std::string header_;
  std::size_t width_ = 0;
  char separator_ = ',';
  bool in_rows_ = false;
};

}  // namespace

std::unique_ptr<TableParser> MakeTextTableParser(StarRows& rows) {
  return std::make_unique<TextTableParser>(rows);
}

}  // namespace nightjar
