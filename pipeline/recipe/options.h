// options.def as a table.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/recipe/recipe.h"
#include "pipeline/recipe/toml.h"

namespace nightjar {

struct Option {
  std::string_view key, unit, sentence;
  std::string allowed;  // "1 to 2", "true or false"
  std::function<TomlValue(const Recipe&)> get;
  std::function<bool(const TomlValue&, Recipe&)> set;  // false for a value that is not allowed

  std::string_view table() const { return key.substr(0, key.find('.')); }
};

const std::vector<Option>& Options();

}  // namespace nightjar
