#include "client/library/internal/link_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

namespace nightjar::client {

Descriptor ConnectLink(const std::string& socket_name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t name_size = socket_name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Descriptor link(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = 10};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(link.get(), SOL_SOCKET, option, &limit, sizeof limit);
  const bool connected = link && connect(link.get(), reinterpret_cast<sockaddr*>(&address),
                                         offsetof(sockaddr_un, sun_path) + 1 + name_size) == 0;
  return connected ? std::move(link) : Descriptor();
}

bool SendOnLink(const Descriptor& link, const std::string& payload, const Descriptor& passed) {
  iovec data{const_cast<char*>(payload.data()), payload.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  if (const int descriptor = passed.get(); passed) {
    message.msg_control = control, message.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  return sendmsg(link.get(), &message, MSG_NOSIGNAL) >= 0;
}

int ReceiveOnLink(const Descriptor& link, Descriptor& passed) {
  unsigned char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))] = {};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  const auto receive = [&] { return recvmsg(link.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT); };
  ssize_t size = receive();
  // Linux reports once that the daemon has closed its end, and then gives the packets that are left.
  if (size < 0 && errno == ECONNRESET) size = receive();
  if (size != 1 || (message.msg_flags & MSG_CTRUNC)) return -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message); rights && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    passed = Descriptor(descriptor);
  }
  return byte;
}

}  // namespace nightjar::client
