// The quantities of fields.def, looked up in one header under one profile.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/fits/header.h"

namespace nightjar {

// On floats that stand for a readout of integers, so that some can be undefined: the integer type's ceiling.
inline constexpr char kCeilingKeyword[] = "NJINTMAX";

struct Profile;
struct FieldRule;

enum class HeaderField {
#define NIGHTJAR_FIELD(enumerator, ...) enumerator,
#include "pipeline/instrument/fields.def"
#undef NIGHTJAR_FIELD
  kCount
};

struct FieldDefinition {
  enum class Kind { kText, kNumber, kSwitch, kSection };
  std::string_view name;
  Kind kind;
  std::vector<std::string> keywords;
};
// In the order of HeaderField.
const std::vector<FieldDefinition>& FieldDefinitions();

struct FieldValue {
  std::string keyword;  // empty for a profile's own value
  std::string text;
  bool by_profile = false;  // the profile gave the value or chose the keyword, so there is nothing to guess

  // For messages: "IMAGETYP is 'Light Frame'".
  std::string Quote() const;
};

using Warnings = std::vector<std::string>;

// Whether a value is one such as "Not available".
bool IsPlaceholder(std::string_view text);

// Placeholders count as absent.
class Fields {
 public:
  // `profile` must outlive this.
  Fields(Header header, const Profile& profile);

  const Header& header() const { return header_; }
  const Profile& profile() const { return *profile_; }

  // In the order of the keywords.
  std::vector<FieldValue> All(HeaderField field) const;
  std::optional<FieldValue> First(HeaderField field) const;
  // Empty when absent.
  std::string Text(HeaderField field) const;
  // The first value that is a number, times Factor.
  std::optional<double> Number(HeaderField field) const;
  std::optional<double> Positive(HeaderField field) const;
  std::optional<bool> Switch(HeaderField field) const;
  // Whether the profile gives the field a value or keywords, and these are found.
  bool Chooses(HeaderField field) const;
  // "gain = EGAIN|GAIN" for each field none of whose keywords from the profile is in the header.
  std::vector<std::string> UnmetChoices() const;
  // Whether the profile gives the field an empty list of keywords.
  bool Ignores(HeaderField field) const;
  // What the profile multiplies the header's number by.
  std::optional<double> Factor(HeaderField field) const;
  // In lower case. Comments often give the unit.
  std::string Comment(const FieldValue& value) const;

 private:
  Header header_;
  const Profile* profile_;
  std::array<const FieldRule*, static_cast<std::size_t>(HeaderField::kCount)> rules_ = {};
};

}  // namespace nightjar
