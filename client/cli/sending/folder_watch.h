// Finds the files in a folder that a camera has finished writing. It polls, which works on any mount.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "client/cli/sending/survey.h"

namespace nightjar::cli {

struct FolderWatchOptions {
  std::string folder;
  ReadOptions reading;
  double settle = 0.5;            // seconds for which a whole file must stay unchanged
  double stall = 10;              // seconds after which an unchanged file that is not whole is given up on
  std::optional<double> max_age;  // seconds; files last changed longer ago are passed over
};

class FolderWatch {
 public:
  using Receiver = std::function<absl::Status(const InputFile&, const SharedBytes& contents)>;

  explicit FolderWatch(FolderWatchOptions options);

  // Gives `receive` each file that has become ready, in order, and passes on its errors. A file is given
  // once, whatever it is renamed to, and again only if it changes. A stalled one is given as it is, and
  // one that does not need its contents without them. Its `locate` follows renames while the watch lasts.
  absl::Status Poll(const Receiver& receive);
  // Those that any poll has seen.
  const UnreadImages& unread() const { return unread_; }
  // What the last poll spent on listing the folder.
  double listing_seconds() const { return listing_seconds_; }

 private:
  using Clock = std::chrono::steady_clock;

  // One state of one file. Renaming keeps it, and writing changes it.
  struct Version {
    std::uint64_t device = 0, inode = 0;
    std::int64_t size = 0, modified = 0;  // bytes, nanoseconds
    auto operator<=>(const Version&) const = default;
  };
  struct Record {
    Clock::time_point first_seen;
    std::string path;         // at the last poll
    bool unfinished = false;  // by its contents, so that it need not be read again until it stalls
    bool done = false;
    bool missed = false;  // by the last poll
  };

  static std::optional<Version> VersionOf(const std::string& path);
  std::optional<std::string> PathOf(const Version& version) const;
  std::optional<InputFile> Examine(const std::string& path, Record& record, Clock::time_point now) const;

  const FolderWatchOptions options_;
  std::map<Version, Record> records_;
  UnreadImages unread_;
  double listing_seconds_ = 0;
};

}  // namespace nightjar::cli
