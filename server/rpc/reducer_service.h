#pragma once

#include <memory>
#include <string>

namespace grpc {
class Service;
}

namespace nightjar {

class Access;
class Core;
class SharedMemoryHub;

// The Reducer service of reducer.proto. The arguments outlive it.
std::shared_ptr<grpc::Service> MakeReducerService(Core& core, SharedMemoryHub& shared_memory,
                                                  const Access& access, std::string http_address);

}  // namespace nightjar
