// A parsed profile.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/fits/values/section.h"
#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

// Holds when the keyword's value matches any of the patterns.
struct Condition {
  std::string keyword;
  std::vector<std::string> patterns;

  bool Accepts(std::string_view value) const;
};
// Whether all of them hold.
bool Matches(const std::vector<Condition>& conditions, const Header& header);

struct FieldRule {
  HeaderField field = HeaderField::kType;
  std::optional<std::string> value;                  // in place of the header's
  std::optional<std::vector<std::string>> keywords;  // in place of the usual ones
  std::optional<double> factor;
};

struct ProfileCase {
  std::vector<Condition> conditions;
  std::vector<FieldRule> rules;
};

// One amplifier's part of an array.
struct AmplifierSections {
  HeaderSection data;
  Rect overscan;
  std::optional<HeaderSection> place;  // on the detector
  std::optional<double> gain, read_noise, saturation;
};

struct Profile {
  std::string name;
  std::vector<Condition> match;
  std::vector<ProfileCase> cases;                           // later ones win; the first has no conditions
  std::vector<std::pair<FrameType, Condition>> type_words;  // for the value of the type keyword
  std::vector<AmplifierSections> amplifiers;
  std::string recipe;              // TOML
  std::string_view built_in_text;  // empty for a user's
};

// The first built-in profile that matches, or the generic one.
const Profile& MatchingProfile(const Header& header);

}  // namespace nightjar
