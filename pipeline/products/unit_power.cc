#include "pipeline/products/unit_power.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "pipeline/fits/text.h"

namespace nightjar {

std::string UnitToPower(std::string_view unit, int power) {
  const std::string spaced =
      absl::StrReplaceAll(std::string(unit), {{"**", ""}, {"^", ""}, {"*", " "}, {".", " "}, {"/", " / "}});
  std::vector<std::string> factors;
  int sign = 1;
  for (const std::string_view factor : Split(spaced, " ")) {
    if (factor == "/") {
      sign = -1;
      continue;
    }
    const std::string_view name =
        factor.substr(0, std::ranges::find_if_not(factor, IsLetter) - factor.begin());
    int exponent = 1;
    const std::string digits(factor.substr(name.size()));
    if (name.empty() || digits.size() > 3 || (!digits.empty() && !absl::SimpleAtoi(digits, &exponent)))
      return fmt::format("({})**({})", unit, power);
    factors.push_back(fmt::format("{}{}", name, sign * exponent * power));
    sign = 1;
  }
  return fmt::format("{}", fmt::join(factors, " "));
}

}  // namespace nightjar
