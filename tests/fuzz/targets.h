// Each takes any bytes, and aborts when a parser breaks a promise about them.
#pragma once

#include <string_view>

namespace nightjar::fuzz {

void CheckSection(std::string_view input);
void CheckDistortion(std::string_view input);
void CheckRecipe(std::string_view input);
void CheckHeader(std::string_view input);
void CheckFits(std::string_view input);
void CheckContainers(std::string_view input);
void CheckAssembly(std::string_view input);
void CheckTrailer(std::string_view input);
void CheckJudgement(std::string_view input);
void CheckStars(std::string_view input);
void CheckDetectors(std::string_view input);

}  // namespace nightjar::fuzz
