// The files that the daemon could not use, for as long as no good one has come in their place.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "server/views/views.h"

namespace nightjar::web {

// For one thread at a time.
class UnusedFiles {
 public:
  // `loose` is all that the observatory has of the frames outside any observation, oldest first.
  void TakeLoose(std::span<const FrameView> loose);
  // Whether a frame that came at that time could replace one of the files.
  bool Awaits(absl::Time received) const;
  void TakeUsed(const FrameView& frame);

  // The newest first.
  std::vector<const FrameView*> Frames() const;

 private:
  struct File {
    FrameView frame;  // its latest refusal
    bool replaced = false;
  };
  std::map<std::string, File> files_;  // by path, or by id for a frame without one
};

}  // namespace nightjar::web
