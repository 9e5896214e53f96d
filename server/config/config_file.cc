#include "server/config/config_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/recipe/toml.h"

namespace nightjar {
namespace {

using ValueKind = TomlValue::Kind;

// Reads one key's value as the type of its option.
struct Entry {
  const TomlValue& item;
  const DaemonOption& option;
  const std::filesystem::path& folder;

  absl::Status MustBe(std::string_view wanted) const {
    return item.Error(fmt::format("{} must be {}, not {}", item.key, wanted, FormatToml(item)));
  }

  bool InRange() const {
    return item.kind == ValueKind::kNumber && item.number >= option.least && item.number <= option.most;
  }

  absl::Status Read(std::string* text) const {
    const std::vector<std::string>& choices = option.choices;
    if (!choices.empty() && std::find(choices.begin(), choices.end(), item.text) == choices.end()) {
      return MustBe(fmt::format("one of \"{}\"", fmt::join(choices, "\", \"")));
    }
    if (item.kind != ValueKind::kText) return MustBe("text in quotes");
    constexpr std::string_view kSocket = "unix:";
    *text = item.text;
    if ((IsOneOf(option.type, "FILE DIR") || (option.type == "PATH" && *text != "none")) && !text->empty()) {
      *text = folder / item.text;
    } else if (text->starts_with(kSocket) && text->size() > kSocket.size()) {
      *text = std::string(kSocket) + (folder / item.text.substr(kSocket.size())).string();
    }
    return absl::OkStatus();
  }

  absl::Status Read(std::vector<std::string>* texts) const {
    for (const TomlValue& part : item.kind == ValueKind::kList ? item.items : std::vector{item}) {
      if (part.kind != ValueKind::kText) return MustBe("text in quotes, or a list of such");
      for (const std::string_view piece : Split(part.text, ", ")) texts->emplace_back(piece);
    }
    return absl::OkStatus();
  }

  absl::Status Read(std::size_t* number) const {
    if (!InRange() || item.number != std::floor(item.number)) {
      return MustBe(fmt::format("a whole number from {} to {}", option.least, option.most));
    }
    *number = static_cast<std::size_t>(item.number);
    return absl::OkStatus();
  }

  absl::Status Read(double* number) const {
    if (!InRange()) return MustBe(fmt::format("a number from {} to {}", option.least, option.most));
    *number = item.number;
    return absl::OkStatus();
  }

  absl::Status Read(bool* on) const {
    if (item.kind != ValueKind::kSwitch) return MustBe("true or false");
    *on = item.text == "true";
    return absl::OkStatus();
  }

  template <class Value>
  absl::Status operator()(Value* target) const {
    Value value = {};
    NIGHTJAR_RETURN_IF_ERROR(Read(&value));
    if (!option.given_as_flag) *target = std::move(value);
    return absl::OkStatus();
  }
};

}  // namespace

absl::Status ApplyConfigFile(std::string_view text, const std::string& path,
                             const std::vector<DaemonOption>& options) {
  NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue table, ParseToml(text, path));
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::vector<std::string_view> names;
  for (const DaemonOption& option : options) names.push_back(option.name);
  std::vector<std::string> mistakes;
  for (const TomlValue& item : table.items) {
    const std::size_t index = std::find(names.begin(), names.end(), item.key) - names.begin();
    const absl::Status applied = index == names.size()
                                     ? UnknownKey(item, names)
                                     : std::visit(Entry{item, options[index], folder}, options[index].value);
    if (!applied.ok()) mistakes.push_back(MessageOf(applied));
  }
  return mistakes.empty() ? absl::OkStatus() : BadInput("{}", fmt::join(mistakes, "\n"));
}

}  // namespace nightjar
