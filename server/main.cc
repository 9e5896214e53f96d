#include "server/daemon/daemon.h"
#include "server/web/page.h"

int main(int argc, char** argv) {
  nightjar::RunDaemon(argc, argv,
                      {.open_device = nightjar::OpenDevice,
                       .extend = nightjar::web::AddPage,
                       .open_gpu_monitor = nightjar::OpenGpuMonitor,
                       .check_device_name = nightjar::CheckDeviceName});
}
