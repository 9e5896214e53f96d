#include "pipeline/results/results.h"

namespace nightjar {

std::string_view NameOf(RegisteredBy method) {
  constexpr std::array kNames = {"none", "reference", "stars", "correlation", "header", "off"};
  return kNames[static_cast<int>(method)];
}

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"unchecked", "good", "doubtful"};
  return kNames[static_cast<int>(verdict)];
}

}  // namespace nightjar
