// fuzz_replay CORPUS: gives each target every file in its folder of the corpus.
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>
#include <set>
#include <utility>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/disk.h"
#include "tests/fuzz/targets.h"

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  namespace fuzz = nightjar::fuzz;
  if (argc != 2) {
    fmt::print(stderr, "usage: fuzz_replay CORPUS\n");
    return 2;
  }
  const std::pair<const char*, void (*)(std::string_view)> targets[] = {
      {"section", fuzz::CheckSection},    {"distortion", fuzz::CheckDistortion},
      {"recipe", fuzz::CheckRecipe},      {"header", fuzz::CheckHeader},
      {"fits", fuzz::CheckFits},          {"assembly", fuzz::CheckAssembly},
      {"trailer", fuzz::CheckTrailer},    {"containers", fuzz::CheckContainers},
      {"stars", fuzz::CheckStars},        {"detectors", fuzz::CheckDetectors},
      {"judgement", fuzz::CheckJudgement}};
  for (const auto& [name, check] : targets) {
    const fs::path folder = fs::path(argv[1]) / name;
    std::error_code missing;
    const std::set<fs::path> inputs(fs::directory_iterator(folder, missing), {});
    if (inputs.empty()) {
      fmt::print(stderr, "{} has no inputs\n", folder.string());
      return 1;
    }
    for (const fs::path& path : inputs) {
      fmt::print(stderr, "{}\n", path.string());  // beforehand, since a failure aborts
      check(nightjar::AsText(nightjar::ReadFile(path).value().bytes));
    }
  }
  return 0;
}
