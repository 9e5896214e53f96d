// A user of the released C++ client, which the test builds from the release's own sources:
// released_client HOST:PORT FOLDER FILE...

#include <iostream>

#include "client/library/client.h"

namespace client = nightjar::client;
namespace v1 = nightjar::v1;

namespace {

absl::Status Submit(const client::Client& daemon, std::span<char*> files, std::string& observation) {
  const auto on_answer = [&](const v1::FrameAnswer& answer) {
    std::cout << "answer " << FrameStatus_Name(answer.result().status()) << '\n';
    if (!answer.result().observation_id().empty()) observation = answer.result().observation_id();
  };
  client::Submitter submitter(daemon, {.on_answer = on_answer});
  for (const char* file : files) {
    absl::StatusOr<client::Frame> frame = submitter.ReadFile(file);
    if (!frame.ok()) return frame.status();
    if (absl::Status status = submitter.Submit(*std::move(frame)); !status.ok()) return status;
  }
  return submitter.Flush();
}

absl::Status WatchUntilAStackComes(const client::Client& daemon, const std::string& observation) {
  v1::SubscribeRequest request;
  request.set_observation_id(observation);
  request.set_stacks(true);
  std::stop_source stop;
  const auto on_observation = [](const v1::ObservationEvent& event) {
    std::cout << "watched " << event.observation().frames() << " frames\n";
  };
  const auto on_product = client::CollectProducts([&](const client::Product& product) {
    std::cout << "watched " << ProductKind_Name(product.info.kind()) << '\n';
    stop.request_stop();
  });
  return daemon.Watch(request,
                      {.on_observation = on_observation, .on_product = on_product, .stop = stop.get_token()});
}

client::ProductSink SaveAs(const std::filesystem::path& path) {
  return client::SaveProducts([path](const v1::ProductInfo&) { return path; }, /*overwrite=*/false);
}

absl::Status Run(const client::Client& daemon, const std::filesystem::path& folder, std::span<char*> files) {
  std::string observation;
  if (absl::Status status = Submit(daemon, files, observation); !status.ok()) return status;
  if (absl::Status status = WatchUntilAStackComes(daemon, observation); !status.ok()) return status;

  const auto finished = daemon.FinishObservation(observation, {.stack = SaveAs(folder / "finished.fits")});
  if (!finished.ok()) return finished.status();
  std::cout << "finished " << finished->observation.stack().frames() << " frames\n";

  v1::FetchProductRequest request;
  request.set_kind(v1::PRODUCT_KIND_STACK);
  request.set_observation_id(observation);
  return daemon.FetchProduct(request, SaveAs(folder / "fetched.fits"));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const absl::Status status = Run(client::Client({.address = argv[1]}), argv[2], {argv + 3, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
