#include <algorithm>
#include <array>
#include <future>
#include <nlohmann/json.hpp>

#include "pipeline/base/status.h"
#include "server/base/system.h"
#include "server/web/describe.h"
#include "server/web/detector_list.h"
#include "server/web/relay.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

// `plane` is 1 in either request while the page shows the whole focal plane. Any thread.
class ClusterPlane {
 public:
  ClusterPlane(const Observatory& observatory, const Siblings& siblings, std::shared_ptr<Bulletin> bulletin)
      : observatory_(observatory), siblings_(siblings), bulletin_(std::move(bulletin)) {}

  // For a page: the focal plane of its observation, and why some siblings have no part in it.
  absl::StatusOr<HttpResponse> Gather(const HttpRequest& request) const {
    std::vector<std::string> missing;
    std::vector<Edition::Entry> others;
    FocalPlane plane;
    const Edition edition = bulletin_->Around(TextOf(request, "observation"));
    const auto own = edition.observations.find(TextOf(request, "observation"));
    if (own != edition.observations.end() && MayHaveFocalPlane(*own->second)) {
      for (auto& answer : AskSiblings(*own->second, request)) {
        absl::StatusOr<std::vector<Edition::Entry>> listed = answer.get();
        if (listed.ok()) {
          std::ranges::move(*listed, std::back_inserter(others));
        } else {
          missing.push_back(MessageOf(listed.status()));
        }
      }
      plane = FocalPlaneOf(edition, *own->second, others);
    }
    return JsonResponse(
        fmt::format(R"({{"siblings":{},"missing":{},"focalPlane":{}}})", siblings_.size(),
                    nlohmann::json(missing).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
                    DescribeFocalPlane(plane)));
  }

  // For a sibling: the detectors here that exposed together with the one that its query describes.
  absl::StatusOr<HttpResponse> List(const HttpRequest& request) const {
    if (TextOf(request, "asker") == name_) return JsonResponse(EncodeDetectors({}));
    constexpr std::int64_t kFarthestSecond = std::int64_t{1} << 40;
    NIGHTJAR_ASSIGN_OR_RETURN(const auto first, NumberOf(request, "first", -kFarthestSecond));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto last, NumberOf(request, "last", -kFarthestSecond));
    Edition::Entry other;
    other.first_frame = absl::FromUnixSeconds(first), other.last_frame = absl::FromUnixSeconds(last);
    for (const auto& [key, member] : kSubject) other.view.*member = TextOf(request, key);
    NIGHTJAR_ASSIGN_OR_RETURN(const Edition edition,
                              bulletin_->Find({.workspace = other.view.workspace,
                                               .target = other.view.target,
                                               .ends_after = other.first_frame - kLongestLag,
                                               .begins_before = other.last_frame + kLongestLag}));
    const std::vector<const Edition::Entry*> entries = DetectorsWith(edition, other);
    if (TextOf(request, "plane") == "1") {
      for (const Edition::Entry* entry : entries) observatory_.NoteWatched(entry->view.id);
    }
    return JsonResponse(EncodeDetectors(entries));
  }

 private:
  using Answer = std::future<absl::StatusOr<std::vector<Edition::Entry>>>;
  static constexpr std::array<std::pair<const char*, std::string ObservationView::*>, 4> kSubject = {
      {{"workspace", &ObservationView::workspace},
       {"target", &ObservationView::target},
       {"filter", &ObservationView::filter},
       {"kind", &ObservationView::kind_name}}};

  // All at once, so that those which hang cost one wait.
  std::vector<Answer> AskSiblings(const Edition::Entry& own, const HttpRequest& request) const {
    HttpRequest question = {.path = "/page/detectors",
                            .query = {{"asker", name_},
                                      {"plane", TextOf(request, "plane")},
                                      {"first", std::to_string(absl::ToUnixSeconds(own.first_frame))},
                                      {"last", std::to_string(absl::ToUnixSeconds(own.last_frame))}},
                            .headers = request.headers};
    for (const auto& [key, member] : kSubject) question.query[key] = own.view.*member;
    const auto ask = [this, question](std::size_t sibling) -> absl::StatusOr<std::vector<Edition::Entry>> {
      NIGHTJAR_ASSIGN_OR_RETURN(const std::string text, siblings_.Get(sibling, question));
      return DecodeDetectors(text, siblings_.NameOf(sibling), SuffixOfSibling(sibling));
    };
    std::vector<Answer> answers;
    answers.reserve(siblings_.size());
    for (std::size_t sibling = 0; sibling < siblings_.size(); ++sibling)
      answers.push_back(std::async(std::launch::async, ask, sibling));
    return answers;
  }

  const Observatory& observatory_;
  const Siblings& siblings_;
  const std::shared_ptr<Bulletin> bulletin_;
  // By which the daemon knows its own question, since all may be given one list of siblings.
  const std::string name_ = RandomHex(8);
};

}  // namespace

void AddPlaneRoutes(Extensions& extensions, const std::shared_ptr<Bulletin>& bulletin) {
  const auto plane =
      std::make_shared<const ClusterPlane>(extensions.observatory, extensions.siblings, bulletin);
  extensions.routes.push_back(
      PageRoute("GET", "/page/plane", Role::kWatch, std::bind_front(&ClusterPlane::Gather, plane)));
  extensions.routes.push_back(
      PageRoute("GET", "/page/detectors", Role::kWatch, std::bind_front(&ClusterPlane::List, plane)));
}

}  // namespace nightjar::web
