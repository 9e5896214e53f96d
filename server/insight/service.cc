#include "server/insight/service.h"

#include "nightjar/v1/insight.grpc.pb.h"
#include "server/insight/insight.h"
#include "server/rpc/edge.h"

namespace nightjar::insight {
namespace {

class InsightService final : public v1::Insight::Service {
 public:
  InsightService(std::shared_ptr<Insight> insight, const Access& access)
      : insight_(std::move(insight)), access_(access) {}

#define SERVE(Call, role)                                                           \
  grpc::Status Call(grpc::ServerContext* context, const v1::Call##Request* request, \
                    v1::Call##Response* response) override {                        \
    const absl::Status allowed = Authorize(access_, *context, role);                \
    return ToGrpc(allowed.ok() ? insight_->Call(*request, *response) : allowed);    \
  }
  NIGHTJAR_INSIGHT_CALLS(SERVE)
#undef SERVE

 private:
  const std::shared_ptr<Insight> insight_;
  const Access& access_;
};

}  // namespace

std::shared_ptr<Insight> AddInsight(Extensions& extensions) {
  auto insight = std::make_shared<Insight>(extensions.observatory);
  extensions.services.push_back(std::make_shared<InsightService>(insight, extensions.access));
  return insight;
}

}  // namespace nightjar::insight
