#include "client/cli/daemons/daemons.h"

#include <algorithm>
#include <future>
#include <map>

#include "client/cli/output/console.h"
#include "pipeline/base/status.h"

namespace nightjar::cli {
namespace {

template <class T, class Ask>
absl::StatusOr<Listing<T>> Gather(const Daemons& daemons, Ask ask) {
  std::vector<absl::StatusOr<std::vector<T>>> answers(daemons.size());
  OnEachDaemon(daemons, [&](std::size_t i) { answers[i] = ask(client::Client(daemons[i])); });
  if (std::none_of(answers.begin(), answers.end(), [](const auto& answer) { return answer.ok(); }))
    return answers.front().status();
  Listing<T> listing{.narrowed = !daemons.front().detector.empty()};
  for (std::size_t i = 0; i < daemons.size(); ++i) {
    if (answers[i].ok()) {
      for (T& item : *answers[i]) listing.found.push_back({i, std::move(item)});
      continue;
    }
    if (absl::IsCancelled(answers[i].status())) return answers[i].status();
    listing.complete = false;
    PrintNote(
        fmt::format("warning: going on without {}: {}", daemons[i].address, MessageOf(answers[i].status())));
  }
  return listing;
}

// A daemon that was given under two addresses has listed everything twice.
void DropRepeats(std::vector<Located<v1::Observation>>& observations) {
  std::vector<Located<v1::Observation>> distinct;
  std::multimap<std::string, std::size_t> places;  // in `distinct`, by id
  for (Located<v1::Observation>& one : observations) {
    const auto [first, last] = places.equal_range(one.item.id());
    const auto is_same = [&](const auto& place) {
      return IsSameObservation(distinct[place.second].item, one.item);
    };
    if (std::any_of(first, last, is_same)) continue;
    places.emplace(one.item.id(), distinct.size());
    distinct.push_back(std::move(one));
  }
  observations = std::move(distinct);
}

void WarnOfNamesakes(const Listing<v1::Observation>& observations, const Located<v1::Observation>& chosen) {
  for (const auto& [daemon, other] : observations.found) {
    if (daemon == chosen.daemon || other.detector() != chosen.item.detector() ||
        other.name() != chosen.item.name() || other.workspace() != chosen.item.workspace()) {
      continue;
    }
    PrintNote(fmt::format("warning: the stack may be split: another daemon also has {} ({}) from detector {}",
                          other.name(), other.id(), other.detector()));
  }
}

}  // namespace

bool IsSameObservation(const v1::Observation& a, const v1::Observation& b) {
  return a.id() == b.id() && a.opened().seconds() == b.opened().seconds() &&
         a.opened().nanos() == b.opened().nanos();
}

void OnEachDaemon(const Daemons& daemons, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> running;
  for (std::size_t i = 0; i < daemons.size(); ++i) running.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& one : running) one.get();
}

absl::StatusOr<Listing<v1::Observation>> ListObservations(const Daemons& daemons,
                                                          v1::ListObservationsRequest request, bool whole) {
  request.set_brief(!whole);
  const auto ask = [&](const client::Client& client) { return client.ListObservations(request); };
  NIGHTJAR_ASSIGN_OR_RETURN(Listing<v1::Observation> listing, Gather<v1::Observation>(daemons, ask));
  DropRepeats(listing.found);
  if (listing.narrowed) {
    // One that has had no frame may have no detector yet.
    std::erase_if(listing.found, [&](const auto& one) {
      return !one.item.detector().empty() && one.item.detector() != daemons[one.daemon].detector;
    });
  }
  std::stable_sort(listing.found.begin(), listing.found.end(), [](const auto& a, const auto& b) {
    return std::pair(a.item.opened().seconds(), a.item.opened().nanos()) <
           std::pair(b.item.opened().seconds(), b.item.opened().nanos());
  });
  return listing;
}

absl::StatusOr<Listing<v1::Master>> ListMasters(const Daemons& daemons, const std::string& workspace) {
  return Gather<v1::Master>(daemons, [&](const client::Client& client) {
    v1::ListMastersRequest request;
    request.set_workspace(workspace);
    request.set_detector(client.options().detector);
    return client.ListMasters(request);
  });
}

absl::StatusOr<Located<v1::Observation>> FindObservation(const Listing<v1::Observation>& observations,
                                                         const std::string& text) {
  const Located<v1::Observation>*by_id = nullptr, *by_name = nullptr;
  for (const Located<v1::Observation>& one : observations.found) {
    if (one.item.id() == text && std::exchange(by_id, &one))
      return BadInput("several daemons have an observation '{}'; say whose with --detector", text);
    if (observations.narrowed && one.item.detector().empty()) continue;
    if (!text.empty() && one.item.name() != text && one.item.target() != text) continue;
    if (!by_name || one.item.workspace().empty() || !by_name->item.workspace().empty()) by_name = &one;
  }
  if (!by_id && !observations.complete && !observations.narrowed) {
    return absl::UnavailableError(
        "a daemon that is away may have that observation; give its id, or --detector");
  }
  if (const Located<v1::Observation>* found = by_id ? by_id : by_name) {
    WarnOfNamesakes(observations, *found);
    return *found;
  }
  if (text.empty()) return absl::NotFoundError("the daemon has no observation yet");
  return absl::NotFoundError(
      fmt::format("no observation has the id, name or target '{}'; 'nightjar list' shows them", text));
}

absl::StatusOr<Located<v1::Observation>> FindObservation(const Daemons& daemons, const std::string& text) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> observations, ListObservations(daemons));
  return FindObservation(observations, text);
}

}  // namespace nightjar::cli
