#include "pipeline/instrument/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/names.h"
#include "pipeline/instrument/profile_rules.h"
#include "pipeline/recipe/layer.h"

namespace nightjar {
namespace {

using Kind = TomlValue::Kind;

absl::Status CheckTable(const TomlValue& table, const std::vector<std::string_view>& keys = {}) {
  if (table.kind != Kind::kTable)
    return table.Error(fmt::format("expected a table, not {}", FormatToml(table)));
  for (const TomlValue& item : table.items) {
    if (!keys.empty() && std::find(keys.begin(), keys.end(), item.key) == keys.end())
      return UnknownKey(item, keys);
  }
  return absl::OkStatus();
}

// One value, or a list of them.
absl::StatusOr<std::vector<std::string>> TextsOf(const TomlValue& value) {
  std::vector<std::string> texts;
  for (const TomlValue& item : value.kind == Kind::kList ? value.items : std::vector{value}) {
    if (item.kind == Kind::kList || item.kind == Kind::kTable) {
      return value.Error(fmt::format("{} must be one value or a list of values", value.key));
    }
    texts.push_back(item.kind == Kind::kSwitch ? UpperCase(item.text.substr(0, 1))
                                               : std::string(Trimmed(item.text)));
  }
  return texts;
}

std::string KeywordNamed(std::string_view text) {
  const std::string keyword = UpperCase(Trimmed(text));
  return keyword.substr(keyword.starts_with("HIERARCH ") ? 9 : 0);
}

absl::StatusOr<std::vector<Condition>> ConditionsOf(const TomlValue& table) {
  NIGHTJAR_RETURN_IF_ERROR(CheckTable(table));
  std::vector<Condition> conditions;
  for (const TomlValue& item : table.items) {
    NIGHTJAR_ASSIGN_OR_RETURN(auto patterns, TextsOf(item));
    conditions.push_back({KeywordNamed(item.key), std::move(patterns)});
  }
  return conditions;
}

absl::StatusOr<double> NumberOf(const TomlValue& value) {
  if (value.kind == Kind::kNumber && std::isfinite(value.number)) return value.number;
  return value.Error(fmt::format("{} must be a number, not {}", value.key, FormatToml(value)));
}

absl::StatusOr<HeaderSection> SectionOf(const TomlValue& value) {
  if (const auto section = ParseSection(value.text)) return *section;
  return value.Error(
      fmt::format("{} must be a section such as \"[1:1024,1:1024]\", not {}", value.key, FormatToml(value)));
}

absl::StatusOr<std::string> ValueOf(const TomlValue& value, FieldDefinition::Kind kind) {
  if (kind == FieldDefinition::Kind::kNumber) NIGHTJAR_RETURN_IF_ERROR(NumberOf(value).status());
  if (kind == FieldDefinition::Kind::kSection) NIGHTJAR_RETURN_IF_ERROR(SectionOf(value).status());
  if (kind == FieldDefinition::Kind::kSwitch && value.kind != Kind::kSwitch) {
    return value.Error(fmt::format("{} must be true or false", value.key));
  }
  if (value.text.empty())
    return value.Error(fmt::format("{} must be one value; to ignore it, give it no keywords: []", value.key));
  return ToUtf8(value.text);
}

// `table` is [keywords], [values] or [factors].
absl::Status AddRules(const TomlValue& table, std::vector<FieldRule>& rules) {
  std::vector<std::string_view> names;
  for (const FieldDefinition& definition : FieldDefinitions()) names.push_back(definition.name);
  NIGHTJAR_RETURN_IF_ERROR(CheckTable(table, names));
  for (const TomlValue& item : table.items) {
    const auto index = std::find(names.begin(), names.end(), item.key) - names.begin();
    const auto field = static_cast<HeaderField>(index);
    const auto kind = FieldDefinitions()[index].kind;
    auto rule =
        std::find_if(rules.begin(), rules.end(), [&](const FieldRule& r) { return r.field == field; });
    if (rule == rules.end()) rule = rules.insert(rule, {field});
    if (table.key == "values") {
      NIGHTJAR_ASSIGN_OR_RETURN(rule->value, ValueOf(item, kind));
    } else if (table.key == "factors") {
      const bool is_angle = field == HeaderField::kRa || field == HeaderField::kDec ||
                            field == HeaderField::kLongitude || field == HeaderField::kLatitude;
      if (kind != FieldDefinition::Kind::kNumber && !is_angle) {
        return item.Error(fmt::format("{} is no number, and takes no factor", item.key));
      }
      NIGHTJAR_ASSIGN_OR_RETURN(rule->factor, NumberOf(item));
    } else {
      if (item.kind == Kind::kNumber || item.kind == Kind::kSwitch) {
        return item.Error(fmt::format("{} must name a keyword; a fixed value goes under [values]", item.key));
      }
      NIGHTJAR_ASSIGN_OR_RETURN(rule->keywords, TextsOf(item));
      for (std::string& keyword : *rule->keywords) keyword = KeywordNamed(keyword);
    }
  }
  return absl::OkStatus();
}

absl::Status AddCase(const TomlValue& table, Profile& profile) {
  NIGHTJAR_RETURN_IF_ERROR(CheckTable(table, {"match", "keywords", "values", "factors"}));
  ProfileCase& when = profile.cases.emplace_back();
  for (const TomlValue& item : table.items) {
    if (item.key == "match") {
      NIGHTJAR_ASSIGN_OR_RETURN(when.conditions, ConditionsOf(item));
    } else {
      NIGHTJAR_RETURN_IF_ERROR(AddRules(item, when.rules));
    }
  }
  return absl::OkStatus();
}

absl::Status AddAmplifier(const TomlValue& table, Profile& profile) {
  NIGHTJAR_RETURN_IF_ERROR(
      CheckTable(table, {"data", "overscan", "place", "gain", "read_noise", "saturation"}));
  AmplifierSections& amplifier = profile.amplifiers.emplace_back();
  for (const TomlValue& item : table.items) {
    if (IsOneOf(item.key, "data overscan place")) {
      NIGHTJAR_ASSIGN_OR_RETURN(const HeaderSection section, SectionOf(item));
      if (item.key == "data") amplifier.data = section;
      if (item.key == "overscan") amplifier.overscan = section.rect;
      if (item.key == "place") amplifier.place = section;
    } else {
      NIGHTJAR_ASSIGN_OR_RETURN(const double number, NumberOf(item));
      if (number <= 0) return item.Error(fmt::format("{} must be positive", item.key));
      (item.key == "gain"         ? amplifier.gain
       : item.key == "read_noise" ? amplifier.read_noise
                                  : amplifier.saturation) = number;
    }
  }
  return amplifier.data.rect.empty() ? table.Error("an amplifier needs a data section") : absl::OkStatus();
}

absl::Status AddTypeWords(const TomlValue& table, Profile& profile) {
  NIGHTJAR_RETURN_IF_ERROR(CheckTable(table, {"science", "bias", "dark", "flat", "sky", "arc"}));
  for (const TomlValue& item : table.items) {
    NIGHTJAR_ASSIGN_OR_RETURN(auto patterns, TextsOf(item));
    profile.type_words.emplace_back(*FrameTypeNamed(item.key), Condition{"", std::move(patterns)});
  }
  return absl::OkStatus();
}

absl::Status AddPart(const TomlValue& part, Profile& profile) {
  if (part.key == "name") {
    profile.name = ToUtf8(part.text);
    return part.kind == Kind::kText ? absl::OkStatus() : part.Error("name must be text");
  }
  if (part.key == "types") return AddTypeWords(part, profile);
  if (part.key == "match") {
    NIGHTJAR_ASSIGN_OR_RETURN(profile.match, ConditionsOf(part));
  } else if (part.key == "recipe") {
    NIGHTJAR_RETURN_IF_ERROR(CheckTable(part));
    NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue layer, MakeRecipeLayer(part, std::nullopt));
    profile.recipe = FormatTomlLines(layer);
  } else if (part.key == "cases" || part.key == "amplifiers") {
    if (part.kind != Kind::kList) return part.Error(fmt::format("write [[{}]], with two brackets", part.key));
    for (const TomlValue& table : part.items) {
      NIGHTJAR_RETURN_IF_ERROR(part.key == "cases" ? AddCase(table, profile) : AddAmplifier(table, profile));
    }
  } else {
    return AddRules(part, profile.cases[0].rules);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Profile>> ProfileOf(const TomlValue& table) {
  NIGHTJAR_RETURN_IF_ERROR(CheckTable(
      table, {"name", "match", "keywords", "values", "factors", "types", "cases", "amplifiers", "recipe"}));
  auto profile = std::make_shared<Profile>(Profile{.name = "custom", .cases = {{}}});
  for (const TomlValue& part : table.items) NIGHTJAR_RETURN_IF_ERROR(AddPart(part, *profile));
  return profile;
}

}  // namespace

bool Condition::Accepts(std::string_view value) const {
  const auto number = ParseNumber(value);
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return MatchesPattern(value.substr(0, 256), pattern) || (number && number == ParseNumber(pattern));
  });
}

bool Matches(const std::vector<Condition>& conditions, const Header& header) {
  return std::all_of(conditions.begin(), conditions.end(), [&](const Condition& condition) {
    const auto value = header.Text(condition.keyword);
    return value && condition.Accepts(*value);
  });
}

absl::StatusOr<std::shared_ptr<const Profile>> ParseProfile(std::string_view toml, std::string_view source) {
  NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue table, ParseToml(toml, source));
  return ProfileOf(table);
}

absl::StatusOr<std::string> ComposeProfile(const std::string& name_or_path) {
  const auto built_in = BuiltInProfile(name_or_path);
  if (name_or_path.empty() || built_in.ok()) return name_or_path;
  const std::filesystem::path path = name_or_path;
  const auto text = ReadShortText(path, kMostTomlBytes);
  if (!text.ok())
    return BadInput("{}; nor is it a file ({})", MessageOf(built_in.status()), MessageOf(text.status()));

  NIGHTJAR_ASSIGN_OR_RETURN(TomlValue table, ParseToml(*text, name_or_path));
  for (TomlValue& part : table.items) {
    if (part.key != "recipe" || part.kind != Kind::kTable) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(part, MakeRecipeLayer(part, path.parent_path()));
  }
  if (std::none_of(table.items.begin(), table.items.end(),
                   [](const TomlValue& part) { return part.key == "name"; })) {
    table.items.emplace_back(TomlText(path.stem())).key = "name";
  }
  NIGHTJAR_RETURN_IF_ERROR(ProfileOf(table).status());
  return FormatTomlLines(table);
}

absl::StatusOr<std::shared_ptr<const Profile>> ResolveProfile(std::string_view name_or_toml) {
  if (name_or_toml.empty()) return nullptr;
  if (name_or_toml.find_first_of("=[\n") == std::string_view::npos) return BuiltInProfile(name_or_toml);
  return ParseProfile(name_or_toml, "the profile");
}

}  // namespace nightjar
