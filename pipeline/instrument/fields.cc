#include "pipeline/instrument/fields.h"

#include <fmt/format.h>

#include <cmath>

#include "pipeline/fits/text.h"
#include "pipeline/instrument/profile_rules.h"

namespace nightjar {
namespace {

std::vector<std::string> KeywordsIn(std::string_view list) {
  const auto pieces = Split(list, "|");
  return {pieces.begin(), pieces.end()};
}

}  // namespace

bool IsPlaceholder(std::string_view text) {
  const std::string lower = LowerCase(text);
  return lower.empty() || lower == "not available" || lower == "not set" ||
         IsOneOf(lower, "unknown none n/a indef undef undefined null nan notyetset unavailable ? -");
}

const std::vector<FieldDefinition>& FieldDefinitions() {
  static const std::vector<FieldDefinition> definitions = [] {
    struct Row {
      std::string_view name;
      FieldDefinition::Kind kind;
      std::string_view keywords;
    };
    constexpr Row kRows[] = {
#define NIGHTJAR_FIELD(enumerator, name, kind, keywords) {name, FieldDefinition::Kind::kind, keywords},
#include "pipeline/instrument/fields.def"
    };
    std::vector<FieldDefinition> all;
    for (const Row& row : kRows) all.push_back({row.name, row.kind, KeywordsIn(row.keywords)});
    return all;
  }();
  return definitions;
}

std::string FieldValue::Quote() const {
  if (keyword.empty()) return fmt::format("the profile says '{}'", text);
  return fmt::format("{} is '{}'", keyword, ToUtf8(text.substr(0, 70)));
}

Fields::Fields(Header header, const Profile& profile) : header_(std::move(header)), profile_(&profile) {
  for (const ProfileCase& when : profile.cases) {
    if (!Matches(when.conditions, header_)) continue;
    for (const FieldRule& rule : when.rules) rules_[static_cast<std::size_t>(rule.field)] = &rule;
  }
}

std::vector<FieldValue> Fields::All(HeaderField field) const {
  const auto index = static_cast<std::size_t>(field);
  const FieldRule* const rule = rules_[index];
  if (rule && rule->value) return {{"", *rule->value, true}};
  const bool chosen = rule && rule->keywords;
  std::vector<FieldValue> values;
  for (const std::string& keyword : chosen ? *rule->keywords : FieldDefinitions()[index].keywords) {
    auto text = header_.Text(keyword);
    if (text && !IsPlaceholder(*text)) values.push_back({keyword, *std::move(text), chosen});
  }
  return values;
}

std::optional<FieldValue> Fields::First(HeaderField field) const {
  auto values = All(field);
  if (values.empty()) return std::nullopt;
  return std::move(values[0]);
}

std::string Fields::Text(HeaderField field) const {
  // FrameInfo is kept for every frame, and CONTINUE can make a value of megabytes.
  return ToUtf8(First(field).value_or(FieldValue()).text.substr(0, 256));
}

std::optional<double> Fields::Number(HeaderField field) const {
  for (const FieldValue& value : All(field)) {
    const double number = ParseNumber(value.text).value_or(NAN) * Factor(field).value_or(1);
    if (std::isfinite(number)) return number;
  }
  return std::nullopt;
}

std::optional<double> Fields::Positive(HeaderField field) const {
  const auto number = Number(field);
  return number > 0 ? number : std::nullopt;
}

std::optional<bool> Fields::Switch(HeaderField field) const {
  const auto value = First(field);
  if (!value) return std::nullopt;
  return IsOneOf(LowerCase(value->text), "true t yes y on 1");
}

bool Fields::Chooses(HeaderField field) const {
  return First(field).value_or(FieldValue()).by_profile;
}

std::vector<std::string> Fields::UnmetChoices() const {
  std::vector<std::string> unmet;
  for (const FieldRule* rule : rules_) {
    if (!rule || !rule->keywords || rule->keywords->empty() || First(rule->field)) continue;
    unmet.push_back(fmt::format("{} = {}", FieldDefinitions()[static_cast<std::size_t>(rule->field)].name,
                                fmt::join(*rule->keywords, "|")));
  }
  return unmet;
}

bool Fields::Ignores(HeaderField field) const {
  const FieldRule* const rule = rules_[static_cast<std::size_t>(field)];
  return rule && !rule->value && rule->keywords && rule->keywords->empty();
}

std::optional<double> Fields::Factor(HeaderField field) const {
  const FieldRule* const rule = rules_[static_cast<std::size_t>(field)];
  return rule && !rule->value ? rule->factor : std::nullopt;
}

std::string Fields::Comment(const FieldValue& value) const {
  return LowerCase(header_.Comment(value.keyword));
}

}  // namespace nightjar
