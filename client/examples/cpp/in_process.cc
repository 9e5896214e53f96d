// Reduces the files of one field on the CPU, without a daemon: in_process OUT FILE...

#include <iostream>

#include "pipeline/api.h"

namespace nj = nightjar;

absl::Status Reduce(const std::string& out, std::span<char*> files) {
  const std::unique_ptr<nj::Device> device = nj::MakeCpuDevice();
  nj::CalibrationLibrary library(*device);
  std::optional<nj::Observation> observation;
  for (const char* file : files) {
    NIGHTJAR_ASSIGN_OR_RETURN(const nj::SharedBytes bytes, nj::ReadFile(file));
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<nj::RawFrame> detectors, nj::ReadFrames(bytes, file));
    const auto raw = std::make_shared<const nj::RawFrame>(detectors.front());
    const nj::StoredFrame frame{file, raw->info, [raw] { return raw; }};
    NIGHTJAR_ASSIGN_OR_RETURN(const nj::Recipe recipe, nj::ResolveRecipe("", raw->info));
    if (raw->info.type == nj::FrameType::kScience) {
      if (!observation) observation.emplace(*device, library, recipe);
      observation->Enlist(frame);
    } else {
      NIGHTJAR_RETURN_IF_ERROR(library.Add(frame, raw, recipe).status());
    }
  }
  if (!observation) return nj::BadInput("there is no science frame");

  nj::FinishedStack stack;
  const auto keep = [&](nj::FinishedStack finished) { stack = std::move(finished); };
  NIGHTJAR_RETURN_IF_ERROR(observation->Finish({.on_stack = keep})->RunToEnd());
  if (stack.summary.frames == 0) return nj::BadInput("no frame could be stacked");
  std::cout << stack.summary.frames << " frames stacked\n";
  return nj::WriteProduct(out, stack.product);
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc < 3 ? nj::BadInput("usage: in_process OUT FILE...") : Reduce(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
