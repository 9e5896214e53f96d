#include "pipeline/recipe/toml.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"

// toml++ 3.3 asserts things of its input that its next lines check, such as that a key follows "[". A
// client's text would abort a debug build, and with NDEBUG Clang takes the assertions as true. This turns
// both off.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

namespace nightjar {
namespace {

using Kind = TomlValue::Kind;

TomlValue Convert(const toml::node& node, std::string_view source) {
  TomlValue value;
  if (const auto* table = node.as_table()) {
    std::vector<std::pair<std::string_view, const toml::node*>> entries;
    for (const auto& [key, item] : *table) entries.emplace_back(key.str(), &item);
    std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& [key, item] : entries) value.items.emplace_back(Convert(*item, source)).key = key;
  } else if (const auto* list = node.as_array()) {
    value.kind = Kind::kList;
    for (const toml::node& item : *list) value.items.push_back(Convert(item, source));
  } else if (const auto* integer = node.as_integer()) {
    value = TomlNumber(static_cast<double>(integer->get()));
  } else if (const auto* real = node.as_floating_point()) {
    value = TomlNumber(real->get());
  } else if (const auto* on = node.as_boolean()) {
    value = {.kind = Kind::kSwitch, .text = on->get() ? "true" : "false"};
  } else if (const auto* text = node.as_string()) {
    value = TomlText(text->get());
  } else {
    std::ostringstream date_or_time;
    date_or_time << toml::node_view(node);
    value = TomlText(date_or_time.str());
  }
  value.place = fmt::format("{}, line {}", source, node.source().begin.line);
  return value;
}

std::string Quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : ToUtf8(text)) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

std::string FormatItem(const TomlValue& item) {
  const bool bare = !item.key.empty() && std::all_of(item.key.begin(), item.key.end(), [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '_' || c == '-';
  });
  return fmt::format("{} = {}", bare ? item.key : Quoted(item.key), FormatToml(item));
}

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (UpperCase(letter) != UpperCase(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

absl::Status TomlValue::Error(std::string_view message) const {
  return BadInput("{}: {}", place, ToUtf8(message.substr(0, 600)));
}

absl::StatusOr<TomlValue> ParseToml(std::string_view text, std::string_view source) {
  constexpr int kMaxDots = 4000;  // each may open a table, and toml++ recurses through them
  if (text.size() > kMostTomlBytes || std::count(text.begin(), text.end(), '.') > kMaxDots) {
    return BadInput("{}: beyond the limit of {} bytes and {} dots", source, kMostTomlBytes, kMaxDots);
  }
  const std::string decoded = DecodeTextFile(text);
  try {
    return Convert(toml::parse(decoded), source);
  } catch (const toml::parse_error& error) {
    std::string_view line = decoded;
    for (std::size_t i = 1; i < error.source().begin.line && Contains(line, "\n"); ++i) {
      line.remove_prefix(line.find('\n') + 1);
    }
    return BadInput("{}, line {}: not valid TOML: `{}` ({})", source, error.source().begin.line,
                    ToUtf8(Trimmed(line.substr(0, std::min<std::size_t>(line.find('\n'), 80)))),
                    ToUtf8(error.description().substr(0, 200)));
  }
}

TomlValue TomlText(std::string text) {
  return {.kind = Kind::kText, .text = std::move(text)};
}

TomlValue TomlNumber(double number) {
  return {.kind = Kind::kNumber, .text = fmt::format("{}", number), .number = number};
}

TomlValue TomlList(const std::vector<double>& numbers) {
  TomlValue list{.kind = Kind::kList};
  for (const double number : numbers) list.items.push_back(TomlNumber(number));
  return list;
}

std::string FormatToml(const TomlValue& value) {
  if (value.kind == Kind::kText) return Quoted(value.text);
  if (value.kind != Kind::kTable && value.kind != Kind::kList) return value.text;
  const bool table = value.kind == Kind::kTable;
  std::vector<std::string> items;
  for (const TomlValue& item : value.items) items.push_back(table ? FormatItem(item) : FormatToml(item));
  return fmt::format("{}{}{}", table ? '{' : '[', fmt::join(items, ", "), table ? '}' : ']');
}

std::string FormatTomlLines(const TomlValue& table) {
  std::string text;
  for (const TomlValue& item : table.items) text += FormatItem(item) + '\n';
  return text;
}

absl::Status UnknownKey(const TomlValue& value, const std::vector<std::string_view>& known) {
  const std::string_view key = std::string_view(value.key).substr(0, 80);
  // A right name in the wrong table counts as near.
  const auto last_part = [](std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); };
  const auto distance = [&](std::string_view candidate) {
    const std::size_t whole = EditDistance(key, candidate);
    return std::pair(std::min(whole, 2 * EditDistance(last_part(key), last_part(candidate)) + 3), whole);
  };
  const auto nearest =
      std::min_element(known.begin(), known.end(), [&](auto a, auto b) { return distance(a) < distance(b); });
  return value.Error(fmt::format("unknown key '{}'; the nearest is '{}'", key, *nearest));
}

}  // namespace nightjar
